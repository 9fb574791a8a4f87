package mcpserver

import (
	"context"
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

// newSource returns a server as the hub makes it, once its tools are known.
func newSource(t *testing.T, settings config.Server) catalog.Source {
	t.Helper()
	t.Setenv("VANTAGE_KEYCHAIN", "off")
	dir := home.Dir(t.TempDir())
	life, end := context.WithCancel(context.Background())
	options := Options{source.Options{Life: life, Home: dir, Secrets: secrets.New(dir), Catalog: new(catalog.Catalog)}, new(sync.WaitGroup), make(chan struct{}, 1)}
	server := New("app", settings, options)
	t.Cleanup(func() {
		end()
		server.Close()
		options.Work.Wait()
	})
	if err := server.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	return server
}

func run(t *testing.T, server catalog.Source, name string, call *catalog.Call) (*catalog.Result, error) {
	t.Helper()
	for _, tool := range server.Listing().Tools {
		if tool.Name == name {
			return tool.Run(t.Context(), call)
		}
	}
	t.Fatalf("no tool is named %s", name)
	return nil, nil
}

func TestAPanicWhileReadingAServerFailsOnlyThatSession(t *testing.T) {
	server := newSource(t, config.Server{Command: testkit.Build(t, "internal/testkit/fakeserver")})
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
