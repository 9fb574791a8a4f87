package brain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A commit is being made.
type commit struct {
	*view
	only            []string
	author, message string

	changed int
	held    []HeldBack
}

func (c *commit) hold(path, reason string) { c.held = append(c.held, HeldBack{path, c.branch, reason}) }

func (c *commit) fromDisk() error {
	if err := c.checkFinished(); err != nil {
		return err
	}
	var staged []string
	var states map[string]string
	// Both runs of git read the whole index, which takes time in a large brain.
	err := sideBySide(
		func() (err error) { staged, err = c.staged(); return err },
		func() (err error) { states, err = c.editsToCommit(); return err },
	)
	if err != nil || len(states) == 0 {
		return err
	}
	if err := c.checkOnBranch(); err != nil {
		return err
	}
	paths := slices.Sorted(maps.Keys(states))
	named, only := paths, len(staged) > 0
	// Git stages one file that it knows as part of the commit. Others are staged first, to find those that it refuses.
	if len(c.only) != 1 || states[paths[0]] != " M" {
		if paths, only, err = c.stage(paths); err != nil || len(paths) == 0 {
			return err
		}
		if named = paths; !only {
			named = nil // git is slow to match thousands of paths
		}
	}
	made, err := c.repo.CommitFiles(c.ctx, named, only, c.describe(paths))
	if made {
		c.changed = len(paths)
		c.tip, err = c.repo.Tip(c.ctx, c.branch)
	}
	return err
}

// editsToCommit returns git's state of each changed note on disk that may be committed.
func (c *commit) editsToCommit() (map[string]string, error) {
	scope, wanted := notes.Prefix, setOf(pathsOf(c.only))
	if len(c.only) == 1 {
		scope += c.only[0]
	}
	states, statusErr := c.repo.Status(c.ctx, scope)
	unwritten, err := c.unwritten()
	if err := cmp.Or(statusErr, err); err != nil {
		return nil, err
	}
	for path := range states {
		_, isNote := noteAt(path)
		if c.only != nil && !wanted[path] || unwritten[path] {
			delete(states, path)
		} else if reason := c.obstacleOnDisk(path); reason != "" || !isNote {
			if delete(states, path); reason != "" {
				c.hold(path, reason)
			}
		}
	}
	return states, nil
}

// stage returns those of the paths that now differ from the last commit, and whether others are staged too.
func (c *commit) stage(paths []string) (changed []string, others bool, err error) {
	refused, err := gitrepo.Refusals(paths, func(paths []string) error { return c.repo.Stage(c.ctx, paths) })
	if err != nil {
		return nil, false, err
	}
	for path, cause := range refused {
		c.hold(path, refusedByGit(cause))
	}
	staged, err := c.staged()
	ours := setOf(paths)
	changed = slices.DeleteFunc(slices.Clone(staged), func(path string) bool { return !ours[path] || refused[path] != nil })
	return changed, len(changed) < len(staged), err
}

// fromDraft commits under the ignore rules and filters of the working tree. What is held back stays in the draft.
func (c *commit) fromDraft() error {
	entries, err := c.listing(c.tip)
	if err != nil {
		return err
	}
	var changes []gitrepo.Change
	var paths []string
	for _, file := range slices.Sorted(maps.Keys(c.draft.Notes)) {
		if c.only != nil && !slices.Contains(c.only, file) {
			continue
		}
		change := gitrepo.Change{Path: notes.Prefix + file, Old: entries[file]}
		n, err := c.note(file)
		reason := c.keyIn(n)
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
			changes, paths = append(changes, change), append(paths, change.Path)
		}
	}
	if c.changed = len(changes); c.changed > 0 {
		if err := c.commitChanges(changes, c.describe(paths)); err != nil {
			return err
		}
	}
	c.draft.Branch, c.draft.Tip = c.branch, c.tip
	return c.saveDraft(c.draft)
}

// addBlob stores a note as git add would, or says why git would not.
func (c *commit) addBlob(change gitrepo.Change, content []byte) (id, reason string, err error) {
	refused, err := gitrepo.Refusals([]string{change.Path}, func([]string) (err error) {
		if change.Old.ID == "" {
			if ignored, err := c.repo.Ignores(c.ctx, change.Path); err != nil || ignored {
				reason = gitIgnores
				return err
			}
		}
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
