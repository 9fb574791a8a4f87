package console

import (
	"os"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
)

type targetView struct {
	Name     string `json:"name"`
	Title    string `json:"title"`
	IsClient bool   `json:"is_client"`
	CanAllow bool   `json:"can_allow"`
	Found    bool   `json:"found"`
	// Asks is set while the client asks before each call too.
	Asks bool `json:"asks"`
	// Entries has one for each of a client's files. Only Blender itself knows whether it has the add-on.
	Entries []install.EntryState `json:"entries"`
}

func (c *Console) setup() install.Setup {
	program, _ := os.Executable()
	return install.Setup{Home: c.Home, Settings: c.Tools.Settings(), Program: program}
}

func (c *Console) showTargets(r request) (any, error) {
	setup := c.setup()
	entries := install.Inspect(r.Context(), setup)
	var views []targetView
	for _, target := range install.Targets() {
		view := targetView{Name: target.Name, Title: target.Title, IsClient: target.IsClient, CanAllow: target.CanAllow, Found: target.Found(setup)}
		view.Asks = target.CanAllow && target.Asks()
		for _, entry := range entries {
			if entry.Client == target.Name {
				view.Entries = append(view.Entries, entry)
			}
		}
		views = append(views, view)
	}
	return views, nil
}

// showAddOn is apart from showTargets, as it waits for Blender to start.
func (c *Console) showAddOn(r request) (any, error) {
	return install.InspectAddOn(r.Context(), c.setup())
}

type installForm struct {
	Target string `json:"target"`
	Remove bool   `json:"remove"`
	Allow  bool   `json:"allow"`
}

// changeTarget goes on if the page is left, so that no change is made by half.
func (c *Console) changeTarget(_ *owner.Authenticated, form installForm) (any, error) {
	ctx, setup := c.Life, c.setup()
	setup.Allow = form.Allow
	targets, err := install.Select(setup, []string{form.Target})
	if err != nil {
		return "", err
	}
	target := targets[0].Audited(func(event, what string) {
		c.Owner.Audit.WriteLater(audit.Record{Event: event, Tool: what, By: "owner"})
	})
	if form.Remove {
		return target.Uninstall(ctx, setup)
	}
	if target.IsClient {
		if _, err := setup.ChooseProgram(); err != nil {
			return "", err
		}
		if _, err := install.TestConnection(ctx, setup); err != nil {
			return "", err
		}
	}
	return target.Install(ctx, setup)
}
