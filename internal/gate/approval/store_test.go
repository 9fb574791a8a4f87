package approval

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestOnePrincipalCannotUseUpAnothersGrantsOrEndings(t *testing.T) {
	q := NewQueue(home.Dir(t.TempDir()), new(catalog.Catalog), nil, nil)
	q.addEnding(Ending{ID: "anns", Principal: "ann"})
	grantTo := func(principal string) error {
		return q.grants.add(&Grant{Span: ForScript, Principal: principal, Definitions: map[string]string{"write": ""}})
	}
	for i := range maxGrants {
		if q.addEnding(Ending{ID: fmt.Sprint(i), Principal: "bot"}); grantTo("bot") != nil {
			t.Fatalf("grant %d was refused", i)
		}
	}
	if grantTo("bot") == nil || grantTo("ann") != nil {
		t.Error("the limit on grants is not each principal's own")
	}
	if _, found := LastEnding(q.Endings(), "anns"); !found || len(q.Endings()) != maxEndings {
		t.Errorf("%d endings are kept; ann's among them: %v", len(q.Endings()), found)
	}
}

// These replicas sync only when the test says so, so each acts on a state that is out of date.
func TestNoReplicaUndoesAnothersChangeToAGrant(t *testing.T) {
	server := testkit.StartPostgres(t)
	db, err := postgres.Open(t.Context(), server.URL)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	defer db.Close()
	start := func() *databaseKeeper {
		k := &databaseKeeper{life: t.Context(), db: db, queue: &Queue{changes: make(chan struct{})}}
		k.queue.grants = newGrantStore(k)
		must(k.sync())
		return k
	}
	lapse := func(k *databaseKeeper, tool string) {
		k.isCatchingUp = true
		k.queue.lapse(func(grant *Grant) bool { return grant.takeLapses(&Grant{Lapsed: []string{tool}}) })
	}
	first := start()
	for _, id := range []string{"kept", "revoked"} {
		must(first.queue.grants.add(&Grant{ID: id, Span: Always, Principal: "ann", Given: time.Now(), Definitions: map[string]string{"a": "\x00", "b": "", "c": ""}}))
	}
	second := start()
	must(first.queue.grants.revoke(first.queue.grants.all()[1]))
	lapse(first, "a")
	must(first.sync())
	server.Kill()
	if lapse(second, "b"); second.sync() == nil {
		t.Fatal("a lapse was saved without a database")
	}
	server.Start()
	testkit.Await(t, "the lapse to be saved", func() bool { return second.sync() == nil && first.sync() == nil })
	for i, k := range []*databaseKeeper{first, second, start()} {
		if all := k.queue.grants.all(); len(all) != 1 || all[0].ID != "kept" || !slices.Equal(slices.Sorted(slices.Values(all[0].Lapsed)), []string{"a", "b"}) {
			t.Errorf("replica %d has %d grants, and first %+v", i, len(all), all[0])
		}
	}
}
