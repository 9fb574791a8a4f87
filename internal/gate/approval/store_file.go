package approval

import (
	"errors"
	"io/fs"
	"log/slog"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// grantsVersion is 2 since grants have had a principal, a project and limits. A release that knows only
// version 1 refuses such a file, so it cannot take a narrow grant for a wide one.
const grantsVersion = 2

// grantsFile holds the grants that outlive the hub.
type grantsFile struct {
	Version int      `json:"version"`
	Grants  []*Grant `json:"grants"`
}

// A fileKeeper keeps the grants of one person's hub. It writes the whole file each time.
type fileKeeper struct{ path string }

func loadGrants(dir home.Dir) grantStore {
	keeper := fileKeeper{dir.Path("grants.json")}
	loaded := newGrantStore(keeper)
	var file grantsFile
	if err := home.ReadJSON(keeper.path, grantsVersion, &file); err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("no grant holds, so the owner is asked again", "error", err)
		}
		return loaded
	}
	for _, grant := range file.Grants {
		if isPersistent(grant) {
			grant.Everywhere = grant.Everywhere || file.Version < grantsVersion // each grant was then for all of the owner's agents
			loaded.set(grant.Principal, append(loaded.byPrincipal[grant.Principal], grant.restore()))
		}
	}
	return loaded
}

func (f fileKeeper) save(store *grantStore, changes []grantChange) error {
	kept := slices.DeleteFunc(store.all(), func(grant *Grant) bool {
		return !isPersistent(grant) || hasEnded(grant) || slices.Contains(changes, grantChange{grant: grant, isOver: true})
	})
	for _, change := range changes {
		if change.isNew {
			kept = append(kept, change.grant)
		}
	}
	err := home.WriteJSON(f.path, grantsFile{grantsVersion, kept})
	if err == nil {
		clear(store.unsaved)
	}
	return err
}

func (f fileKeeper) catchUp(store *grantStore) {
	if err := f.save(store, nil); err != nil {
		slog.Warn("a grant that has ended is still on file", "error", err)
	}
}

func (fileKeeper) spread() {}
