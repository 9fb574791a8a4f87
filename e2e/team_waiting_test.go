//go:build unix

package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAPausedReplicaRunsNoCallThatIsApprovedMeanwhile(t *testing.T) {
	o := newOffice(t)
	call := o.agent(o.provider.Bearer("ann")).write("text")
	home, other := o.HomeOf("ann@example.com")
	o.awaitOnAll("ann", "state", call.id, true)

	// The approval waits in the replica's socket, and is the first thing that it reads when it wakes.
	o.Replicas[home].Send(syscall.SIGSTOP)
	decided := make(chan struct{})
	go func() {
		defer close(decided)
		o.ask(home, "ann", "decide", call.approval(""))
	}()
	awaitReplicas := func(count string) {
		testkit.Await(t, count+" replicas", func() bool {
			return strings.Contains(testkit.Fetch(t, "GET", o.Replicas[other].Direct()+"/metrics", "").Body, "vantage_replicas "+count)
		})
	}
	awaitReplicas("1")
	o.Replicas[home].Send(syscall.SIGCONT)
	<-decided
	awaitReplicas("2")
	testkit.Await(t, "the call to end", func() bool { return !strings.Contains(o.Replicas[home].Run("running"), "write") })
	wantEqual(t, "the calls that ran", len(o.app.Calls("write")), 0)
}

func TestADrainWaitsForAnApproval(t *testing.T) {
	o := newOffice(t)
	// Unlike the office's agents, this client opens its stream again when that ends, as clients do by default.
	transport := &mcp.StreamableClientTransport{Endpoint: o.URL + "/mcp", HTTPClient: &http.Client{Transport: testkit.Bearer(o.provider.Bearer("ann"))}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "writer", Version: "1"}, nil).
		Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	call := officeAgent{t, session}.write("text")
	home, other := o.HomeOf("ann@example.com")
	o.awaitOnAll("ann", "state", call.id, true)

	ended := o.Replicas[home].BeginStop()
	testkit.Await(t, "the drain", func() bool { return strings.Contains(o.Replicas[home].Log(), "draining") })
	wantEqual(t, "the approval", o.ask(other, "ann", "decide", call.approval("")).Status, http.StatusOK)
	ended()
	wantEqual(t, "the result, from the other replica", call.result().Text(), `{"text":"text"}`)
	wantEqual(t, "the calls that ran", len(o.app.Calls("write")), 1)
}

func TestACardOutlastsTheSilenceOfItsAgent(t *testing.T) {
	o := newOffice(t)
	// A client that opens no stream is silent between its requests.
	transport := &mcp.StreamableClientTransport{Endpoint: o.URL + "/mcp", HTTPClient: &http.Client{Transport: testkit.Bearer(o.provider.Bearer("ian"))}, DisableStandaloneSSE: true}
	connect := func() officeAgent {
		session, err := mcp.NewClient(&mcp.Implementation{Name: "writer", Version: "1"}, nil).
			Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { session.Close() })
		return officeAgent{t, session}
	}
	call, left := connect().write("idle"), connect().write("gone")
	wantText(t, call.told.Text(), "while you are idle")
	o.awaitOnAll("lea", "state", left.id, true)
	left.session.Close()
	// The second call fell silent later, so its end shows that the first has been silent for long enough.
	o.awaitOnAll("lea", "state", left.id, false)
	wantEqual(t, "the approval", o.ask(0, "lea", "decide", call.approval("")).Status, http.StatusOK)
	wantEqual(t, "the result", call.result().Text(), `{"text":"idle"}`)
}
