package gate

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A fixture is a gate in front of one source, "app", which is the fixture itself. The word "app" is
// also a secret, as the value of a server's variable can be.
type fixture struct {
	*Gate
	t      *testing.T
	dir    home.Dir
	config atomic.Pointer[config.Config]
	tools  []*catalog.Tool
	offer  *catalog.GrantOffer
	// caller makes the calls.
	caller catalog.Caller
	// ran has the arguments of each call that reached the source.
	ran []string
	// before, if set, runs when a call reaches the source. Its error is the call's.
	before func(context.Context, *catalog.Call) error
}

func (f *fixture) Listing() catalog.Listing {
	return catalog.Listing{Name: "app", State: catalog.Running, Tools: f.tools, Identity: "command", ConsentFlag: "agreed", ReachesFiles: true, Offer: f.offer}
}
func (*fixture) Ready(context.Context) error { return nil }
func (*fixture) Close() error                { return nil }

// runCase runs a test with a fixture, on a clock that moves only while everything waits.
func runCase(t *testing.T, name, settings string, test func(*testing.T, *fixture)) {
	t.Run(name, func(t *testing.T) {
		dir := home.Dir(t.TempDir())
		log := audit.Open(dir, strings.NewReplacer("app", "[secret]").Replace)
		defer log.Close()
		// The first write starts a goroutine that never ends, which synctest would wait for.
		if err := log.Write(audit.Record{Event: audit.Installed}); err != nil {
			t.Fatal(err)
		}
		synctest.Test(t, func(t *testing.T) {
			f, tools := &fixture{t: t, dir: dir, caller: catalog.Caller{Agent: "agent"}}, new(catalog.Catalog)
			var err error
			if f.Gate, err = New(dir, tools, f.config.Load, log); err != nil {
				t.Fatal(err)
			}
			f.configure(settings)
			f.describe("Does it.")
			tools.SetSources([]catalog.Source{f})
			test(t, f)
		})
	})
}

func (f *fixture) configure(text string) {
	settings, err := config.Parse(f.dir, []byte(text))
	if err != nil {
		f.t.Fatal(err)
	}
	f.config.Store(settings)
	f.catalog.Changed()
}

// describe gives the source its tools, with a description.
func (f *fixture) describe(description string) {
	var tools []*catalog.Tool
	for name, category := range map[string]catalog.Category{"read": catalog.Reads, "write": catalog.Writes, "drop": catalog.Destructive} {
		tools = append(tools, &catalog.Tool{
			Name: name, Category: category, Description: description, Run: f.run,
			InputSchema: []byte(`{"properties":{"n":{"type":"integer"}}}`),
		})
	}
	f.catalog.ReportTools(catalog.ToolList{Source: "app", Identity: "command", Tools: tools})
	f.catalog.Publish(func() { f.tools = tools })
}

func (f *fixture) run(ctx context.Context, call *catalog.Call) (*catalog.Result, error) {
	if f.before != nil {
		if err := f.before(ctx, call); err != nil {
			return nil, err
		}
	}
	f.ran = append(f.ran, string(call.Arguments))
	return &catalog.Result{Object: []byte("{}")}, nil
}

// start begins a call, and returns once it has ended or waits. The function says which: "ok", the token of a failure, or "waits".
func (f *fixture) start(id, tool, arguments string) (state func() string) {
	var ended atomic.Value
	caller := f.caller
	go func() {
		_, err := f.Call(f.t.Context(), Request{ID: id, Caller: &caller, Name: tool, Arguments: []byte(arguments)})
		if err != nil {
			ended.Store(string(failure.From(err).Token))
		} else {
			ended.Store("ok")
		}
	}()
	synctest.Wait()
	return func() string {
		synctest.Wait()
		token, _ := ended.Load().(string)
		return cmp.Or(token, "waits")
	}
}

func (f *fixture) approve(id string, span approval.Span, wholeSource bool) {
	if _, err := f.Approvals.Approve(id, approval.Terms{Span: span, WholeSource: wholeSource}, approval.ByOwner); err != nil {
		f.t.Error(err)
	}
}

// logged returns the audit records of a call, the oldest first.
func (f *fixture) logged(id string) string {
	if err := f.audit.Flush(); err != nil {
		f.t.Fatal(err)
	}
	var lines []string
	for record := range audit.Newest(f.dir) {
		if record.ID == id {
			lines = slices.Insert(lines, 0, strings.TrimSpace(record.Event+" "+record.Tool+" "+record.By))
		}
	}
	return strings.Join(lines, "; ")
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

const trusted, readOnly = "policy.preset = 'trusted'", "policy.preset = 'read-only'"

func TestWhatRunsAndWhatIsLogged(t *testing.T) {
	for name, c := range map[string]struct{ settings, tool, arguments, ran, logged string }{
		"a read":                 {"", "app__read", `{"n": 725653563933458432}`, `{"n":725653563933458432}`, "ok app__read policy"},
		"a bare name":            {"", "read", `{}`, `{}`, "ok app__read policy"},
		"null for an option":     {"", "app__read", `{"n":null}`, `{}`, "ok app__read policy"},
		"a write":                {"", "app__write", `{}`, "", "asked app__write"},
		"a trusted write":        {trusted, "app__write", `{}`, `{}`, "started app__write policy; ok app__write policy"},
		"a trusted destruction":  {trusted, "app__drop", `{}`, "", "asked app__drop"},
		"a denied write":         {readOnly, "app__write", `{}`, "", "denied_by_policy app__write"},
		"a blocked tool":         {"policy.blocked = ['re*']", "app__read", `{}`, "", "denied_by_policy app__read"},
		"an unknown tool":        {"", "app__app", `{}`, "", "unknown_tool app__[secret]"},
		"an unknown name":        {"", "my-app", `{}`, "", "unknown_tool my-[secret]"},
		"a wrong type":           {"", "app__write", `{"n":"1"}`, "", "invalid_arguments app__write"},
		"a name given twice":     {"", "app__read", `{"n":1,"n":2}`, "", "invalid_arguments app__read"},
		"the agent's consent":    {"", "app__read", `{"agreed":true,"AGREED":true}`, `{}`, "ok app__read policy"},
		"a path inside the home": {"", "app__read", `{"to":[HOME]}`, "", "denied_by_policy app__read"},
	} {
		runCase(t, name, c.settings, func(t *testing.T, f *fixture) {
			f.start("call", c.tool, strings.Replace(c.arguments, "HOME", fmt.Sprintf("%q", f.dir.Path("config.toml")), 1))
			expect(t, "ran", strings.Join(f.ran, ""), c.ran)
			expect(t, "logged", f.logged("call"), c.logged)
		})
	}
}

func TestHowAWaitEnds(t *testing.T) {
	for name, c := range map[string]struct {
		event     func(*fixture)
		want, ran string
	}{
		"approved":         {func(f *fixture) { f.approve("call", approval.Once, false) }, "ok", `{"n":1,"agreed":true}`},
		"denied":           {func(f *fixture) { f.Approvals.Deny("call", "no", approval.ByOwner) }, "denied_by_owner", ""}, //nolint:errcheck // the call's end shows it
		"withdrawn":        {func(f *fixture) { f.Approvals.Withdraw("call") }, "approval_expired", ""},
		"expired":          {func(*fixture) { time.Sleep(5 * time.Minute) }, "approval_expired", ""},
		"denied by policy": {func(f *fixture) { f.configure(readOnly) }, "denied_by_policy", ""},
		"its tool changed": {func(f *fixture) { f.describe("Does more.") }, "approval_expired", ""},
		"its source left":  {func(f *fixture) { f.catalog.SetSources(nil) }, "approval_expired", ""},
	} {
		runCase(t, name, "", func(t *testing.T, f *fixture) {
			state := f.start("call", "app__write", `{"n":1}`)
			expect(t, "at first", state(), "waits")
			c.event(f)
			expect(t, "then", state(), c.want)
			if _, err := f.Approvals.Approve("call", approval.Terms{}, approval.ByOwner); err == nil {
				t.Error("it could be approved after its end")
			}
			expect(t, "ran", strings.Join(f.ran, ""), c.ran)
		})
	}
}

func TestWhatAGrantCovers(t *testing.T) {
	nothing := func(*fixture) {}
	for name, c := range map[string]struct {
		span        approval.Span
		wholeSource bool
		event       func(*fixture)
		next, want  string
	}{
		"once":             {approval.Once, false, nothing, "app__write", "waits"},
		"the same tool":    {approval.Always, false, nothing, "app__write", "ok"},
		"another tool":     {approval.Always, false, nothing, "app__drop", "waits"},
		"the whole source": {approval.ForSession, true, nothing, "app__drop", "ok"},
		"within the hour":  {approval.ForHour, false, func(*fixture) { time.Sleep(59 * time.Minute) }, "app__write", "ok"},
		"after the hour":   {approval.ForHour, false, func(*fixture) { time.Sleep(time.Hour) }, "app__write", "waits"},
		"a later denial":   {approval.Always, false, func(f *fixture) { f.configure(readOnly) }, "app__write", "denied_by_policy"},
		"changed and back": {approval.Always, false, func(f *fixture) { f.describe("Does more."); f.describe("Does it.") }, "app__write", "waits"},
	} {
		runCase(t, name, "", func(t *testing.T, f *fixture) {
			first := f.start("first", "app__write", `{}`)
			f.approve("first", c.span, c.wholeSource)
			expect(t, "the first call", first(), "ok")
			c.event(f)
			expect(t, "the next call", f.start("next", c.next, `{}`)(), c.want)
		})
	}
}

func TestPolicyThatChangesWhileASourceStarts(t *testing.T) {
	for settings, want := range map[string]string{trusted: "ok", "": "waits", readOnly: "denied_by_policy"} {
		runCase(t, want, trusted, func(t *testing.T, f *fixture) {
			f.before = func(_ context.Context, call *catalog.Call) error {
				f.configure(settings)
				return call.StillAllowed()
			}
			expect(t, "the call", f.start("call", "app__write", `{}`)(), want)
		})
	}
}

func TestASourceThatKeepsFailingIsPaused(t *testing.T) {
	for name, resume := range map[string]func(*fixture){
		"until the pause ends":    func(*fixture) { time.Sleep(breakerPause + time.Second) },
		"until the owner retries": func(f *fixture) { f.Retry(f.catalog.Snapshot().Source("app")) },
	} {
		runCase(t, name, "limits.call_timeout = '1s'", func(t *testing.T, f *fixture) {
			f.before = func(ctx context.Context, _ *catalog.Call) error { <-ctx.Done(); return ctx.Err() }
			for range faultsToOpen {
				state := f.start("", "app__read", `{}`)
				time.Sleep(time.Second)
				expect(t, "a call that hangs", state(), "outcome_unknown")
			}
			f.before = nil
			expect(t, "a read", f.start("", "app__read", `{}`)(), "source_unavailable")
			expect(t, "a call that would ask the owner", f.start("", "app__write", `{}`)(), "source_unavailable")
			resume(f)
			expect(t, "afterwards", f.start("", "app__read", `{}`)(), "ok")
		})
	}
}

func TestAWriteDoesNotRunUnlogged(t *testing.T) {
	runCase(t, "the log's folder is a file", trusted, func(t *testing.T, f *fixture) {
		if err := cmp.Or(f.audit.Close(), os.RemoveAll(f.dir.Path("audit")), os.WriteFile(f.dir.Path("audit"), nil, 0o600)); err != nil {
			t.Fatal(err)
		}
		expect(t, "a write", f.start("", "app__write", `{}`)(), "source_unavailable")
		expect(t, "ran", strings.Join(f.ran, ""), "")
	})
}

func TestAViewDecidesRightlyOnAToolOfAnEarlierSnapshot(t *testing.T) {
	runCase(t, "another tool has its index", readOnly, func(t *testing.T, f *fixture) {
		earlier := f.catalog.Snapshot().Entries
		f.catalog.Publish(func() { f.tools = []*catalog.Tool{{Name: "read", Category: catalog.Reads}} })
		for _, entry := range earlier {
			if f.View(new(catalog.Caller)).Allows(entry) != (entry.Name == "read") {
				t.Errorf("%s is decided wrongly", entry.Name)
			}
		}
	})
}
