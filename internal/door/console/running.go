package console

import (
	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

// A workView is running work with the words in which the log names its agent and arguments.
type workView struct {
	Work  tools.RunningWork `json:"work"`
	Who   string            `json:"who"`
	Facts []string          `json:"facts"`
}

func (c *Console) showRunning(request) (any, error) {
	var views []workView
	for _, work := range c.Tools.Running() {
		views = append(views, workView{work, work.Who(), briefArguments(work.Arguments)})
	}
	return views, nil
}

func (c *Console) cancelWork(_ *owner.Authenticated, form struct {
	ID string `json:"id"`
}) (any, error) {
	return c.Tools.Cancel(form.ID, "by the owner, in the console")
}
