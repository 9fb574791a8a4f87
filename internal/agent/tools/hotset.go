package tools

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog/schema"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
)

const (
	shortcutMark = "[HOT-SET SHORTCUT] "
	// maxDescription is what Claude Code keeps.
	maxDescription = 2000
)

// hotSet is what the surface adds to the ledger's choice. There is one for all clients.
type hotSet struct {
	version atomic.Int64

	mu sync.Mutex
	// eligible remembers, for one edition of the catalog and the settings, which tools may be chosen.
	edition  any
	eligible map[string]bool
}

// countUse leaves out the calls in scripts, which a shortcut would not help.
func (s *Service) countUse(name string) {
	if found := s.Catalog.Snapshot().Find(name); len(found) == 1 && s.own[name] == nil && s.Usage.Use(found[0].Qualified) {
		s.ReviewHotSet()
	}
}

// ReviewHotSet chooses the hot set anew. Clients are told only if their list is different for it.
func (s *Service) ReviewHotSet() {
	if !s.Settings().HotSet {
		return
	}
	view := s.Gate.View(&catalog.Caller{})
	s.hot.mu.Lock()
	defer s.hot.mu.Unlock()
	if s.hot.edition != view.Version() {
		s.hot.edition, s.hot.eligible = view.Version(), map[string]bool{}
	}
	changed := s.Usage.Review(func(tool string) bool {
		eligible, known := s.hot.eligible[tool]
		if !known {
			eligible = s.mayBeHot(view, tool)
			s.hot.eligible[tool] = eligible
		}
		return eligible
	})
	if changed {
		s.hot.version.Add(1)
		s.Catalog.Changed()
	}
}

func (s *Service) mayBeHot(view gate.View, tool string) bool {
	snapshot := s.Catalog.Snapshot()
	entry := snapshot.Named(tool)
	if entry == nil { // it keeps its place while its source loads
		source, _, _ := strings.Cut(tool, catalog.Separator)
		src := snapshot.Source(source)
		return src != nil && src.Listing().State == catalog.Loading
	}
	_, err := schema.Portable(entry.InputSchema)
	isPinned := slices.ContainsFunc(s.Settings().Pinned, func(name string) bool { return slices.Contains(snapshot.Find(name), entry) })
	_, refusal := view.Resolve(tool)
	return err == nil && refusal == nil && !isPinned
}

// shortcuts lists the pinned and the hot tools that the caller may see, except those that it has anyway.
func (s *Service) shortcuts(view gate.View, have []*catalog.Entry) (tools []listedTool) {
	names := s.Settings().Pinned
	if s.Settings().HotSet {
		names = slices.Concat(names, s.Usage.HotSet())
	}
	for _, name := range names {
		entry, err := view.Resolve(name)
		if err != nil || slices.Contains(have, entry) {
			continue
		}
		tool := listed(entry)
		if tool.InputSchema, err = schema.Portable(entry.InputSchema); err == nil {
			tool.Description = display.Shorten(shortcutMark+tool.Description, maxDescription)
			tools, have = append(tools, tool), append(have, entry)
		}
	}
	return tools
}
