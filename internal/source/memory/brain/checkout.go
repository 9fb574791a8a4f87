package brain

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A checkout brings the changes of a merge into the working tree. Git would refuse all of them because of
// one edited file, so it is given only those that nothing is in the way of, and the rest are handled one by one.
type checkout struct {
	*merge
	edited  map[string]bool  // paths that differ from the last commit, as git status has them
	removed map[string]bool  // unedited files that the merge deletes
	refused map[string]error // files that git cannot write
	// isProgram reports whether git would run a file, or read its settings from it.
	isProgram func(path string) bool

	clean     []gitrepo.Change // git writes these to disk
	others    []gitrepo.Change // these go only into the index
	rewrites  []rewrite        // edited files, merged with the change
	private   []string         // ignored notes, which stay as they are
	unwritten []string         // files that cannot be written yet
}

type rewrite struct {
	change              gitrepo.Change
	base, current, next note
}

// checkOut makes changes to the files and the index. Edits on disk are merged with them, and stay uncommitted.
func (m *merge) checkOut(changes []gitrepo.Change) error {
	before := m.outcome
	err := m.tryCheckOut(changes, nil)
	if _, gitFailed := errors.AsType[*exec.ExitError](err); !gitFailed {
		return err
	}
	// Perhaps git cannot write one file, because its filter fails or its name is too long.
	entries := map[string]gitrepo.Entry{}
	for _, change := range changes {
		entries[change.Path] = change.New
	}
	refused, probeErr := gitrepo.RefusedItems(slices.Sorted(maps.Keys(entries)), func(paths []string) error {
		some := map[string]gitrepo.Entry{}
		for _, path := range paths {
			some[path] = entries[path]
		}
		_, err := m.repo.Contents(m.ctx, some)
		return err
	})
	if probeErr != nil {
		return err
	}
	m.outcome = before
	return m.tryCheckOut(changes, refused)
}

func (m *merge) tryCheckOut(changes []gitrepo.Change, refused map[string]error) error {
	c := &checkout{merge: m, removed: map[string]bool{}, refused: refused}
	if err := c.findEdits(changes); err != nil {
		return err
	}
	for _, change := range changes {
		if err := c.classify(change); err != nil {
			return err
		}
	}
	if err := cmp.Or(m.checkClashes(), m.addUnwritten(c.unwritten)); err != nil {
		return err
	}
	tree, err := m.repo.EditTree(m.ctx, m.tip, c.clean)
	if err == nil {
		err = m.repo.CheckOut(m.ctx, m.tip, tree)
	}
	for _, change := range c.clean {
		if file, ok := noteAt(change.Path); ok {
			m.notes.Touch(file)
		}
	}
	newAttributes := slices.ContainsFunc(c.clean, func(change gitrepo.Change) bool { return path.Base(change.Path) == ".gitattributes" })
	for _, r := range c.rewrites {
		// Their version may need a filter that is named only by the attributes that have just arrived.
		if err == nil && newAttributes && c.refused[r.change.Path] == nil {
			var theirs []note
			var readable bool
			if theirs, readable, err = m.contentsOf(r.change.Path, r.change.New); readable && err == nil {
				m.outcome.Conflicts = slices.DeleteFunc(m.outcome.Conflicts, func(path string) bool { return path == r.change.Path })
				r.next = m.mergeFile(r.change.Path, r.base, r.current, theirs[0])
			}
		}
		if err == nil {
			err = m.replaceWithBackup(r.change.Path, r.current, r.next)
		}
	}
	if err == nil && len(c.others) > 0 {
		err = m.repo.SetIndex(m.ctx, c.others)
	}
	if err == nil && len(c.private) > 0 {
		// Git tracks these now, so the owner's own git add --all would take their private text.
		err = m.repo.HideFromStatus(m.ctx, c.private)
	}
	for _, path := range c.private {
		m.holdBack([]HeldBack{{path, m.branch, gitOverlooks}}, only(strings.TrimPrefix(path, notes.Prefix)))
	}
	if err != nil {
		return err
	}
	skipped, err := m.writeUnwritten(m.ctx)
	m.outcome.Skipped = append(m.outcome.Skipped, skipped...)
	return err
}

func (c *checkout) findEdits(changes []gitrepo.Change) (err error) {
	if c.edited, err = c.repo.Status(c.ctx, "."); err != nil {
		return err
	}
	if c.isProgram, err = c.repo.ProgramFiles(c.ctx); err != nil {
		return err
	}
	unwatched, err := c.repo.HiddenFromStatus(c.ctx)
	for _, path := range unwatched {
		if _, err := os.Lstat(c.repo.AbsPath(path)); err == nil {
			c.edited[path] = true
		}
	}
	for _, change := range changes {
		if change.New.ID == "" && !c.edited[change.Path] {
			c.removed[foldOnThisSystem(change.Path)] = true
		}
	}
	return err
}

// foldOnThisSystem gives one spelling to the paths that are the same file on this system.
func foldOnThisSystem(path string) string {
	if notes.CaseInsensitive {
		return notes.Fold(path)
	}
	return path
}

// classify decides how one change reaches the disk, by what is at its path there.
func (c *checkout) classify(change gitrepo.Change) error {
	path := change.Path
	met, info := c.firstNonFolder(path)
	file, isNote := noteAt(path)
	ignored := !c.edited[path] && change.Old.ID == "" && info != nil && !c.isDeletedByMerge(met)
	inTheWay := info != nil && (met != path || info.IsDir() && change.Old.ID == "") && !c.isDeletedByMerge(met)
	switch {
	// A link in the place of the notes' folder would shut out every note. A program stays as the owner knows it.
	case change.New.ID != "" && strings.HasPrefix(notes.Prefix, path+"/"), !isNote && c.isProgram(path):
		c.outcome.Skipped = append(c.outcome.Skipped, path)
	case c.refused[path] == nil && !inTheWay && !ignored && !c.edited[path]:
		c.clean = append(c.clean, change)
		return nil
	case info == nil || inTheWay:
		if change.New.ID != "" {
			c.unwritten = append(c.unwritten, path)
		}
	case isNote && info.Mode().IsRegular() && (ignored || c.edited[path] && c.isIgnored(file)):
		if c.outcome.Skipped = append(c.outcome.Skipped, path); change.New.ID != "" {
			c.private = append(c.private, path)
		}
	case !info.Mode().IsRegular() || info.Size() > notes.MaxBytes || ignored:
		c.outcome.Skipped = append(c.outcome.Skipped, path)
	default:
		if err := c.mergeOnDisk(change, info); err != nil {
			return err
		}
	}
	c.others = append(c.others, change)
	return nil
}

// mergeOnDisk plans a change to a file that was edited here, or that git cannot write.
func (c *checkout) mergeOnDisk(change gitrepo.Change, info fs.FileInfo) error {
	content, err := os.ReadFile(c.repo.AbsPath(change.Path))
	if err != nil {
		c.outcome.Skipped = append(c.outcome.Skipped, change.Path)
		return nil
	}
	current := newNote("", content)
	current.info = info
	sides, readable, err := c.contentsOf(change.Path, change.Old, change.New)
	switch {
	case err != nil:
		return err
	case readable && c.refused[change.Path] == nil:
		c.rewrites = append(c.rewrites, rewrite{change, sides[0], current, c.mergeFile(change.Path, sides[0], current, sides[1])})
	case c.edited[change.Path]:
		c.conflict(change.Path)
	default: // The old version is removed, because it would look like an edit that undoes the change.
		c.rewrites, c.unwritten = append(c.rewrites, rewrite{change, current, current, note{}}), append(c.unwritten, change.Path)
	}
	return nil
}

// firstNonFolder returns what is on disk at a path, or else the file or link that stands where one of
// its folders should be. It never looks through a link.
func (b *Brain) firstNonFolder(path string) (met string, info fs.FileInfo) {
	for _, met = range append(foldersOf(path), path) {
		if info, _ = os.Lstat(b.repo.AbsPath(met)); info == nil || info.Mode().Type() != fs.ModeDir {
			break
		}
	}
	return met, info
}

// isDeletedByMerge reports whether the merge itself deletes the file at a path, or all files in the folder there.
func (c *checkout) isDeletedByMerge(path string) bool {
	top := c.repo.AbsPath(path)
	return filepath.WalkDir(top, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !c.removed[foldOnThisSystem(path+filepath.ToSlash(file[len(top):]))] {
			return fs.ErrExist
		}
		return err
	}) == nil
}
