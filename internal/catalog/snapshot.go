package catalog

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog/toolsearch"
)

// A Snapshot is every tool of every source at one moment, whatever policy says of it.
type Snapshot struct {
	Sources []*SourceTools
	Entries []*Entry
	// Derived is where the gate caches its policy decisions for this snapshot.
	Derived atomic.Value

	perClient   []int               // the indexes of the Sources that are PerClient
	variants    sync.Map            // what For has returned
	withScripts sync.Map            // what WithScripts has returned
	byName      map[string]*Entry   // by qualified, public and listed name
	byOwnName   map[string][]*Entry // by Tool.Name
	past        map[string]PastCategories
	index       *toolsearch.Index
	indexOnce   sync.Once
}

// A SourceTools is one source with its tools, as a snapshot has them.
type SourceTools struct {
	Source
	// Info is the listing that the entries came from. Its State may be out of date: call Listing for that.
	Info    Listing
	Entries []*Entry
	// Project is nil for one of the owner's sources.
	Project *Project

	key string
}

// An Entry is a tool with its names.
type Entry struct {
	*Tool
	Source *SourceTools
	Index  int // in Snapshot.Entries, or -1 for an UnlistedEntry

	// Category is the tool's own or, if that has changed since the owner last looked, the strictest of HeldCategories.
	Category Category
	// HeldCategories is every category that the tool has had since then, if it has had several.
	HeldCategories []Category

	Qualified  string // SOURCE__TOOL, as policy names every tool
	Public     string // as agents see it
	ListedName string // in a tool list: Public, or an alias if some clients would refuse that

	cache       *schemaCache
	nameProblem string // why it did not get the name that it asked for
}

// Standalone returns an entry for a built-in tool that belongs to no source.
func Standalone(tool *Tool) *Entry {
	src := &SourceTools{Info: Listing{Builtin: true}}
	return &Entry{Tool: tool, Category: tool.Category, Source: src, Qualified: tool.Name, Public: tool.Name, ListedName: tool.Name, cache: new(schemaCache)}
}

func newSnapshot(all []*SourceTools, previous *Snapshot, past map[string]PastCategories) *Snapshot {
	s := &Snapshot{Sources: all, past: past, byName: map[string]*Entry{}, byOwnName: map[string][]*Entry{}}
	for i, src := range all {
		if _, ok := src.Source.(PerClient); ok {
			s.perClient = append(s.perClient, i)
		}
		for _, tool := range src.Info.Tools {
			entry := &Entry{Tool: tool, Category: tool.Category, Source: src, Index: len(s.Entries), Qualified: src.Info.Name + Separator + tool.Name}
			if first := s.byName[entry.Qualified]; first != nil {
				first.nameProblem = "it is listed twice; the first is used"
				continue
			}
			if old := previous.Named(entry.Qualified); old != nil && old.Tool == tool {
				entry.cache = old.cache
			} else {
				entry.cache = new(schemaCache)
			}
			entry.hold(past[src.Key()][tool.Name])
			s.byName[entry.Qualified] = entry
			if tool.Category != Scripted { // or saving a script could change what another agent's bare name means
				s.byOwnName[tool.Name] = append(s.byOwnName[tool.Name], entry)
			}
			s.Entries, src.Entries = append(s.Entries, entry), append(src.Entries, entry)
		}
	}
	for _, entry := range s.Entries {
		entry.Public = s.publicName(entry)
	}
	for _, entry := range s.Entries {
		s.byName[entry.Public] = entry
	}
	for _, entry := range s.Entries {
		if entry.ListedName = listedName(entry.Public); s.byName[entry.ListedName] == nil {
			s.byName[entry.ListedName] = entry
		} else {
			entry.ListedName = entry.Public
		}
	}
	return s
}

// publicName lets a tool go without its prefix only if no other tool could be meant.
func (s *Snapshot) publicName(entry *Entry) string {
	if entry.Source.Info.Builtin {
		return entry.Name
	}
	if !entry.Source.Info.Unprefixed {
		return entry.Qualified
	}
	rival := func(other *Entry) bool {
		return other != entry && (other.Source.Info.Builtin || other.Source.Info.Unprefixed)
	}
	if slices.Contains(metaToolNames, entry.Name) || s.byName[entry.Name] != nil || slices.ContainsFunc(s.byOwnName[entry.Name], rival) {
		entry.nameProblem = fmt.Sprintf("it keeps its prefix, as the name %q is taken", entry.Name)
		return entry.Qualified
	}
	return entry.Name
}

// Warning returns what the owner should know about the tool, if anything: that it keeps an earlier category,
// that its name was taken, or that its schema is broken. The last is known only once the schema has been used.
func (e *Entry) Warning() string {
	if e.Category != e.Tool.Category {
		return fmt.Sprintf("its source now puts it in %s; it counts as %s until the owner has seen that in the console or with `vantage-mcp changes`", e.Tool.Category, e.Category)
	}
	if e.nameProblem != "" || e.cache.validator.Load() == nil {
		return e.nameProblem
	}
	return e.SchemaProblem()
}

// UnlistedEntry returns an entry for something that the source does besides its tools, so that policy can decide on it.
func (s *SourceTools) UnlistedEntry(tool *Tool) *Entry {
	name := s.Info.Name + Separator + tool.Name
	return &Entry{Tool: tool, Category: tool.Category, Source: s, Index: -1, Qualified: name, Public: name, ListedName: name, cache: new(schemaCache)}
}

// Named returns the tool with that qualified, public or listed name, or nil.
func (s *Snapshot) Named(name string) *Entry {
	if s == nil {
		return nil
	}
	return s.byName[name]
}

// Holds reports whether the entry is one of the snapshot's own, so that its Index is valid there.
func (s *Snapshot) Holds(entry *Entry) bool {
	return entry.Index >= 0 && entry.Index < len(s.Entries) && s.Entries[entry.Index] == entry
}

// Find returns the tool with that name or else, for a bare name, every tool that has it.
func (s *Snapshot) Find(name string) []*Entry {
	if entry := s.byName[name]; entry != nil {
		return s.Entries[entry.Index : entry.Index+1 : entry.Index+1]
	}
	return s.byOwnName[name]
}

// Source returns the source with that name, or nil.
func (s *Snapshot) Source(name string) *SourceTools {
	for _, src := range s.Sources {
		if src.Info.Name == name {
			return src
		}
	}
	return nil
}

// Definition is all that the owner relies on when approving the tool.
func (t *Tool) Definition() string {
	return fmt.Sprintf("%s (%s)\n%s\n%s%s", t.Name, t.Category, t.Description, t.InputSchema, t.Version)
}

// CategoryInDefinition returns the category that a [Tool.Definition] of the named tool holds.
func CategoryInDefinition(name, definition string) Category {
	category, _, _ := strings.Cut(strings.TrimPrefix(definition, name+" ("), ")")
	return Category(category)
}
