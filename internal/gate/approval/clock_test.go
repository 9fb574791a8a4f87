package approval

import (
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A test cannot move the wall clock, so these move what was read from it the other way.

func TestNoJumpOfTheClockProlongsAGrant(t *testing.T) {
	for name, c := range map[string]struct {
		byWall, awake time.Duration
		lasts         bool
	}{
		"no jump":              {59 * time.Minute, 59 * time.Minute, true},
		"a night's sleep":      {8 * time.Hour, time.Minute, false},
		"set back a little":    {30 * time.Minute, 61 * time.Minute, false},
		"set back past itself": {-time.Minute, time.Minute, false},
	} {
		grant := &Grant{Span: ForHour, Given: time.Now().Round(0).Add(-c.byWall), begun: time.Now().Add(-c.awake)}
		if grant.lasts() != c.lasts {
			t.Errorf("%s: it lasts: %v", name, !c.lasts)
		}
		if grant.Given, grant.begun = time.Now().Round(0), time.Now(); grant.lasts() != c.lasts {
			t.Errorf("%s: another jump revived it", name)
		}
	}
}

func TestACallThatWaitedThroughSleepCannotBeApproved(t *testing.T) {
	dir := home.Dir(t.TempDir())
	log := audit.Open(dir, func(text string) string { return text })
	defer log.Close()
	approvals, outcome := NewQueue(dir, new(catalog.Catalog), log, nil), make(chan error)
	approvals.recheck = func(entry *catalog.Entry, _ *catalog.Call) (*catalog.Entry, error) { return entry, nil }
	asked := approvals.NextChange()
	go func() {
		entry := new(catalog.SourceTools).UnlistedEntry(&catalog.Tool{Name: "write"})
		_, err := approvals.Await(t.Context(), audit.Record{ID: "call"}, entry, &catalog.Call{Caller: new(catalog.Caller)}, time.Hour)
		outcome <- err
	}()
	<-asked
	approvals.mu.Lock()
	waiting := approvals.queue[0]
	if waiting.Expires != waiting.Expires.Round(0) { // Equal would ignore the monotonic reading
		t.Error("its time stands still during sleep")
	}
	waiting.Expires = waiting.Expires.Add(-8 * time.Hour)
	approvals.mu.Unlock()
	if _, err := approvals.Approve("call", Once, false); err == nil {
		t.Error("it was approved")
	}
	if err := <-outcome; !failure.Is(err, failure.ApprovalExpired) {
		t.Errorf("the call ended with %v", err)
	}
}

func TestAGrantThatEndedStaysEndedInTheNextHub(t *testing.T) {
	entry := new(catalog.SourceTools).UnlistedEntry(&catalog.Tool{Name: "write"})
	for name, notice := range map[string]func(*Queue){
		"a call": func(a *Queue) { a.grants.covering(entry, &catalog.Call{Caller: new(catalog.Caller)}) },
		"a list": func(a *Queue) { a.Grants() },
	} {
		dir := home.Dir(t.TempDir())
		approvals, grant := NewQueue(dir, new(catalog.Catalog), nil, nil), &Grant{Span: ForHour, Given: time.Now().Round(0), begun: time.Now()}
		if err := approvals.grants.replace([]*Grant{grant, {Span: Always, Source: "other"}}); err != nil {
			t.Fatal(err)
		}
		grant.begun = grant.begun.Add(-time.Hour) // an hour passed, and the clock was set back by as much
		notice(approvals)
		if kept := loadGrants(dir).list; len(kept) != 1 || kept[0].Span != Always {
			t.Errorf("after %s, the next hub has %d grants", name, len(kept))
		}
	}
}
