package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// newSource returns a server as the hub makes it. It may still be listing its tools.
func newSource(t *testing.T, settings config.Server) catalog.Source {
	t.Helper()
	t.Setenv("VANTAGE_KEYCHAIN", "off")
	dir := home.Dir(t.TempDir())
	life, end := context.WithCancel(context.Background())
	options := Options{Options: source.Options{Life: life, Home: dir, Secrets: secrets.New(dir), Catalog: new(catalog.Catalog), Work: new(sync.WaitGroup)}, Starting: make(chan struct{}, 1)}
	server := New("app", settings, options)
	t.Cleanup(func() {
		end()
		server.Close()
		options.Work.Wait()
	})
	return server
}

// newFakeSource returns a source for the fake stdio server, and a func that counts how often it has started.
func newFakeSource(t *testing.T) (server *perClient, starts func() int) {
	t.Helper()
	record := filepath.Join(t.TempDir(), "record")
	server = newSource(t, config.Server{Command: testkit.Build(t, "internal/testkit/fakeserver"), Args: []string{"-record", record}}).(*perClient)
	return server, func() int {
		lines, _ := os.ReadFile(record)
		return bytes.Count(lines, []byte(`{"started":`))
	}
}

func run(t *testing.T, server catalog.Source, name string, call *catalog.Call) (*catalog.Result, error) {
	t.Helper()
	if len(server.Listing().Tools) == 0 {
		if err := server.Ready(t.Context()); err != nil {
			return nil, err
		}
	}
	for _, tool := range server.Listing().Tools {
		if tool.Name == name {
			return tool.Run(t.Context(), call)
		}
	}
	t.Fatalf("no tool is named %s", name)
	return nil, nil
}

func TestAPanicWhileReadingAServerFailsOnlyThatSession(t *testing.T) {
	server, _ := newFakeSource(t)
	caller := &catalog.Caller{Agent: "one"}
	// Progress is reported from the goroutine that reads the server's output.
	_, err := run(t, server, "slow", &catalog.Call{Caller: caller, Arguments: []byte(`{"steps":1,"ms":600000}`), Progress: func(float64, float64, string) { panic("a bug") }})
	if err == nil || !strings.Contains(err.Error(), "internal error") {
		t.Errorf("the call that met the panic: %v", err)
	}
	if result, err := run(t, server, "echo", &catalog.Call{Caller: caller, Arguments: []byte(`{"text":"again"}`)}); err != nil || result.Text() != "again" {
		t.Errorf("the next call: %v", err)
	}
}

func TestAClientThatComesBeforeTheFirstListSharesItsTools(t *testing.T) {
	server, starts := newFakeSource(t)
	caller := &catalog.Caller{Agent: "one", Connection: catalog.Connection{ID: "one"}}
	inst, err := server.instanceFor(caller)
	if err == nil {
		err = inst.Ready(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	server.compareLists(inst)
	if own, listed := server.ListingFor(caller).Tools, server.Listing().Tools; &own[0] != &listed[0] || len(server.compared) > 0 || starts() != 2 {
		t.Errorf("the client has tools of its own, or the probe ran again: %d starts", starts())
	}
}

func TestCheckingAServerKeepsASessionThatIsInUse(t *testing.T) {
	server, _ := newFakeSource(t)
	caller := &catalog.Caller{Agent: "one", Connection: catalog.Connection{ID: "one"}}
	if _, err := run(t, server, "echo", &catalog.Call{Caller: caller, Arguments: []byte(`{"text":"state"}`)}); err != nil {
		t.Fatal(err)
	}
	// The gate does this when a call names a tool that it does not know.
	if err := server.ReadyFor(t.Context(), caller); err != nil {
		t.Fatal(err)
	}
	if live := server.current(caller).currentSession(); live == nil || !live.usable() {
		t.Error("the client's process was ended, and its state with it")
	}
}

func TestAnErrorWithoutAnIDEndsTheCallThatHasNoAnswer(t *testing.T) {
	server, _ := newFakeSource(t)
	caller := &catalog.Caller{Agent: "one"}
	unmatched := []byte(`{"line":"{\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":-32600,\"message\":\"too deep\"}}"}`)
	if _, err := run(t, server, "reply", &catalog.Call{Caller: caller, Arguments: unmatched}); err == nil || !strings.Contains(err.Error(), "refused reply: too deep") {
		t.Errorf("the only call: %v", err)
	}

	release, begun, slow := filepath.Join(t.TempDir(), "release"), make(chan struct{}), make(chan error)
	go func() {
		arguments := fmt.Appendf(nil, `{"steps":1,"file":%q}`, release)
		_, err := run(t, server, "slow", &catalog.Call{Caller: caller, Arguments: arguments, Progress: func(float64, float64, string) { close(begun) }})
		slow <- err
	}()
	<-begun
	if _, err := run(t, server, "reply", &catalog.Call{Caller: caller, Arguments: unmatched}); err == nil || !strings.Contains(err.Error(), "too deep") {
		t.Errorf("the later of two calls: %v", err)
	}
	if err := cmp.Or(os.WriteFile(release, nil, 0o600), <-slow); err != nil {
		t.Errorf("the earlier of two calls: %v", err)
	}
}

func TestOnePrincipalCannotEndAnothersProcesses(t *testing.T) {
	server, _ := newFakeSource(t)
	callerOf := func(principal string, number int) *catalog.Caller {
		return &catalog.Caller{Principal: catalog.Principal{Name: principal}, Connection: catalog.Connection{ID: fmt.Sprint(principal, number)}}
	}
	first, _ := server.instanceFor(callerOf("quiet", 0))
	for number := range 2 * maxSilentClients {
		server.instanceFor(callerOf("busy", number)) //nolint:errcheck // a coarse clock may find no instance idle yet
	}
	if count := len(server.allInstances()); first.open.Err() != nil || count != maxSilentClients+1 {
		t.Errorf("%d instances, of which the first has ended: %v", count, first.open.Err())
	}
}
