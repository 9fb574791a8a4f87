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
	Catalog *catalog.Catalog

	mu    sync.Mutex
	store definitionStore
	// Both are by the key of a source. Unsaved has the lists that the store does not reflect yet.
	changes map[string][]Change
	unsaved map[string][]catalog.ToolList
}

// NewDefinitions returns the definitions that are stored in a home.
func NewDefinitions(dir home.Dir, tools *catalog.Catalog) *Definitions {
	return &Definitions{Catalog: tools, store: definitionFiles{dir}, changes: map[string][]Change{}, unsaved: map[string][]catalog.ToolList{}}
}

// maxUnsaved bounds the lists of a source that keeps changing while nothing can be saved.
const maxUnsaved = 64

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

// load returns the source's file, and whether there was one. After damage to it, every tool is new to the owner.
func (d *Definitions) load(source string) (file *definitionsFile, found bool) {
	var stored definitionsFile
	err := d.store.read(source, &stored)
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
	d.unsaved[report.Source] = append(d.unsaved[report.Source], report)
	d.settle(report.Source)
}

// current returns the source's file with the unsaved lists recorded in it, and puts that in force.
// It forgets the lists that make no difference.
func (d *Definitions) current(source string) *definitionsFile {
	file, found := d.load(source)
	var unsaved []catalog.ToolList
	for _, report := range d.unsaved[source] {
		if file.recordList(report, !found) || !found {
			unsaved, found = append(unsaved, report), true
		}
	}
	if len(unsaved) > maxUnsaved {
		unsaved = slices.Delete(unsaved, 1, 2) // the first may be the one that is taken as known
	}
	if d.unsaved[source] = unsaved; unsaved == nil {
		delete(d.unsaved, source)
	}
	d.apply(source, file)
	return file
}

// settle puts what is known of a source in force, and saves it if it has changed.
func (d *Definitions) settle(source string) {
	err := errOutdated
	for errors.Is(err, errOutdated) {
		file := d.current(source)
		if d.unsaved[source] == nil {
			return
		}
		err = d.save(source, file)
	}
	if err != nil {
		slog.Warn("the next hub may not know of changes to a source's tools", "source", source, "error", err)
	}
}

// recordList stores each tool of a list, and reports whether that changed the file.
func (f *definitionsFile) recordList(report catalog.ToolList, isFirst bool) (changed bool) {
	recorded := map[string]bool{}
	for _, tool := range report.Tools {
		if recorded[tool.Name] { // of two tools with one name, the catalog uses the first
			continue
		}
		if recorded[tool.Name] = true; isFirst {
			f.Seen[tool.Name] = storable(tool)
		}
		changed = f.record(tool, report.Cached) || changed
	}
	return changed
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
	d.changes[source] = changes
	d.Catalog.SetPastCategories(source, maps.Clone(file.Categories))
}

func (d *Definitions) save(source string, file *definitionsFile) error {
	err := d.store.write(source, file)
	if err == nil {
		delete(d.unsaved, source)
	}
	return err
}
