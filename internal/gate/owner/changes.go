package owner

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

// A Change is a tool that is not as the owner knew it.
type Change struct {
	Tool string `json:"tool"`
	// Before is empty for a new tool.
	Before string `json:"before"`
	Now    string `json:"now"`
	// Held is the stricter category that the tool has had, and keeps until the owner has seen the change.
	Held catalog.Category `json:"held,omitzero"`

	name string // as its source knows it
}

// Difference is in the unified format, with the schemas on many lines. A first line tells of a category that is held.
func (c Change) Difference() string {
	spread := func(definition string) string {
		if definition == "" {
			return ""
		}
		// The schema is the longest JSON that the text ends with, from the start of a line.
		for at := 0; at < len(definition); at++ {
			if at > 0 && definition[at-1] == '\n' && definition[at] == '{' {
				if schema := jsontext.Value(definition[at:]); schema.Indent(jsontext.WithIndent("  ")) == nil {
					return definition[:at] + string(schema) + "\n"
				}
			}
		}
		return definition + "\n"
	}
	difference := strings.TrimPrefix(udiff.Unified("before", "now", spread(c.Before), spread(c.Now)), "--- before\n+++ now\n")
	if difference == "" {
		difference = "It was changed, and then changed back.\n"
	}
	if c.Held != "" {
		return fmt.Sprintf("It has been in the category %s, and counts as that until you mark it as seen.\n%s", c.Held, difference)
	}
	return difference
}

// Digest names a list of changes, so that the owner accepts those that were shown and no others.
func Digest(changes []Change) string {
	hash := sha256.New()
	for _, change := range changes {
		fmt.Fprintf(hash, "%q %q %q\n", change.Tool, change.Now, change.Held)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// Changes lists the source's tools that are changed or new, in its shared list or in an agent's own process.
func (d *Definitions) Changes(src *catalog.SourceTools) []Change {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changesOf(src)
}

func (d *Definitions) changesOf(src *catalog.SourceTools) (changes []Change) {
	snapshot := d.Catalog.SnapshotIn(src.Project)
	for _, change := range d.changes[src.Key()] {
		if entry := snapshot.Named(change.Tool); entry != nil {
			if change.Tool = entry.Public; entry.CategoryIsOwners {
				change.Held = ""
			}
		} else if change.Before == "" && change.Held == "" {
			continue // a server offers some tools only to clients that can answer it, which is no change
		}
		changes = append(changes, change)
	}
	return changes
}

// SourceChanges is the changes of one source, with their digest.
type SourceChanges struct {
	Source  string   `json:"source"` // its key
	Digest  string   `json:"digest"`
	Changes []Change `json:"changes"`
}

// AllChanges lists the sources that have changes, among those that exist in a project or in none, and
// among those named if any are. Seeing them takes no passphrase.
func (d *Definitions) AllChanges(in *catalog.Project, names []string) (all []SourceChanges) {
	for _, src := range d.Catalog.SnapshotIn(in).Sources {
		if changes := d.Changes(src); len(changes) > 0 && (len(names) == 0 || slices.Contains(names, src.Info.Name)) {
			all = append(all, SourceChanges{src.Key(), Digest(changes), changes})
		}
	}
	return all
}

// An Acceptance says that the owner has seen the changes of a source that have the digest.
type Acceptance struct {
	Passphrase string `json:"passphrase"`
	Source     string `json:"source"`
	Digest     string `json:"digest"`
}

// AcceptChanges is [Authenticated.AcceptChanges] for a request that carries the passphrase.
func (s *Service) AcceptChanges(acceptance Acceptance) error {
	auth, err := s.Unlock(acceptance.Passphrase)
	if err != nil {
		return err
	}
	return auth.AcceptChanges(acceptance.Source, acceptance.Digest)
}

// AcceptChanges marks a source's changes as seen, provided that they still have the digest that the owner was shown.
// Each tool then has only the category that its source gives it now. It renews no grant.
func (a *Authenticated) AcceptChanges(source, digest string) error {
	d := a.service.Definitions
	_, src := d.Catalog.SnapshotWith(source)
	if src == nil {
		return fmt.Errorf("there is no source named %q", source)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	accepted, err := d.accept(src, digest)
	for errors.Is(err, errOutdated) {
		accepted, err = d.accept(src, digest)
	}
	if accepted {
		a.service.Audit.WriteLater(audit.Record{Event: audit.Configured, Tool: "changes to the tools of " + source + " marked as seen", By: a.By()})
	}
	return err
}

// accept changes nothing unless it can be saved.
func (d *Definitions) accept(src *catalog.SourceTools, digest string) (accepted bool, err error) {
	file := d.current(src.Key())
	changes := d.changesOf(src)
	if len(changes) == 0 {
		return false, nil
	}
	if Digest(changes) != digest {
		return false, fmt.Errorf("the tools of %s have changed again since they were shown; look at them once more", src.Info.Name)
	}
	for _, change := range changes {
		delete(file.Unseen, change.name)
		file.Seen[change.name] = change.Now
		// A category that the source never gave is the owner's own, and says nothing of the source's.
		if category := catalog.CategoryInDefinition(change.name, change.Now); slices.Contains(file.Categories[change.name], category) {
			file.Categories[change.name] = []catalog.Category{category}
		}
	}
	if err := d.save(src.Key(), file); err != nil {
		return false, err
	}
	d.apply(src.Key(), file)
	return true, nil
}
