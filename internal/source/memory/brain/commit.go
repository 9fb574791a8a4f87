package brain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// Vant marks the commits of its agents so.
const subjectPrefix = "[agent:mcp] "

// Committed says what a commit did.
type Committed struct {
	Branch   string     `json:"branch"`
	Revision string     `json:"revision,omitzero"`
	Changed  int        `json:"changed"` // how many notes; with none, no commit was made
	HeldBack []HeldBack `json:"heldBack,omitempty"`
}

// Commit commits every uncommitted change to the notes of the caller's branch, hand edits
// included. With a branch name, the caller switches to that first.
func (b *Brain) Commit(ctx context.Context, caller *catalog.Caller, branchName, message string) (committed Committed, err error) {
	if kind, found := b.options.FindKey(message); found {
		return committed, failure.New(failure.InvalidArguments, "the message holds %s, and nothing was committed", kind).WithNext("Repeat the call without it.")
	}
	err = b.asWriter(ctx, caller, func(a *agent) error {
		if branchName != "" {
			branch, _, err := b.ensureBranch(ctx, a, branchName, b.trunk(ctx))
			if err != nil {
				return err
			}
			a.setBranch(branch)
		}
		return b.change(ctx, a.branch, func(v *view) error {
			committed, err = v.commit(nil, a.author, message)
			return err
		})
	})
	return committed, err
}

// commitEveryBranch goes on after a branch has failed, and then returns the first failure.
func (b *Brain) commitEveryBranch(ctx context.Context) (held []HeldBack, first error) {
	commit := func(v *view) error {
		committed, err := v.commit(nil, "", "")
		held = append(held, committed.HeldBack...)
		return err
	}
	first = b.change(ctx, "", commit)
	drafts, err := b.drafts()
	for _, d := range drafts {
		exists, existsErr := b.hasBranch(ctx, d.Branch)
		cause, useErr := b.repo.InUse(ctx, d.Branch)
		if first = cmp.Or(first, existsErr, useErr); exists && cause == "" {
			first = cmp.Or(first, b.change(ctx, d.Branch, commit))
		}
	}
	return held, cmp.Or(first, err)
}

// commitOne commits a note that was just written, or says why that cannot be.
func (v *view) commitOne(n note, author, subject string) error {
	path := notes.Prefix + n.file
	committed, err := v.commit([]string{n.file}, author, subject)
	if len(committed.HeldBack) > 0 {
		return fmt.Errorf("%s %s", path, committed.HeldBack[0].Reason)
	}
	if err != nil || committed.Changed > 0 || !n.exists() {
		return err
	}
	if entries, err := v.listing(v.tip); err != nil || entries[n.file].IsFile() {
		return err
	}
	if ignored, _ := v.repo.Ignored(v.ctx, []string{path}); len(ignored) > 0 {
		return fmt.Errorf("git is told to ignore %s", path)
	}
	return fmt.Errorf("%s is inside another repository", path)
}

// commit commits what is uncommitted in some notes, or with nil in all. By default the message names them.
func (v *view) commit(only []string, author, message string) (Committed, error) {
	c := &commit{view: v, only: only, author: author, message: message}
	var err error
	if v.checkedOut {
		err = c.fromDisk()
	} else {
		err = c.fromDraft()
	}
	if err != nil {
		return Committed{}, err
	}
	slices.SortFunc(c.held, func(a, b HeldBack) int { return strings.Compare(a.File, b.File) })
	v.holdBack(c.held, only)
	v.stopAwaiting(v.branch, only)
	if c.changed > 0 {
		v.commits++
	}
	return Committed{v.branch, short(v.tip), c.changed, c.held[:min(len(c.held), maxListed)]}, nil
}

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
	states, err := c.editsToCommit()
	if err != nil || len(states) == 0 {
		return err
	}
	if err := c.checkOnBranch(); err != nil {
		return err
	}
	paths := slices.Sorted(maps.Keys(states))
	named := paths
	// Git stages one file that it knows as part of the commit. Others are staged first, to find those that it refuses.
	if len(c.only) != 1 || states[paths[0]] != " M" {
		if paths, named, err = c.stage(paths); err != nil || len(paths) == 0 {
			return err
		}
	}
	made, err := c.repo.CommitFiles(c.ctx, named, c.describe(paths))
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
	var states map[string]string
	var asking errgroup.Group // both runs of git read the whole index, so they go side by side
	asking.Go(c.checkResolved)
	asking.Go(func() (err error) {
		states, err = c.repo.Status(c.ctx, scope)
		return err
	})
	unwritten, err := c.unwritten()
	if err := cmp.Or(asking.Wait(), err); err != nil {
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

// stage returns those of the paths that now differ from the last commit. The commit must name them
// if the owner has staged other files; otherwise it need not, which is far quicker for thousands.
func (c *commit) stage(paths []string) (changed, named []string, err error) {
	refused, err := gitrepo.Refusals(paths, func(paths []string) error { return c.repo.Stage(c.ctx, paths) })
	if err != nil {
		return nil, nil, err
	}
	for path, cause := range refused {
		c.hold(path, refusedByGit(cause))
	}
	staged, err := c.repo.Staged(c.ctx)
	ours := setOf(paths)
	changed = slices.DeleteFunc(slices.Clone(staged), func(path string) bool { return !ours[path] || refused[path] != nil })
	if len(changed) < len(staged) {
		named = changed
	}
	return changed, named, err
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
	refused, err := gitrepo.Refusals([]string{change.Path}, func(paths []string) (err error) {
		if change.Old.ID == "" {
			if ignored, err := c.repo.Ignored(c.ctx, paths); err != nil || len(ignored) > 0 {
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

// describe returns the message of the commit, which names the notes and the agents that wrote them.
func (c *commit) describe(paths []string) string {
	var names []string
	authors := []string{c.author}
	for _, path := range paths {
		file, _ := noteAt(path)
		names, authors = append(names, notes.Name(file)), append(authors, c.awaiting[readKey{c.branch, file}].author)
	}
	return commitMessage(c.message, names, authors)
}

func commitMessage(message string, names, authors []string) string {
	const inSubject = 3
	some := func(most int) string {
		if len(names) <= most {
			return strings.Join(names, ", ")
		}
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	text := subjectPrefix + cmp.Or(message, "Update "+some(inSubject)) + "\n"
	if len(names) > 0 {
		text += "\nNotes: " + some(maxListed)
	}
	slices.Sort(authors)
	for _, author := range slices.Compact(authors) {
		if author != "" {
			text += "\n" + gitrepo.AgentTrailer + ": " + author
		}
	}
	return text
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
