package approval

import (
	"errors"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// jumpClock moves the wall clock alone, as sleep does, until the test ends.
func jumpClock(t *testing.T, by time.Duration) {
	original := deadline.WallClock
	deadline.WallClock = func() time.Time { return original().Add(by) }
	t.Cleanup(func() { deadline.WallClock = original })
}

func TestACallThatWaitedThroughSleepCannotBeApproved(t *testing.T) {
	dir := home.Dir(t.TempDir())
	log := audit.Open(dir, func(text string) string { return text })
	defer log.Close()
	approvals, ended := NewQueue(dir, new(catalog.Catalog), log, nil), make(chan error)
	approvals.recheck = func(entry *catalog.Entry, _ *catalog.Call) (*catalog.Entry, policy.Verdict, error) {
		return entry, policy.Verdict{}, nil
	}
	asked := approvals.NextChange()
	go func() {
		entry := new(catalog.SourceTools).UnlistedEntry(&catalog.Tool{Name: "write"})
		_, err := approvals.Await(t.Context(), audit.Record{ID: "call"}, entry, &catalog.Call{Caller: new(catalog.Caller)}, time.Hour)
		ended <- err
	}()
	<-asked
	approvals.locked(func() { jumpClock(t, 8*time.Hour) })
	if _, err := approvals.Approve("call", Terms{}, ByOwner); err == nil {
		t.Error("it was approved")
	}
	if err := <-ended; !failure.Is(err, failure.ApprovalExpired) {
		t.Errorf("the call ended with %v", err)
	}
}

func TestAGrantThatEndedStaysEndedInTheNextHub(t *testing.T) {
	entry := new(catalog.SourceTools).UnlistedEntry(&catalog.Tool{Name: "write"})
	for name, notice := range map[string]func(*Queue){
		"a call": func(q *Queue) { q.grants.covering(q.requestFor(entry, &catalog.Call{Caller: new(catalog.Caller)})) },
		"a list": func(q *Queue) { q.Grants() },
	} {
		dir := home.Dir(t.TempDir())
		approvals, grant := NewQueue(dir, new(catalog.Catalog), nil, nil), &Grant{Span: ForHour, Given: time.Now(), expiry: deadline.After(time.Hour)}
		if err := errors.Join(approvals.grants.add(&Grant{Span: Always, Covers: "other"}), approvals.grants.add(grant)); err != nil {
			t.Fatal(err)
		}
		grant.expiry = deadline.Deadline{} // an hour passed, and the clock was set back by as much
		notice(approvals)
		if kept := loadGrants(dir).byPrincipal[""]; len(kept) != 1 || kept[0].Span != Always {
			t.Errorf("after %s, the next hub has %d grants", name, len(kept))
		}
	}
}
