package owner

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// clockSlack lets a ticket outlast the small corrections that keep a clock right.
const clockSlack = time.Minute

// A ticketKind is a file of secrets that expire. It holds only their hashes, the tickets.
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

// A ticketOffice ends a ticket by whichever clock says so first: the wall clock, which can be set back,
// or the monotonic one, which stands still while the machine sleeps and starts anew with the process.
type ticketOffice struct {
	mu sync.Mutex
	// deadlines are monotonic, from when this process first saw each ticket.
	deadlines map[string]time.Time
	// wallOffset is how tests move the wall clock alone.
	wallOffset time.Duration
}

func (o *ticketOffice) wallClock() time.Time { return time.Now().Round(0).Add(o.wallOffset) }

func (o *ticketOffice) issue(dir home.Dir, kind ticketKind, ticket string) error {
	return o.update(dir, kind, func(expires map[string]time.Time) { expires[ticket] = o.wallClock().Add(kind.age) })
}

func (o *ticketOffice) withdraw(dir home.Dir, kind ticketKind, ticket string) error {
	return o.update(dir, kind, func(expires map[string]time.Time) { delete(expires, ticket) })
}

func (o *ticketOffice) isValid(dir home.Dir, kind ticketKind, ticket string) (valid bool) {
	o.update(dir, kind, func(expires map[string]time.Time) { _, valid = expires[ticket] }) //nolint:errcheck // the deadlines remember what has ended
	return valid
}

// update shows change the tickets that are valid. Those that have ended leave the file, so that no clock brings them back.
func (o *ticketOffice) update(dir home.Dir, kind ticketKind, change func(expires map[string]time.Time)) error {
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

func (o *ticketOffice) keepValid(all map[string]time.Time, age time.Duration) map[string]time.Time {
	if o.deadlines == nil {
		o.deadlines = map[string]time.Time{}
	}
	valid := map[string]time.Time{}
	for ticket, expires := range all {
		left := expires.Sub(o.wallClock())
		if left > age+clockSlack { // it is from the future, so its age is not known
			left = 0
		}
		if deadline, known := o.deadlines[ticket]; !known || left < time.Until(deadline) {
			o.deadlines[ticket] = time.Now().Add(min(left, age))
		}
		if time.Until(o.deadlines[ticket]) > 0 {
			valid[ticket] = expires
		}
	}
	return valid
}
