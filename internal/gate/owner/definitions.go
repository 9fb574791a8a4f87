package owner

import (
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// Definitions remembers each outside source's tools as they were when it was added, or when the owner last
// looked, since a server can change what a tool says and does at any time. Until the owner looks again,
// a tool keeps every category that it has had, so that a server cannot loosen policy by its hints.
type Definitions struct {
	Home    home.Dir
	Catalog *catalog.Catalog

	mu sync.Mutex
	// Both are by the key of a source. The definitions of unchanged tools stay on disk, unless they could not be saved.
	changes map[string][]Change
	unsaved map[string]*definitionsFile
}

// A definitionsFile is what is known of one source. Each map is by a tool's own name.
type definitionsFile struct {
	Version int `json:"version"`
	// Seen has the definitions as the owner knows them.
	Seen map[string]string `json:"tools"`
	// Unseen has the latest definition of each tool that the owner has yet to look at.
	Unseen     map[string]string      `json:"unseen"`
	Categories catalog.PastCategories `json:"categories"`

	upgraded bool // it is from a release that kept only Seen
}

func (d *Definitions) path(source string) string { return d.Home.Path("definitions", source+".json") }

// load returns the source's file, and whether there was one. After damage to it, every tool is new to the owner.
func (d *Definitions) load(source string) (file *definitionsFile, found bool) {
	if file = d.unsaved[source]; file != nil {
		return file, true
	}
	var stored definitionsFile
	err := home.ReadJSON(d.path(source), 1, &stored)
	file = &definitionsFile{Version: 1, Seen: map[string]string{}, Unseen: map[string]string{}, Categories: catalog.PastCategories{}}
	if err != nil {
		return file, !errors.Is(err, fs.ErrNotExist)
	}
	maps.Copy(file.Seen, stored.Seen)
	maps.Copy(file.Unseen, stored.Unseen)
	maps.Copy(file.Categories, stored.Categories)
	if file.upgraded = stored.Categories == nil; file.upgraded {
		for name, definition := range file.Seen {
			file.Categories[name] = []catalog.Category{catalog.CategoryInDefinition(name, definition)}
		}
	}
	return file, true
}

// Record compares a source's list with what the owner knows. The first list that has any tools is taken as known.
func (d *Definitions) Record(report catalog.ToolList) {
	if len(report.Tools) == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	file, found := d.load(report.Source)
	changed, recorded := false, map[string]bool{}
	for _, tool := range report.Tools {
		if recorded[tool.Name] { // of two tools with one name, the catalog uses the first
			continue
		}
		if recorded[tool.Name] = true; !found {
			file.Seen[tool.Name] = storable(tool)
		}
		changed = file.record(tool, report.Cached) || changed
	}
	if d.apply(report.Source, file); changed || !found || d.unsaved[report.Source] != nil {
		if err := d.save(report.Source, file); err != nil {
			slog.Warn("the next hub will not know of changes to a source's tools", "source", report.Source, "error", err)
		}
	}
}

// storable returns the definition as it reads after a trip through JSON.
func storable(tool *catalog.Tool) string { return string([]rune(tool.Definition())) }

// record stores one tool of a list, and reports whether that changed the file.
func (f *definitionsFile) record(tool *catalog.Tool, cached bool) (changed bool) {
	name, now := tool.Name, storable(tool)
	past, unseen := f.Categories[name], f.Unseen[name]
	// A cached list may be older than one that the owner has seen since, so it is mostly ignored. It is recorded
	// if the tool is unknown, or if its category is looser than an earlier one: the tool then keeps the
	// stricter category, and the owner needs a change to accept in order to end that.
	if cached && !f.upgraded && len(past) > 0 && catalog.Strictest(tool.Category, catalog.Strictest(past...)) == tool.Category {
		return false
	}
	if !tool.CategoryIsOwners && !slices.Contains(past, tool.Category) {
		f.Categories[name] = append(slices.Clip(past), tool.Category)
	}
	if delete(f.Unseen, name); now != f.Seen[name] || len(f.Categories[name]) > 1 && !tool.CategoryIsOwners {
		f.Unseen[name] = now
	}
	return f.Unseen[name] != unseen || len(f.Categories[name]) != len(past)
}

// apply lists the changes in a file for the owner, and gives its past categories to the catalog.
func (d *Definitions) apply(source string, file *definitionsFile) {
	var changes []Change
	sourceName, _ := catalog.SourceName(source)
	for _, name := range slices.Sorted(maps.Keys(file.Unseen)) {
		change := Change{Tool: sourceName + catalog.Separator + name, Before: file.Seen[name], Now: file.Unseen[name], name: name}
		if past := file.Categories[name]; len(past) > 1 && catalog.Strictest(past...) != catalog.CategoryInDefinition(name, change.Now) {
			change.Held = catalog.Strictest(past...)
		}
		changes = append(changes, change)
	}
	if d.changes == nil {
		d.changes, d.unsaved = map[string][]Change{}, map[string]*definitionsFile{}
	}
	d.changes[source] = changes
	d.Catalog.SetPastCategories(source, maps.Clone(file.Categories))
}

func (d *Definitions) save(source string, file *definitionsFile) error {
	err := home.WriteJSON(d.path(source), file)
	if d.unsaved[source] = file; err == nil {
		delete(d.unsaved, source)
	}
	return err
}
