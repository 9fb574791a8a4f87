package approval

import (
	"fmt"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

const (
	// maxEndings is more than the calls of one principal that can wait at once.
	maxEndings = 2 * maxPending
	// startTimeout is only a safeguard, since the gate reports at once whether an approved call runs.
	startTimeout = 10 * time.Second
)

// An Ending tells the owner why a call no longer waits.
type Ending struct {
	ID     string `json:"id"`
	Parent string `json:"parent,omitzero"`
	Tool   string `json:"tool"`
	// Principal and Role are empty for the owner.
	Principal string `json:"principal,omitzero"`
	Role      string `json:"role,omitzero"`
	// Why is one or two whole sentences.
	Why string `json:"why"`
}

// addEnding makes room at the cost of the principal that has the most, so that a busy one cannot push out the others'.
func (q *Queue) addEnding(ending Ending) {
	if q.endings = append(q.endings, ending); len(q.endings) <= maxEndings {
		return
	}
	counts, most := map[string]int{}, 0
	for _, each := range q.endings {
		counts[each.Principal]++
		most = max(most, counts[each.Principal])
	}
	oldest := slices.IndexFunc(q.endings, func(each Ending) bool { return counts[each.Principal] == most })
	q.endings = slices.Delete(q.endings, oldest, oldest+1)
}

// Endings lists the calls that left the queue last, the oldest first.
func (q *Queue) Endings() []Ending {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.endings)
}

// LastEnding finds a call among the endings, by an id as [Pick] takes it.
func LastEnding(endings []Ending, id string) (Ending, bool) {
	for _, ending := range slices.Backward(endings) {
		if matchesID(id, ending.ID, ending.Parent) {
			return ending, true
		}
	}
	return Ending{}, false
}

// NotWaiting is the error for an id that no waiting call has. It says what became of the call, if that is known.
func NotWaiting(endings []Ending, id string) error {
	if ending, ok := LastEnding(endings, id); ok {
		return fmt.Errorf("that call of %s no longer waits. %s", display.Line(ending.Tool), ending.Why)
	}
	return fmt.Errorf("%q is not the id of one waiting call: it may be decided, expired or withdrawn", id)
}

// ReportStart tells the owner who has just approved a call, if one has, that it runs or why it does not.
func (q *Queue) ReportStart(id string, err error) {
	if started, ok := q.starts.LoadAndDelete(id); ok {
		started.(chan error) <- err
	}
}

// awaitStart returns an error if the gate did not let an approved call run after all, as when its source is paused.
func (q *Queue) awaitStart(id, by string, started <-chan error) error {
	defer q.starts.Delete(id)
	select {
	case err := <-started:
		if err != nil {
			return q.amendEnding(id, fmt.Sprintf("%s approved this call, but it did not run: %v.", subject(by), err))
		}
	case <-time.After(startTimeout):
	}
	return nil
}

func (q *Queue) amendEnding(id, why string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for i := range q.endings {
		if q.endings[i].ID == id {
			q.endings[i].Why = why
		}
	}
	return NotWaiting(q.endings, id)
}
