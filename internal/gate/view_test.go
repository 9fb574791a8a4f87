package gate

import (
	"context"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

// An unloadedSource starts a process for each caller that wants its tools.
type unloadedSource struct {
	catalog.Source
	catalog.PerClient
	loads int
}

func (s *unloadedSource) Listing() catalog.Listing {
	return catalog.Listing{Name: "private", State: catalog.Loading}
}
func (s *unloadedSource) ListingFor(*catalog.Caller) catalog.Listing { return s.Listing() }
func (s *unloadedSource) LoadFor(*catalog.Caller)                    { s.loads++ }

func TestAnUnknownNameStartsNoSourceOutsideTheRole(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that nothing waits for the source
	settings := config.Default()
	settings.Roles = map[string]config.Access{"in": {}, "out": {Sources: []string{"app"}}}
	for role, want := range map[string]int{"in": 1, "out": 0} {
		source := new(unloadedSource)
		g := &Gate{catalog: new(catalog.Catalog), settings: func() *config.Config { return settings }}
		g.catalog.SetSources([]catalog.Source{source})
		_, _, err := g.resolve(ctx, &catalog.Caller{Principal: catalog.Principal{Name: "bot", Role: role}}, "anything")
		if err == nil || source.loads != want {
			t.Errorf("the role %s loaded the source %d times, and got %v", role, source.loads, err)
		}
	}
}
