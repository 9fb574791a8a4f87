package approval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
)

// These limits are for each principal.
const (
	maxGrants     = 1000
	maxGrantBytes = 32 << 20
)

// A grantStore holds the grants, and has those that outlive the hub saved. The mutex of Queue guards it.
type grantStore struct {
	keeper      keeper
	byPrincipal map[string][]*Grant
	// unsaved has, by id, the lapses and ends that are in force but not yet saved. Without saving them, the next
	// hub might honor a grant again after the tool or the clock was changed back.
	unsaved map[string]grantChange
}

// A keeper is where grants outlive the hub: a file (store_file.go), or a team's database (store_database.go).
type keeper interface {
	// save returns once the changes are safe. They are not yet in the store, unless they are its unsaved ones.
	save(store *grantStore, changes []grantChange) error
	// catchUp saves the store's unsaved changes, or has that done in a moment.
	catchUp(store *grantStore)
	// spread returns once what was saved holds in every process that shares the grants. It is called without the mutex.
	spread()
}

// A grantChange is what has happened to a grant. If it is neither new nor over, some of it has lapsed.
type grantChange struct {
	grant         *Grant
	isNew, isOver bool
}

func newGrantStore(keeper keeper) grantStore {
	return grantStore{keeper: keeper, byPrincipal: map[string][]*Grant{}, unsaved: map[string]grantChange{}}
}

func isPersistent(grant *Grant) bool {
	return grant != nil && (grant.Span == ForHour || grant.Span == Always)
}

// restore makes a grant that was saved ready for use.
func (g *Grant) restore() *Grant {
	g.expiry = deadline.At(g.Given.Add(time.Hour), time.Hour)
	return g
}

// size is about how much memory the grant takes.
func (g *Grant) size() (bytes int) {
	for _, texts := range []map[string]string{g.Definitions, g.Limits.Where} {
		for name, text := range texts {
			bytes += len(name) + len(text)
		}
	}
	return bytes + len(g.Limits.Folder) + len(g.Limits.Site)
}

// all lists everybody's grants, the oldest first.
func (g *grantStore) all() []*Grant {
	var all []*Grant
	for _, principal := range slices.Sorted(maps.Keys(g.byPrincipal)) {
		all = append(all, g.byPrincipal[principal]...)
	}
	slices.SortStableFunc(all, func(a, b *Grant) int { return a.Given.Compare(b.Given) })
	return all
}

func (g *grantStore) set(principal string, grants []*Grant) {
	if g.byPrincipal[principal] = grants; len(grants) == 0 {
		delete(g.byPrincipal, principal)
	}
}

func (g *grantStore) covering(r *request) *Grant {
	principal := r.call.Caller.Principal.Name
	g.drop(principal, hasEnded)
	for _, grant := range g.byPrincipal[principal] {
		if grant.covers(r) {
			return grant
		}
	}
	return nil
}

func hasEnded(grant *Grant) bool { return !grant.lasts() }

// add saves a grant and puts it in force. If it cannot be saved, it does not count.
func (g *grantStore) add(grant *Grant) error {
	g.drop(grant.Principal, func(old *Grant) bool { return hasEnded(old) || old.Covers == grant.Covers && old.coversNothing() })
	own, bytes := append(slices.Clip(g.byPrincipal[grant.Principal]), grant), 0
	for _, each := range own {
		bytes += each.size()
	}
	if len(own) > maxGrants || bytes > maxGrantBytes {
		return fmt.Errorf("%s has %d grants, and no room for another; revoke some, or approve the call once", cmp.Or(grant.Principal, "the owner"), len(own)-1)
	}
	if err := g.saveNow(grantChange{grant: grant, isNew: true}); err != nil {
		return err
	}
	g.set(grant.Principal, own)
	return nil
}

// revoke ends a grant. If that cannot be saved, nothing changes.
func (g *grantStore) revoke(grant *Grant) error {
	if err := g.saveNow(grantChange{grant: grant, isOver: true}); err != nil {
		return err
	}
	g.set(grant.Principal, slices.DeleteFunc(g.byPrincipal[grant.Principal], func(other *Grant) bool { return other == grant }))
	return nil
}

func (g *grantStore) saveNow(change grantChange) error {
	if !isPersistent(change.grant) {
		return nil
	}
	if err := g.keeper.save(g, []grantChange{change}); err != nil {
		return fmt.Errorf("cannot save the grants: %w", err)
	}
	return nil
}

// drop ends some of a principal's grants at once, even if that cannot be saved now.
func (g *grantStore) drop(principal string, ends func(*Grant) bool) {
	g.set(principal, slices.DeleteFunc(g.byPrincipal[principal], func(grant *Grant) bool {
		isOver := ends(grant)
		if isOver {
			g.noteUnsaved(grantChange{grant: grant, isOver: true})
		}
		return isOver
	}))
	g.catchUp()
}

func (g *grantStore) noteUnsaved(change grantChange) {
	if isPersistent(change.grant) {
		g.unsaved[change.grant.ID] = change
	}
}

func (g *grantStore) catchUp() {
	if len(g.unsaved) > 0 {
		g.keeper.catchUp(g)
	}
}
