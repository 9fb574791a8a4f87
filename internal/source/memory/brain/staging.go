package brain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A commit holds the state of one commit while it is being made.
type commit struct {
	*view
	covers          selection
	author, message string

	changed int
	held    []HeldBack
}

func (c *commit) hold(path, reason string) { c.held = append(c.held, HeldBack{path, c.branch, reason}) }

// fromDisk stages the changed notes of the working tree and commits them. What the owner has staged elsewhere stays staged.
func (c *commit) fromDisk() error {
	if err := c.checkNoGitCommand(); err != nil {
		return err
	}
	paths, err := c.editsToCommit()
	if err != nil || len(paths) == 0 {
		return err
	}
	// Staging a file would mark its conflict as resolved, so this check comes first.
	if err := c.checkCanMove(); err != nil {
		return err
	}
	refused, err := gitrepo.RefusedItems(slices.Sorted(maps.Keys(paths)), func(paths []string) error { return c.repo.Stage(c.ctx, paths) })
	if err != nil {
		return err
	}
	for path, cause := range refused {
		c.hold(path, refusedByGit(cause))
	}
	staged, err := c.repo.Staged(c.ctx)
	ours := slices.DeleteFunc(slices.Clone(staged), func(change gitrepo.Change) bool { return !paths[change.Path] || refused[change.Path] != nil })
	if c.changed = len(ours); err != nil || c.changed == 0 {
		return err
	}
	if len(ours) < len(staged) {
		return c.commitChanges(ours, c.describe(ours))
	}
	if err = c.repo.CommitIndex(c.ctx, c.describe(ours)); err == nil {
		c.tip, err = c.repo.Tip(c.ctx, c.branch)
	}
	return err
}

// editsToCommit returns the set of changed notes on disk that may be committed.
func (c *commit) editsToCommit() (map[string]bool, error) {
	paths, statusErr := c.repo.Status(c.ctx, notes.Prefix)
	unwritten, err := c.unwritten()
	maps.DeleteFunc(paths, func(path string, _ bool) bool {
		if !c.covers(strings.TrimPrefix(path, notes.Prefix)) || unwritten[path] {
			return true
		}
		reason := c.reasonToHoldBack(path)
		if reason != "" {
			c.hold(path, reason)
		}
		_, isNote := noteAt(path)
		return reason != "" || !isNote
	})
	if err := cmp.Or(statusErr, err); err != nil {
		return nil, err
	}
	// Deleting a note gives no text away, so the rules do not hold that back.
	private, err := c.privateNotes(slices.DeleteFunc(slices.Collect(maps.Keys(paths)), func(path string) bool {
		_, info := c.firstNonFolder(path)
		return info == nil
	}))
	for path, reason := range private {
		c.hold(path, reason)
		delete(paths, path)
	}
	return paths, cmp.Or(err, c.holdOverlooked())
}

// privateNotes is privateByRules, but a rule for shared notes no longer holds for a project's note that has been committed.
func (c *commit) privateNotes(paths []string) (map[string]string, error) {
	reasons, err := c.privateByRules(c.ctx, paths)
	maps.DeleteFunc(reasons, func(path, reason string) bool {
		if reason != gitMisses {
			return false
		}
		committed, _ := c.listing(c.tip) // If git fails, the note is held back.
		return committed[strings.TrimPrefix(path, notes.Prefix)].IsFile()
	})
	return reasons, err
}

// holdOverlooked lists the changed notes that git was told not to look at, and that it therefore never commits.
func (c *commit) holdOverlooked() error {
	paths, err := c.repo.HiddenFromStatus(c.ctx)
	for _, path := range paths {
		if file, isNote := noteAt(path); isNote && c.covers(file) {
			if n, _ := c.noteOnDisk(file); n.exists() && !c.wasCommitted(n) {
				c.hold(path, gitOverlooks)
			}
		}
	}
	return err
}

// fromDraft commits under the ignore rules and filters of the working tree. What is held back stays in the draft.
func (c *commit) fromDraft() error {
	entries, err := c.listing(c.tip)
	if err != nil {
		return err
	}
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(c.draft.Notes)), func(file string) bool { return !c.covers(file) })
	private, err := c.privateNotes(pathsOf(files))
	if err != nil {
		return err
	}
	var changes []gitrepo.Change
	for _, file := range files {
		change := gitrepo.Change{Path: notes.Prefix + file, Old: entries[file]}
		n, err := c.note(file)
		reason := c.secretReason(n)
		if n.exists() {
			reason = cmp.Or(private[change.Path], reason)
		}
		if err == nil && reason == "" && n.exists() {
			change.New.Mode = cmp.Or(change.Old.Mode, gitrepo.FileMode)
			change.New.ID, reason, err = c.addBlob(change, n.content)
		}
		if err != nil {
			return err
		}
		if reason != "" {
			c.hold(change.Path, reason)
			continue
		}
		if delete(c.draft.Notes, file); change.Old != change.New {
			changes = append(changes, change)
		}
	}
	if c.changed = len(changes); c.changed > 0 {
		if err := c.commitChanges(changes, c.describe(changes)); err != nil {
			return err
		}
	}
	c.draft.Branch, c.draft.Tip = c.branch, c.tip
	return c.saveDraft(c.draft)
}

// addBlob stores a note as git add would, or says why git would not.
func (c *commit) addBlob(change gitrepo.Change, content []byte) (id, reason string, err error) {
	refused, err := gitrepo.RefusedItems([]string{change.Path}, func([]string) (err error) {
		id, err = c.repo.AddBlob(c.ctx, change.Path, content)
		return err
	})
	if cause := refused[change.Path]; cause != nil {
		reason = refusedByGit(cause)
	}
	return id, reason, err
}

// commitChanges adds a commit to the branch, and leaves the files and the index as they are.
func (v *view) commitChanges(changes []gitrepo.Change, message string) error {
	if err := v.checkCanMove(); err != nil {
		return err
	}
	tree, err := v.repo.EditTree(v.ctx, v.tip, changes)
	if err != nil {
		return err
	}
	id, err := v.repo.CommitTree(v.ctx, tree, message, v.tip)
	if err == nil {
		err = v.repo.MoveBranch(v.ctx, v.branch, v.tip, id)
	}
	if err == nil {
		v.tip = id
	}
	return err
}
