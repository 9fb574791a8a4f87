package approval

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
)

// grantsTopic is announced by the table's trigger.
const grantsTopic = "grants"

// A databaseKeeper keeps a team's grants, each in a row of its own. Every replica holds them all in memory, so a
// call needs no query, and reads again those of each principal whose grants have changed.
type databaseKeeper struct {
	life  context.Context
	db    *postgres.DB
	queue *Queue
	// syncNow makes a replica sync, and answers once it has.
	syncNow *replicas.Question[struct{}, struct{}]
	// saves counts the changes that this replica has made under the queue's mutex, which also guards isCatchingUp.
	saves        int
	isCatchingUp bool

	syncing  sync.Mutex
	revision int64 // the latest that has been read
}

// Share keeps the grants in a team's database instead of the home. It must be called before the queue is used.
func (q *Queue) Share(life context.Context, db *postgres.DB, others *replicas.Set) error {
	k := &databaseKeeper{life: life, db: db, queue: q}
	k.syncNow = replicas.NewQuestion(others, "sync grants", func(context.Context, struct{}) (struct{}, error) { return struct{}{}, k.sync() })
	q.grants = newGrantStore(k)
	if err := k.sync(); err != nil {
		return fmt.Errorf("cannot read the grants: %w", err)
	}
	go db.Watch(life, grantsTopic, func() { k.sync() }) //nolint:errcheck // it is tried again, and no write runs while the database is away
	return nil
}

func (k *databaseKeeper) save(_ *grantStore, changes []grantChange) error {
	k.saves++
	if err := k.write(changes); err != nil {
		slog.Warn("cannot save a grant", "error", err)
		return errors.New("the team's database does not answer; try again")
	}
	return nil
}

func (k *databaseKeeper) catchUp(*grantStore) {
	if k.isCatchingUp {
		return
	}
	k.isCatchingUp = true
	panics.Go(func() { k.sync() }, nil) //nolint:errcheck // as in Share
}

// spread gives up on a replica that does not answer. That one still follows within postgres.PollEvery.
func (k *databaseKeeper) spread() {
	ctx, cancel := context.WithTimeout(k.life, postgres.Patience)
	defer cancel()
	k.syncNow.AskAll(ctx, struct{}{})
}

// write never brings back a grant that another replica has ended, and never undoes a lapse.
func (k *databaseKeeper) write(changes []grantChange) error {
	ctx, cancel := context.WithTimeout(k.life, postgres.Patience)
	defer cancel()
	return pgx.BeginFunc(ctx, k.db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT lock_grants()`); err != nil {
			return err
		}
		var lapsed []string
		for _, change := range changes {
			if !change.isNew && !change.isOver {
				lapsed = append(lapsed, change.grant.ID)
			}
		}
		rows, _ := tx.Query(ctx, `SELECT body FROM grants WHERE id = ANY ($1)`, lapsed)
		stored := map[string]*Grant{}
		var body []byte
		if _, err := pgx.ForEachRow(rows, []any{&body}, func() error {
			if grant := decodeGrant(body); grant != nil {
				stored[grant.ID] = grant
			}
			return nil
		}); err != nil {
			return err
		}
		var batch pgx.Batch
		for _, change := range changes {
			switch grant, theirs := change.grant, stored[change.grant.ID]; {
			case change.isNew:
				batch.Queue(`INSERT INTO grants (id, principal, body) VALUES ($1, $2, $3)`, grant.ID, grant.Principal, encodeGrant(grant))
			case change.isOver:
				batch.Queue(`DELETE FROM grants WHERE id = $1`, grant.ID)
			case theirs != nil && theirs.takeLapses(grant):
				batch.Queue(`UPDATE grants SET body = $2 WHERE id = $1`, grant.ID, encodeGrant(theirs))
			}
		}
		return tx.SendBatch(ctx, &batch).Close()
	})
}

func encodeGrant(grant *Grant) []byte {
	body, _ := rawjson.Marshal(grant) // every field can be encoded
	return body
}

// decodeGrant returns nil for a damaged grant, which then covers nothing.
func decodeGrant(body []byte) (grant *Grant) {
	if json.Unmarshal(body, &grant, jsontext.AllowInvalidUTF8(true)) != nil || !isPersistent(grant) {
		return nil
	}
	return grant.restore()
}

// sync saves what is unsaved, and reads what others have changed. No query runs under the queue's mutex.
func (k *databaseKeeper) sync() error {
	k.syncing.Lock()
	defer k.syncing.Unlock()
	if err := k.saveUnsaved(); err != nil {
		return err
	}
	for isCurrent := false; !isCurrent; {
		var saves int
		k.queue.locked(func() { saves = k.saves })
		changed, revision, err := k.readChanged()
		if err != nil {
			return err
		}
		k.queue.locked(func() {
			// What was read before this replica's own latest change would undo that.
			if isCurrent = saves == k.saves; isCurrent && len(changed) > 0 {
				for principal, stored := range changed {
					k.queue.grants.adopt(principal, stored)
				}
				k.revision = revision
				k.queue.changed()
			}
		})
	}
	return nil
}

// saveUnsaved leaves isCatchingUp set if it fails, so that only the regular sync tries again.
func (k *databaseKeeper) saveUnsaved() error {
	const step = 500
	for store := &k.queue.grants; ; {
		var changes []grantChange
		k.queue.locked(func() {
			for id, change := range store.unsaved {
				if len(changes) < step {
					change.grant = new(*change.grant) // the store's own may lapse further meanwhile
					changes = append(changes, change)
					delete(store.unsaved, id)
				}
			}
			k.isCatchingUp = changes != nil
		})
		if changes == nil {
			return nil
		}
		if err := k.write(changes); err != nil {
			k.queue.locked(func() {
				for _, change := range changes {
					if _, hasLater := store.unsaved[change.grant.ID]; !hasLater {
						store.noteUnsaved(change)
					}
				}
			})
			return err
		}
	}
}

// readChanged returns all grants of each principal whose grants have changed since the last time.
func (k *databaseKeeper) readChanged() (changed map[string][]*Grant, latest int64, err error) {
	ctx, cancel := context.WithTimeout(k.life, 6*postgres.Patience) // the first time, that is all of them
	defer cancel()
	rows, _ := k.db.Query(ctx, `SELECT principal, revision, body FROM grant_revisions LEFT JOIN grants USING (principal) WHERE revision > $1 ORDER BY id`, k.revision)
	changed = map[string][]*Grant{}
	var principal string
	var revision int64
	var body []byte
	_, err = pgx.ForEachRow(rows, []any{&principal, &revision, &body}, func() error {
		own := changed[principal]
		if grant := decodeGrant(body); grant != nil {
			own = append(own, grant)
		}
		changed[principal], latest = own, max(latest, revision)
		return nil
	})
	return changed, latest, err
}

// adopt makes the stored grants a principal's. What this replica knows to have lapsed or ended stays so.
func (g *grantStore) adopt(principal string, stored []*Grant) {
	known := g.byPrincipal[principal]
	grants := slices.DeleteFunc(slices.Clone(known), isPersistent)
	for _, grant := range stored {
		if at := slices.IndexFunc(known, func(ours *Grant) bool { return ours.ID == grant.ID }); at >= 0 {
			known[at].takeLapses(grant)
			grants = append(grants, known[at])
		} else if !g.unsaved[grant.ID].isOver {
			grants = append(grants, grant)
		}
	}
	g.set(principal, grants)
}
