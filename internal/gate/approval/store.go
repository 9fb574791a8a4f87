package approval

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A grantStore holds the grants, and saves those that outlive the hub. The mutex of Queue guards it.
type grantStore struct {
	path string
	list []*Grant
	// unsaved is set while the file lacks a lapse, because it could not be written.
	unsaved bool
}

// grantsVersion is 2 since grants have had a principal, a project and limits. A release that knows only
// version 1 refuses such a file, so it cannot take a narrow grant for a wide one.
const grantsVersion = 2

// grantsFile holds the grants that outlive the hub.
type grantsFile struct {
	Version int      `json:"version"`
	Grants  []*Grant `json:"grants"`
}

func isPersistent(grant *Grant) bool {
	return grant != nil && (grant.Span == ForHour || grant.Span == Always)
}

func loadGrants(dir home.Dir) grantStore {
	loaded := grantStore{path: dir.Path("grants.json")}
	var file grantsFile
	if err := home.ReadJSON(loaded.path, grantsVersion, &file); err == nil {
		loaded.list = slices.DeleteFunc(file.Grants, func(grant *Grant) bool { return !isPersistent(grant) })
		for _, grant := range loaded.list {
			grant.Everywhere = grant.Everywhere || file.Version < grantsVersion // each grant was then for all of the owner's agents
			grant.expiry = deadline.At(grant.Given.Add(time.Hour), time.Hour)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("no grant holds, so the owner is asked again", "error", err)
	}
	return loaded
}

// replace saves a new list of grants and puts it in force. If it cannot be saved, nothing changes.
func (g *grantStore) replace(list []*Grant) error {
	list = slices.DeleteFunc(list, func(grant *Grant) bool { return !grant.lasts() })
	persistent := slices.DeleteFunc(slices.Clone(list), func(grant *Grant) bool { return !isPersistent(grant) })
	if err := home.WriteJSON(g.path, grantsFile{grantsVersion, persistent}); err != nil {
		return fmt.Errorf("cannot save the grants: %w", err)
	}
	g.list, g.unsaved = list, false
	return nil
}

// saveEnded updates the file once a grant has lapsed or expired. Otherwise the next hub might honor the grant
// again, after the tool or the clock was changed back.
func (g *grantStore) saveEnded() {
	if !g.unsaved && !slices.ContainsFunc(g.list, func(grant *Grant) bool { return isPersistent(grant) && !grant.lasts() }) {
		return
	}
	if err := g.replace(slices.Clone(g.list)); err != nil {
		slog.Warn("a grant that has ended is still on file", "error", err)
	}
}

func (g *grantStore) covering(r *request) *Grant {
	defer g.saveEnded()
	for _, grant := range g.list {
		if grant.covers(r) {
			return grant
		}
	}
	return nil
}

func (g *grantStore) add(grant *Grant) error {
	others := slices.DeleteFunc(slices.Clone(g.list), func(old *Grant) bool { return old.Covers == grant.Covers && old.coversNothing() })
	return g.replace(append(others, grant))
}

// drop ends grants at once, even if the file cannot be written now.
func (g *grantStore) drop(ends func(*Grant) bool) {
	g.unsaved = g.unsaved || slices.ContainsFunc(g.list, func(grant *Grant) bool { return ends(grant) && isPersistent(grant) })
	g.list = slices.DeleteFunc(g.list, ends)
	g.saveEnded()
}
