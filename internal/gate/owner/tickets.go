package owner

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A ticket is the hash of a secret that expires, such as a session or an invitation. A ticketKind says
// in which file such tickets are kept, and how long they last.
type ticketKind struct {
	file string
	age  time.Duration
}

type storedTickets struct {
	Version int                  `json:"version"`
	Expires map[string]time.Time `json:"expires"`
}

func ticketFor(secrets ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", secrets)))
}

// A ticketStore keeps tickets in the home, so that they outlive the hub.
type ticketStore struct {
	mu sync.Mutex
	// deadlines has each ticket that this process has seen.
	deadlines map[string]*deadline.Deadline
}

func (o *ticketStore) issue(dir home.Dir, kind ticketKind, ticket string) error {
	return o.update(dir, kind, func(expires map[string]time.Time) { expires[ticket] = deadline.WallClock().Add(kind.age) })
}

func (o *ticketStore) withdraw(dir home.Dir, kind ticketKind, ticket string) error {
	return o.update(dir, kind, func(expires map[string]time.Time) { delete(expires, ticket) })
}

func (o *ticketStore) isValid(dir home.Dir, kind ticketKind, ticket string) (valid bool) {
	o.update(dir, kind, func(expires map[string]time.Time) { _, valid = expires[ticket] }) //nolint:errcheck // the deadlines remember what has ended
	return valid
}

// update lets change edit the valid tickets, and saves them. Expired tickets are removed from the file,
// so that setting the clock back cannot revive them.
func (o *ticketStore) update(dir home.Dir, kind ticketKind, change func(expires map[string]time.Time)) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	var stored storedTickets
	if home.ReadJSON(dir.Path(kind.file), 1, &stored) != nil {
		stored.Expires = nil
	}
	valid := o.keepValid(stored.Expires, kind.age)
	change(valid)
	if valid = o.keepValid(valid, kind.age); maps.Equal(valid, stored.Expires) {
		return nil
	}
	return home.WriteJSON(dir.Path(kind.file), storedTickets{1, valid})
}

func (o *ticketStore) keepValid(all map[string]time.Time, age time.Duration) map[string]time.Time {
	if o.deadlines == nil {
		o.deadlines = map[string]*deadline.Deadline{}
	}
	valid := map[string]time.Time{}
	for ticket, expires := range all {
		if o.deadlines[ticket] == nil {
			o.deadlines[ticket] = new(deadline.At(expires, age))
		}
		if !o.deadlines[ticket].Passed() {
			valid[ticket] = expires
		}
	}
	return valid
}
