//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAFrozenReplicaDoesNotStallTheConsole(t *testing.T) {
	o := newOffice(t)
	call := o.agent(o.provider.Bearer("ann")).write("text")
	home, other := o.HomeOf("ann@example.com")
	o.awaitOnAll("ann", "state", call.id, true)
	shows := func() bool { return strings.Contains(o.ask(other, "ann", "state", "").Body, call.id) }

	pid := gjson.Get(o.Replicas[home].Log(), `..#(msg=="the hub is listening").pid`).Int()
	if pid == 0 || syscall.Kill(int(pid), syscall.SIGSTOP) != nil {
		t.Fatal("cannot stop the replica")
	}
	for _, route := range []string{"running", "grants", "activity"} {
		wantEqual(t, route, o.ask(other, "ann", route, "").Status, http.StatusOK)
	}
	testkit.Await(t, "its call to leave the console", func() bool { return !shows() })
	o.Replicas[home].Kill()
	wantEqual(t, "a late approval", o.ask(other, "ann", "decide", call.approval("")).Status, http.StatusBadRequest)
	wantEqual(t, "the calls that ran", len(o.app.Calls("write")), 0)
}
