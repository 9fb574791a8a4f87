package console

import (
	"fmt"
	"os"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

type projectView struct {
	project.Status
	// Digest changes with the file, so that the page drops a review that is out of date.
	Digest string `json:"digest"`
	// Sources is empty while nobody works there.
	Sources []sourceView `json:"sources"`
}

func (c *Console) showProjects(request) (any, error) {
	views := []projectView{}
	for _, known := range c.Owner.Projects.Worktrees() {
		proposal := c.Owner.Projects.Propose(known)
		view := projectView{Status: proposal.Status(c.Owner.Secrets), Digest: proposal.Digest()}
		for _, src := range c.Tools.Catalog.SnapshotIn(known).Sources {
			if trust := proposal.InForce; src.Project != nil && trust != nil {
				view.Sources = append(view.Sources, c.viewSource(src, trust.File.Tables(), trust.File.AccessOver(c.Tools.Settings())))
			}
		}
		views = append(views, view)
	}
	return views, nil
}

// projectAt returns the listed project with that top folder. It is looked for anew, since another repository may be there now.
func (c *Console) projectAt(root string) (*catalog.Project, error) {
	for _, known := range c.Owner.Projects.Worktrees() {
		if known.Root != root {
			continue
		}
		if found := c.Owner.Projects.Find(root); found != nil && found.Root == root {
			return found, nil
		}
		return known, nil
	}
	return nil, fmt.Errorf("there is no longer a project file in %s", root)
}

func (c *Console) showReview(r request) (any, error) {
	found, err := c.projectAt(r.FormValue("root"))
	if err != nil {
		return nil, err
	}
	return c.Owner.ReviewProject(found)
}

type trustForm struct {
	Root     string `json:"root"`
	Digest   string `json:"digest"`
	Withdraw bool   `json:"withdraw"`
}

func (c *Console) decideTrust(auth *owner.Authenticated, form trustForm) (any, error) {
	found, err := c.projectAt(form.Root)
	if err != nil {
		return nil, err
	}
	// A browser has no PATH. That of the owner's terminal, from an earlier trust, is better than the hub's own.
	searchPath := os.Getenv("PATH")
	if earlier := c.Owner.Projects.TrustOf(found); earlier != nil {
		searchPath = earlier.SearchPath
	}
	return auth.DecideTrust(found, owner.TrustDecision{Digest: form.Digest, Withdraw: form.Withdraw, SearchPath: searchPath})
}
