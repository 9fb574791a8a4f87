package audit

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/postgres"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func unchanged(text string) string { return text }

// A replica is a log on a real database, with a lease.
type replica struct {
	*Log
	t   *testing.T
	db  *postgres.DB
	dir home.Dir
}

func newReplica(t *testing.T, server *testkit.Postgres, dir home.Dir) *replica {
	db, err := postgres.Open(t.Context(), server.URL)
	if err != nil {
		t.Fatal(err)
	}
	r := &replica{OpenDatabase(db, dir, unchanged), t, db, dir}
	t.Cleanup(func() {
		r.Close()
		db.Close()
	})
	r.exec(`INSERT INTO replicas (id, address, lease_until) VALUES ($1, '', 'infinity')`, db.Replica)
	return r
}

func (r *replica) exec(statement string, arguments ...any) {
	r.t.Helper()
	if _, err := r.db.Exec(r.t.Context(), statement, arguments...); err != nil {
		r.t.Fatal(err)
	}
}

func selected(t *testing.T, log *Log, filter Filter) (lines []string) {
	t.Helper()
	for record, err := range log.Select(t.Context(), filter) {
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, record.ID+" "+record.Event)
	}
	return lines
}

func (r *replica) expect(filter Filter, want ...string) {
	r.t.Helper()
	if filter.OldestFirst = true; !slices.Equal(selected(r.t, r.Log, filter), want) {
		r.t.Fatalf("the log has %q, want %q", selected(r.t, r.Log, filter), want)
	}
}

func TestTheDatabaseFindsWhatTheFilesFind(t *testing.T) {
	t.Parallel()
	database, inFiles := newReplica(t, testkit.StartPostgres(t), home.Dir(t.TempDir())), Open(home.Dir(t.TempDir()), unchanged)
	defer inFiles.Close()
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	folder, start := t.TempDir(), time.Now().UTC().Add(-time.Hour)
	odd := "nul\x00 bad\xff 100%_\\ Ünï"
	var written []Record
	for i := range 900 {
		principal := pick("", "ann@example.com", "Ci", "ci", "ci-2")
		record := Record{
			ID: fmt.Sprint("call", i), Principal: principal, Role: pick("", "member", "Bots"), Client: pick("", "Claude Code", "codex", "ci", odd),
			Agent: catalog.Principal{Name: principal}.AgentID(pick("abcdefgh", "abzzz", "http:shared", "c1", odd)), Project: pick("", "shop", "host+acme+shop", odd),
			Tool: pick("", "git__push", "Git__log", "files__push", odd, strings.Repeat("é", 5000)), Folder: pick("", folder, folder+"/below", folder+"x"),
			Category:  catalog.Category(pick("", string(catalog.Reads), string(catalog.Writes))),
			Arguments: []byte(pick(`{}`, `{"a":"x\u0000\ud800y"}`, "{\"path\":\"Bad\xff Zebra\"}", `{"path":"`+strings.Repeat("long ", 50_000)+`"}`)),
		}
		for step, event := range strings.Fields(pick("ok", "started ok", "asked started busy", "asked", "started", "denied_by_policy", "granted", "script")) {
			record.Event = event
			e := database.encode(record)
			// Each store gets the same entry, at a time of the test's choosing.
			e.Time = start.Add(time.Duration(3*i+step) * time.Second)
			e.line = fmt.Appendf(nil, `{"time":%q,"event%s`, e.Time.Format(time.RFC3339Nano), strings.SplitN(string(e.line), `"event`, 2)[1])
			database.addLater(e)
			inFiles.addLater(e)
			written = append(written, e.Record)
		}
	}
	nonEmpty := 0
	for i := range 250 {
		sometimes := func(options ...string) string { return pick("", "", pick(options...)) }
		some := written[random.IntN(len(written))]
		filter := Filter{
			Agent:   sometimes("CI", "c", "ab", "abc", "claude code", "t", "token:", "token:ci", "token:Ci/ab", "http:", "nobody", some.Who(), some.Agent),
			Project: sometimes("SHOP", folder, "none"), Tool: sometimes("git", "push", "*", "*sh", "nul*", "none", "["),
			Changes: random.IntN(4) == 0, Outcomes: random.IntN(2) == 0, OldestFirst: random.IntN(2) == 0,
		}
		for list := range strings.FieldsSeq(sometimes("zebra", "100%_\\", "ünï codex", "1%0", "\x00", "\xff", "nowhere", "nowhere|busy git|files", "start", "asked|busy")) {
			filter.Words = append(filter.Words, strings.Split(list, "|"))
		}
		if random.IntN(3) == 0 {
			filter.Only = &Callers{Principals: strings.Fields(pick("", "ci", "ann@example.com Ci")), Roles: strings.Fields(pick("", "", "bots"))}
		}
		if random.IntN(3) == 0 {
			filter.Since, filter.Until = some.Time, some.Time.Add(time.Duration(random.IntN(2000))*time.Second)
		}
		if i == 0 {
			filter = Filter{Since: time.Date(1, 2, 3, 0, 0, 0, 0, time.UTC), Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
		}
		got, want := selected(t, database.Log, filter), selected(t, inFiles, filter)
		if !slices.Equal(got, want) {
			t.Fatalf("%+v, only %+v: the database has %d records and the files %d", filter, filter.Only, len(got), len(want))
		}
		nonEmpty += min(1, len(got))
	}
	if nonEmpty < 60 {
		t.Errorf("only %d filters found anything", nonEmpty)
	}
	for _, only := range []*Callers{nil, {Principals: []string{"ci"}}, {Principals: []string{"Ci", "ci-2"}, Roles: []string{"bots"}}} {
		got, err := database.Counts(t.Context(), only)
		want, _ := inFiles.Counts(t.Context(), only)
		if maps.DeleteFunc(want, func(_ int64, counts Counts) bool { return counts == Counts{} }); err != nil || !maps.Equal(got, want) {
			t.Errorf("the counts for %+v are %v, want %v: %v", only, got, want, err)
		}
	}
	script := written[slices.IndexFunc(written, func(r Record) bool { return r.Event == ScriptText })].ID
	if found, err := database.CodeOf(t.Context(), map[string]bool{script: true, "none\x00": true}, start); len(found) != 1 || found[script].ID != script {
		t.Errorf("found the scripts %v: %v", found, err)
	}
}

func TestAWriteNeedsTheLeaseAndIsUnknownWithoutIt(t *testing.T) {
	t.Parallel()
	r := newReplica(t, testkit.StartPostgres(t), home.Dir(t.TempDir()))
	if err := r.Write(Record{ID: "a", Event: Started}); err != nil {
		t.Fatal(err)
	}
	r.expect(Filter{Outcomes: true}, "a started")
	r.exec(`UPDATE replicas SET lease_until = now()`)
	if err := r.Write(Record{ID: "b", Event: Started}); !errors.Is(err, errNoLease) {
		t.Fatalf("a write without a lease got %v", err)
	}
	r.expect(Filter{}, "a started", "a outcome_unknown")
	r.expect(Filter{Outcomes: true}, "a outcome_unknown")
	r.expect(Filter{Words: [][]string{{"unknown"}}}, "a outcome_unknown")
	r.WriteLater(Record{ID: "a", Event: Succeeded}) // the replica was only cut off
	r.expect(Filter{}, "a started", "a ok")
}

func TestABatchThatIsSentTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	server := testkit.StartPostgres(t)
	r, conn := newReplica(t, server, home.Dir(t.TempDir())), server.Connect()
	started, ended := newRow(r.encode(Record{ID: "a", Event: Started}), r.db.Replica), newRow(r.encode(Record{ID: "a", Event: Succeeded}), r.db.Replica)
	for _, sent := range []*row{started, ended, started, ended, started} {
		if _, err := insert(t.Context(), conn, r.db.Replica, []*row{sent}); err != nil {
			t.Fatal(err)
		}
	}
	r.expect(Filter{}, "a started", "a ok")
	r.expect(Filter{Outcomes: true}, "a ok")
	if counts, err := r.Counts(t.Context(), nil); counts[periodOf(ended.Time)] != (Counts{Succeeded: 1}) {
		t.Errorf("the counts are %v: %v", counts, err)
	}
}

func TestRecordsOutlastAnOutageAndTheirReplica(t *testing.T) {
	t.Parallel()
	server, dir := testkit.StartPostgres(t), home.Dir(t.TempDir())
	lasting, stopping := newReplica(t, server, home.Dir(t.TempDir())), newReplica(t, server, dir)
	server.Kill()
	lasting.WriteLater(Record{ID: "read", Event: Succeeded})
	if lasting.Flush() == nil || !errors.Is(lasting.Write(Record{ID: "refused", Event: Started}), ErrDatabase) {
		t.Fatal("a write was not refused")
	}
	stopping.WriteLater(Record{ID: "left", Event: Succeeded})
	if err := stopping.Close(); err != nil {
		t.Fatal(err)
	}
	scripts := 0
	for ; !lasting.Backlog().IsFull; scripts++ {
		lasting.WriteLater(Record{ID: fmt.Sprint(scripts), Event: ScriptText, Code: strings.Repeat("x", 1<<20)})
	}
	server.Start()
	testkit.Await(t, "the backlog to be written", func() bool { return lasting.Backlog() == Backlog{} })
	next := newReplica(t, server, dir)
	next.store.(*database).sendUnsent()
	next.expect(Filter{}, "read ok", "left ok")
	var rows int
	if err := next.db.QueryRow(t.Context(), `SELECT count(*) FROM audit`).Scan(&rows); rows != scripts+2 {
		t.Errorf("%d rows for %d records: %v", rows, scripts+2, err)
	}
}

func TestADatabaseThatHangsRefusesWrites(t *testing.T) {
	t.Parallel()
	server := testkit.StartPostgres(t)
	r, blocker := newReplica(t, server, home.Dir(t.TempDir())), server.Connect()
	if _, err := blocker.Exec(t.Context(), `BEGIN; LOCK audit`); err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{"a", "b"} {
		if err := r.Write(Record{ID: id, Event: Started}); !errors.Is(err, ErrDatabase) {
			t.Fatalf("got %v", err)
		}
		r.WriteLater(Record{ID: id, Event: "source_unavailable"})
	}
	if _, err := blocker.Exec(t.Context(), `COMMIT`); err != nil {
		t.Fatal(err)
	}
	testkit.Await(t, "the backlog to be written", func() bool { return r.Backlog() == Backlog{} })
	r.expect(Filter{}, "a started", "a source_unavailable", "b source_unavailable")
	r.expect(Filter{Outcomes: true}, "a source_unavailable", "b source_unavailable")
}

func TestOnlyOldRecordsAreDeleted(t *testing.T) {
	t.Parallel()
	r := newReplica(t, testkit.StartPostgres(t), home.Dir(t.TempDir()))
	for i := range 2*pruneStep + 1 {
		e := r.encode(Record{ID: fmt.Sprint(i), Event: Asked})
		e.Time = e.Time.Add(-49 * time.Hour)
		r.addLater(e)
	}
	r.WriteLater(Record{ID: "new", Event: Succeeded})
	r.Flush()
	for keep, left := range []int{2*pruneStep + 2, 1} {
		if err := r.store.(*database).prune(t.Context(), time.Duration(keep)*48*time.Hour); err != nil || len(selected(t, r.Log, Filter{})) != left {
			t.Fatalf("%d records are left, want %d: %v", len(selected(t, r.Log, Filter{})), left, err)
		}
	}
}
