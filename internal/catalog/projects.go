package catalog

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
)

// SourceKey returns the name under which a source's files, login and grants are kept. For one of the owner's sources
// that is its name. For a project's it also stands for the project, since two projects may both have a "db".
func SourceKey(name string, project *Project) string {
	if project == nil {
		return name
	}
	return fmt.Sprintf("%s@%.8x", name, sha256.Sum256([]byte(project.ID)))
}

// SourceName is the reverse of SourceKey. It also reports whether the source is a project's.
func SourceName(key string) (name string, isProjects bool) {
	name, _, isProjects = strings.Cut(key, "@")
	return name, isProjects
}

// Key is the SourceKey of the source.
func (s *SourceTools) Key() string {
	if s.Project == nil {
		return s.Info.Name
	}
	return s.key
}

// A worktree holds the sources that exist only for the callers in one worktree of a project.
type worktree struct {
	project *Project
	sources []Source
	latest  atomic.Pointer[worktreeSnapshot]
}

type worktreeSnapshot struct {
	*Snapshot
	changeCount int64 // the catalog's, when the snapshot was last found to be right
}

// A Worktree tells apart the places in which a project's sources run. It can be the key of a map.
type Worktree struct{ ProjectID, Root string }

// Worktree returns the place of the project's caller.
func (p *Project) Worktree() Worktree { return Worktree{p.ID, p.Root} }

// SetProjectSources replaces the sources of one worktree of a project.
func (c *Catalog) SetProjectSources(project *Project, sources []Source) {
	c.Publish(func() {
		all := map[Worktree]*worktree{}
		maps.Copy(all, c.openWorktrees())
		if delete(all, project.Worktree()); len(sources) > 0 {
			all[project.Worktree()] = &worktree{project: project, sources: sources}
		}
		c.worktrees.Store(&all)
	})
}

func (c *Catalog) openWorktrees() map[Worktree]*worktree {
	if all := c.worktrees.Load(); all != nil {
		return *all
	}
	return nil
}

// SnapshotIn is Snapshot for the callers in a project, or in none. A project's source takes the place of
// the owner's source of that name.
func (c *Catalog) SnapshotIn(project *Project) *Snapshot {
	if project == nil {
		return c.Snapshot()
	}
	w := c.openWorktrees()[project.Worktree()]
	if w == nil {
		return c.Snapshot()
	}
	if latest := w.latest.Load(); latest != nil && latest.changeCount == c.changeCount.Load() {
		return latest.Snapshot
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	own := listAll(w.sources)
	for _, src := range own {
		src.Project, src.key = w.project, SourceKey(src.Info.Name, w.project)
	}
	owners := slices.DeleteFunc(listAll(c.sources), func(src *SourceTools) bool {
		return slices.ContainsFunc(own, func(other *SourceTools) bool { return strings.EqualFold(src.Info.Name, other.Info.Name) })
	})
	var previous *Snapshot
	if latest := w.latest.Load(); latest != nil {
		previous = latest.Snapshot
	}
	snapshot := c.renew(previous, append(owners, own...))
	w.latest.Store(&worktreeSnapshot{snapshot, c.changeCount.Load()})
	return snapshot
}

// SnapshotWith returns a snapshot that holds the source with that key, and the source.
// The source is nil if there is none, or if it is a project's and nobody works there at present.
func (c *Catalog) SnapshotWith(key string) (*Snapshot, *SourceTools) {
	name, isProjects := SourceName(key)
	if !isProjects {
		snapshot := c.Snapshot()
		return snapshot, snapshot.Source(name)
	}
	for _, w := range c.openWorktrees() {
		if SourceKey(name, w.project) == key {
			snapshot := c.SnapshotIn(w.project)
			if src := snapshot.Source(name); src != nil && src.Key() == key {
				return snapshot, src
			}
		}
	}
	return newSnapshot(nil, nil, nil), nil
}

// ProjectSources lists the sources of each worktree in which somebody works, in a stable order.
func (c *Catalog) ProjectSources() (sources []*SourceTools) {
	for _, w := range c.openWorktrees() {
		for _, src := range c.SnapshotIn(w.project).Sources {
			if src.Project != nil {
				sources = append(sources, src)
			}
		}
	}
	slices.SortStableFunc(sources, func(a, b *SourceTools) int { return strings.Compare(a.Project.Root, b.Project.Root) })
	return sources
}
