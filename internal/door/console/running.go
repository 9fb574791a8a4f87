package console

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

// freshWork is how long one list of all replicas' work serves every console that asks.
const freshWork = 500 * time.Millisecond

// A workView is running work with the words in which the log names its agent and arguments.
type workView struct {
	Work  tools.RunningWork `json:"work"`
	Who   string            `json:"who"`
	Facts []string          `json:"facts"`
}

// teamWork is the work of all replicas, as it was a moment ago.
type teamWork struct {
	mu    sync.Mutex
	views []workView
	read  time.Time
}

func (c *Console) runningHere() (views []workView) {
	for _, work := range c.Tools.Running() {
		views = append(views, workView{work, work.Who(), briefArguments(work.Arguments)})
	}
	return views
}

func (c *Console) running() []workView {
	if c.Team == nil {
		return c.runningHere()
	}
	work := &c.work
	work.mu.Lock()
	defer work.mu.Unlock()
	if time.Since(work.read) > freshWork {
		work.views = nil
		for _, views := range askAnswering(c.Life, c, c.ask.running, struct{}{}) {
			work.views = append(work.views, views...)
		}
		slices.SortFunc(work.views, func(a, b workView) int { return a.Work.Started.Compare(b.Work.Started) })
		work.read = time.Now()
	}
	return work.views
}

func (c *Console) showRunning(r request) (any, error) {
	rights := r.auth.Rights()
	var seen []workView
	for _, view := range c.running() {
		if rights.Sees(view.Work.Principal, view.Work.Role) {
			seen = append(seen, view)
		}
	}
	return seen, nil
}

func (c *Console) cancelWork(r request) (any, error) {
	form, err := bodyOf[struct {
		ID string `json:"id"`
	}](r)
	if err != nil {
		return nil, err
	}
	return c.ask.cancel.do(r, form.ID, form.ID)
}

func (c *Console) cancelHere(auth *owner.Authenticated, id string) (done struct{}, err error) {
	item, err := c.Tools.Gate.Running.Find(id)
	if err != nil || item.ID != id || !auth.Rights().Sees(item.Caller.Principal.Name, item.Caller.Principal.Role) {
		return done, fmt.Errorf("nothing with the id %q is running; it may have ended", id)
	}
	return done, c.Tools.Gate.Running.Cancel(item, "by "+cmp.Or(auth.Name, "the owner")+", in the console")
}
