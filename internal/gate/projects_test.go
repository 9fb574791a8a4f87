package gate

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A countedSource counts how often the catalog looks at it.
type countedSource struct {
	*fixture
	listings *atomic.Int64
}

func (s *countedSource) Listing() catalog.Listing {
	s.listings.Add(1)
	return s.fixture.Listing()
}

// withProjects returns a call in the last of so many trusted projects, each of which has a source of its own.
func withProjects(tb testing.TB, count int, listings *atomic.Int64) (call func(), tools *catalog.Catalog) {
	dir, tools, settings := home.Dir(tb.TempDir()), new(catalog.Catalog), config.Default()
	log := audit.Open(dir, func(text string) string { return text })
	tb.Cleanup(func() { log.Close() })
	g, err := New(dir, tools, func() *config.Config { return settings }, log)
	if err != nil {
		tb.Fatal(err)
	}
	f := &fixture{Gate: g}
	f.describe("Does it.")
	tools.SetSources([]catalog.Source{f})
	g.Projects = project.Open(dir)
	caller := &catalog.Caller{Agent: "agent"}
	for range count {
		root := tb.TempDir()
		if err := home.WriteFile(filepath.Join(root, config.ProjectFileName), []byte("policy.writes = 'deny'")); err != nil {
			tb.Fatal(err)
		}
		caller.Project = g.Projects.Find(root)
		if err := g.Projects.Trust(g.Projects.Propose(caller.Project), ""); err != nil {
			tb.Fatal(err)
		}
		tools.SetProjectSources(caller.Project, []catalog.Source{&countedSource{f, listings}})
	}
	return func() {
		f.ran = f.ran[:0]
		if _, err := g.Call(tb.Context(), Request{Caller: caller, Name: "app__read", Arguments: []byte("{}")}); err != nil {
			tb.Fatal(err)
		}
	}, tools
}

func TestACallLooksAtNoOtherProject(t *testing.T) {
	var listings atomic.Int64
	call, tools := withProjects(t, 50, &listings)
	call()
	call()
	tools.Changed()
	call()
	if listings.Load() != 2 {
		t.Errorf("projects' sources were listed %d times, not once at first and once after the change", listings.Load())
	}
}

func BenchmarkCallAmongProjects(b *testing.B) {
	for _, count := range []int{0, 50} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			call, _ := withProjects(b, count, new(atomic.Int64))
			for b.ReportAllocs(); b.Loop(); {
				call()
			}
		})
	}
}
