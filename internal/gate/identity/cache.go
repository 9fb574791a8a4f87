package identity

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// maxUnused is how long an entry is kept without a request. Its person is rechecked all that time, because a session
// or a stream may be open.
const maxUnused = 7 * 24 * time.Hour

var errAccessEnded = failure.New(failure.DeniedByOwner, "the caller's access has ended or changed, which ended this call; what it had begun may have taken effect")

// An entry is a named token or a sign-in that this replica has let in.
type entry struct {
	id string // unlike record, it never changes, so it may be read without the lock
	record
	access Access
	end    context.CancelCauseFunc
	// tokens has the hashes that lead to the entry, each with its expiry.
	tokens      map[string]time.Time
	lookedUp    time.Time
	lastUsed    time.Time
	nextRecheck time.Time
	// nextReview spares a large team the review of every entry in every second. A new record resets it.
	nextReview time.Time
}

type cache struct {
	mu     sync.Mutex
	byHash map[string]*entry
	// byName has each principal's entries, by their id.
	byName map[string]map[string]*entry
	// unsure has the principals whose entries are to be read again, whether or not a change was noted.
	unsure        map[string]bool
	reviewedUnder *config.Team
	// lastInForce has the tables that were in force within the last slipTime, with when each was last seen.
	lastInForce map[*config.Team]time.Time
}

// slipTime is how long an operator has to take back a slip in the config before clients are told to sign in again.
const slipTime = 10 * time.Minute

// heldLately reports whether a record would give access under a config that was in force a moment ago.
func (c *cache) heldLately(found record) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for team := range c.lastInForce {
		if _, err := found.roles(team); err == nil {
			return true
		}
	}
	return false
}

func newCache() *cache {
	return &cache{byHash: map[string]*entry{}, byName: map[string]map[string]*entry{}, unsure: map[string]bool{}, lastInForce: map[*config.Team]time.Time{}}
}

func (c *cache) get(hash string) (Access, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, now := c.byHash[hash], time.Now()
	if e == nil || !now.Before(e.tokens[hash]) {
		return Access{}, false
	}
	e.lastUsed = now
	return e.access, true
}

// add keeps a record that a token has led to, and returns the access that it gives.
func (c *cache) add(hash string, found record, team *config.Team) (Access, error) {
	roles, err := found.roles(team)
	if err != nil {
		return Access{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastInForce[team] = time.Now() // it may be replaced before a review has seen it
	e := c.byName[found.Name][found.ID]
	if e != nil && !slices.Equal(roles, e.access.Roles) {
		c.remove(e)
		e = nil
	}
	if e == nil {
		e = newEntry(found, roles)
		if c.byName[found.Name] == nil {
			c.byName[found.Name] = map[string]*entry{}
		}
		c.byName[found.Name][found.ID] = e
	}
	e.record, e.nextReview, e.lookedUp, e.lastUsed = found, time.Time{}, time.Now(), time.Now()
	if len(e.tokens) >= maxAccessTokens { // the database keeps no more, and those that it has are looked up again
		c.dropTokens(e)
	}
	e.tokens[hash], c.byHash[hash] = found.TokenExpires, e
	c.unsure[found.Name] = true // a change may have been seen, and passed over, since the record was read
	return e.access, nil
}

func newEntry(found record, roles []string) *entry {
	e := &entry{id: found.ID, tokens: map[string]time.Time{}, access: Access{Principal: catalog.Principal{Name: found.Name, Role: roles[0]}, Roles: roles}}
	e.access.Valid, e.end = context.WithCancelCause(context.Background())
	if found.isPerson() {
		e.access.SignIn = found.ID
	} else {
		e.access.Principal.TokenID = found.ID[:8]
	}
	return e
}

// remove ends all that an entry let in. The caller holds the lock.
func (c *cache) remove(e *entry) {
	e.end(errAccessEnded)
	c.dropTokens(e)
	if delete(c.byName[e.Name], e.ID); len(c.byName[e.Name]) == 0 {
		delete(c.byName, e.Name)
	}
}

func (c *cache) dropTokens(e *entry) {
	for hash := range e.tokens {
		delete(c.byHash, hash)
	}
	clear(e.tokens)
}

// toReread returns the entries of the principals that have changed, and of those that the cache is unsure of.
func (c *cache) toReread(changed []string, all bool) []*entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := slices.AppendSeq(changed, maps.Keys(c.unsure))
	if clear(c.unsure); all {
		names = slices.Collect(maps.Keys(c.byName))
	}
	slices.Sort(names)
	var entries []*entry
	for _, name := range slices.Compact(names) {
		entries = slices.AppendSeq(entries, maps.Values(c.byName[name]))
	}
	return entries
}

// update gives entries their records as they are now, and ends those that have none or another access.
// It returns the names of the named tokens that have ended.
func (c *cache) update(entries []*entry, records []record, team *config.Team) (ended []string) {
	byID := map[string]record{}
	for _, found := range records {
		byID[found.ID] = found
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range entries {
		found, exists := byID[e.ID]
		if exists {
			e.record, e.nextReview = found, time.Time{}
		}
		if e.access.Valid.Err() == nil && (!exists || !e.holds(team)) {
			if c.remove(e); !e.isPerson() {
				ended = append(ended, e.Name)
			}
		}
	}
	return ended
}

func (e *entry) holds(team *config.Team) bool {
	roles, err := e.roles(team)
	return err == nil && slices.Equal(roles, e.access.Roles)
}

// review ends the entries that time or a change of the config has overtaken. The changes in the database were last read at followed.
// It returns the people who are due for a recheck, and the named tokens that have expired.
func (c *cache) review(team *config.Team, followed time.Time) (due, expired []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, sameConfig := time.Now(), team == c.reviewedUnder
	c.reviewedUnder, c.lastInForce[team] = team, now
	maps.DeleteFunc(c.lastInForce, func(_ *config.Team, seen time.Time) bool { return now.Sub(seen) > slipTime })
	for name, entries := range c.byName {
		isDue := false
		for _, e := range entries {
			isBlind := min(now.Sub(followed), now.Sub(e.lookedUp)) > maxBlind
			if sameConfig && !isBlind && now.Before(e.nextReview) {
				continue
			}
			e.nextReview = now.Add(min(e.unchangedFor(team), time.Minute))
			holds := e.holds(team)
			if !holds && !e.isPerson() {
				expired = append(expired, name)
			}
			if !holds || isBlind || now.Sub(e.lastUsed) > maxUnused {
				c.remove(e)
				continue
			}
			for hash, expires := range e.tokens {
				if now.After(expires) {
					delete(e.tokens, hash)
					delete(c.byHash, hash)
				}
			}
			if e.needsRecheck(team) && now.After(e.nextRecheck) {
				isDue, e.nextRecheck = true, now.Add(retryEvery(team.OIDC))
			}
		}
		if isDue {
			due = append(due, name)
		}
		// Requests get their turn after each principal, so none waits for the review of a large team.
		c.mu.Unlock()
		c.mu.Lock()
	}
	return due, expired
}
