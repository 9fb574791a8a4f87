package gate

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
)

// grant approves a call of app__write on some terms.
func (f *fixture) grant(terms approval.Terms, arguments string) {
	f.start("granted", "app__write", arguments)
	if _, err := f.Approvals.Approve("granted", terms, approval.ByOwner); err != nil {
		f.t.Fatal(err)
	}
}

func TestASessionGrantEndsWhenItsAgentLeaves(t *testing.T) {
	runCase(t, "a client whose leaving is seen", "", func(t *testing.T, f *fixture) {
		life, leave := context.WithCancel(t.Context())
		f.caller.Connection = catalog.Connection{ID: "one", Life: life, DetectsDisconnect: true}
		f.grant(approval.Terms{Span: approval.ForSession}, `{}`)
		time.Sleep(5 * time.Hour)
		expect(t, "after a long pause", f.start("", "app__write", `{}`)(), "ok")
		f.caller.Connection.ID = "two"
		expect(t, "another client with the same id", f.start("", "app__write", `{}`)(), "waits")
		leave()
		expect(t, "grants", fmt.Sprint(len(f.Approvals.Grants())), "0")
	})
	runCase(t, "a client that can leave unnoticed", "", func(t *testing.T, f *fixture) {
		f.grant(approval.Terms{Span: approval.ForSession}, `{}`)
		for range 3 {
			time.Sleep(59 * time.Minute)
			expect(t, "while it is in use", f.start("", "app__write", `{}`)(), "ok")
		}
		time.Sleep(time.Hour)
		expect(t, "afterwards", f.start("", "app__write", `{}`)(), "waits")
	})
	runCase(t, "clients that share an id", "", func(t *testing.T, f *fixture) {
		f.caller.Connection = catalog.Connection{ID: "shared", Anonymous: true}
		state := f.start("call", "app__write", `{}`)
		if _, err := f.Approvals.Approve("call", approval.Terms{Span: approval.ForSession}, approval.ByOwner); err == nil || state() != "waits" {
			t.Error("they got a session")
		}
	})
}

func TestAGrantForASourceLeavesOutGivingUpWork(t *testing.T) {
	runCase(t, "by an argument", "", func(t *testing.T, f *fixture) {
		f.grant(approval.Terms{Span: approval.Always, WholeSource: true}, `{}`)
		for arguments, want := range map[string]string{`{"discard":true}`: "waits", `{"overwrite":"yes"}`: "waits", `{"overwrite":false}`: "ok"} {
			expect(t, arguments, f.start("", "app__drop", arguments)(), want)
		}
	})
}

func TestASourcesOwnOfferIsTiedToWhatItFirstActsOn(t *testing.T) {
	runCase(t, "a host", "", func(t *testing.T, f *fixture) {
		f.catalog.Publish(func() {
			f.offer = &catalog.GrantOffer{Label: "Work here", Tools: []string{"write", "drop"}, Scope: func(call *catalog.Call) string {
				return gjson.GetBytes(call.Arguments, "host").Str
			}}
		})
		f.describe("Does it, with an offer.")
		f.grant(approval.Terms{Span: approval.ForSession, Offered: true}, `{}`)
		for _, step := range [][2]string{{`{"host":"a"}`, "ok"}, {`{"host":"b"}`, "waits"}, {`{}`, "waits"}, {`{"host":"a","discard":true}`, "waits"}, {`{"host":"a"}`, "ok"}} {
			expect(t, step[0], f.start("", "app__drop", step[0])(), step[1])
		}
	})
}

func TestTheCallOfADeniedScriptIsLoggedAsDenied(t *testing.T) {
	runCase(t, "the script's end cancels it too", "", func(t *testing.T, f *fixture) {
		ctx, end := context.WithCancelCause(t.Context())
		caller := &catalog.Caller{Script: &catalog.Script{ID: "script", End: end}}
		go f.Call(ctx, Request{ID: "call", Caller: caller, Name: "app__write", Arguments: []byte(`{}`)}) //nolint:errcheck // the log shows it
		synctest.Wait()
		if _, err := f.Approvals.DenyScript("call", "", approval.ByOwner); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		expect(t, "logged", f.logged("call"), "asked app__write; denied_by_owner app__write owner")
	})
}

func TestOnePrincipalCannotFillTheQueueForAnother(t *testing.T) {
	runCase(t, "a bot", "[roles.ci]", func(t *testing.T, f *fixture) {
		f.caller.Principal = catalog.Principal{Name: "bot", Role: "ci"}
		first := f.start("", "app__write", `{}`)
		for range 99 {
			f.start("", "app__write", `{}`)
		}
		expect(t, "one too many", f.start("", "app__write", `{}`)(), "busy")
		f.caller.Principal = catalog.Principal{}
		owners := f.start("", "app__write", `{}`)
		f.Approvals.DropPrincipal("bot")
		expect(t, "the revoked bot's call", first(), "approval_expired")
		expect(t, "the owner's call", owners(), "waits")
	})
}
