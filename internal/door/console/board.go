package console

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

// A waitingCall is what the state needs of a call that waits. All else stays on its replica until a card asks for it.
type waitingCall struct {
	ID        string `json:"id"`
	Principal string `json:"principal"`
	Role      string `json:"role"`
	Behind    int    `json:"behind"`
	// Expires orders the calls of several replicas. It is in Unix milliseconds.
	Expires int64 `json:"expires"`
}

func (c *Console) waitingHere() (calls []waitingCall) {
	for _, asked := range c.Owner.Approvals.Pending() {
		calls = append(calls, waitingCall{asked.ID, asked.Principal, asked.Role, asked.Behind, asked.Expires.UnixMilli()})
	}
	return calls
}

// A board has the calls that wait on each replica, and this replica's open consoles. All of them read the one board,
// and a change wakes only those whose viewer may see it.
type board struct {
	mu    sync.Mutex
	calls map[string][]waitingCall
	// silent has the replicas that gave no answer to the last question. One that has not been asked yet is not among them.
	silent   map[string]bool
	watchers map[*watcher]owner.Rights
}

// A watcher is one open console.
type watcher struct{ woken chan struct{} }

func newBoard() *board {
	return &board{calls: map[string][]waitingCall{}, silent: map[string]bool{}, watchers: map[*watcher]owner.Rights{}}
}

// watch adds a console, or renews its viewer's rights.
func (b *board) watch(w *watcher, rights owner.Rights) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watchers[w] = rights
}

func (b *board) leave(w *watcher) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.watchers, w)
}

// isWatched reports whether the viewer of any open console passes a test.
func (b *board) isWatched(by func(owner.Rights) bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, rights := range b.watchers {
		if by(rights) {
			return true
		}
	}
	return false
}

// set records what waits on a replica, or that it gave no answer.
func (b *board) set(replica string, calls []waitingCall, isSilent bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	changed := map[waitingCall]bool{}
	for _, call := range slices.Concat(b.calls[replica], calls) {
		if changed[call] {
			delete(changed, call)
		} else {
			changed[call] = true
		}
	}
	if b.calls[replica] = calls; len(calls) == 0 {
		delete(b.calls, replica)
	}
	if b.silent[replica] = isSilent; !isSilent {
		delete(b.silent, replica)
	}
	for w, rights := range b.watchers {
		for call := range changed {
			if rights.Sees(call.Principal, call.Role) {
				select {
				case w.woken <- struct{}{}:
				default:
				}
				break
			}
		}
	}
}

// seenWith lists the calls that a viewer may see, the oldest first.
func (b *board) seenWith(rights owner.Rights) (seen []waitingCall) {
	b.mu.Lock()
	lists := slices.Collect(maps.Values(b.calls))
	b.mu.Unlock()
	for _, calls := range lists {
		for _, call := range calls {
			if rights.Sees(call.Principal, call.Role) {
				seen = append(seen, call)
			}
		}
	}
	slices.SortFunc(seen, func(a, b waitingCall) int { return cmp.Or(cmp.Compare(a.Expires, b.Expires), cmp.Compare(a.ID, b.ID)) })
	return seen
}

func (b *board) isSilent(replica string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.silent[replica]
}

// holderOf returns the replica on which a call waits, or nothing.
func (b *board) holderOf(id string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	for replica, calls := range b.calls {
		if slices.ContainsFunc(calls, func(call waitingCall) bool { return call.ID == id }) {
			return replica
		}
	}
	return ""
}
