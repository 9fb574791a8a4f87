package brain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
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

// Commit commits every uncommitted change to the caller's notes on its branch, hand edits
// included. With a branch name, the caller switches to that first.
func (b *Brain) Commit(ctx context.Context, caller Caller, branchName, message string) (committed Committed, err error) {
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
		return b.changeBranch(ctx, a.branch, func(v *view) error {
			committed, err = v.commit(caller.Scope.Reaches, a.author, message)
			committed.HeldBack = heldBackIn(caller.Scope, committed.HeldBack)
			return err
		})
	})
	return committed, err
}

// commitEveryBranch commits the working tree and every draft. It goes on after a branch has failed, and then returns the first failure.
func (b *Brain) commitEveryBranch(ctx context.Context) (held []HeldBack, first error) {
	commit := func(v *view) error {
		committed, err := v.commit(notes.Everything.Reaches, "", "")
		held = append(held, committed.HeldBack...)
		return err
	}
	first = b.changeBranch(ctx, "", commit)
	drafts, err := b.drafts()
	for _, d := range drafts {
		exists, existsErr := b.hasBranch(ctx, d.Branch)
		cause, useErr := b.repo.InUse(ctx, d.Branch)
		if first = cmp.Or(first, existsErr, useErr); exists && cause == "" {
			first = cmp.Or(first, b.changeBranch(ctx, d.Branch, commit))
		}
	}
	return held, cmp.Or(first, err)
}

// canCommitPlainly reports whether no rule holds a note back, and a plain git commit would now hold nothing else.
func (v *view) canCommitPlainly(path string) bool {
	var staged []gitrepo.Change
	var private map[string]string
	err := inParallel(
		func() (err error) { staged, err = v.repo.Staged(v.ctx); return err },
		func() (err error) { private, err = v.privateByRules(v.ctx, []string{path}); return err },
	)
	return cmp.Or(err, v.checkNoGitCommand(), v.checkOnBranch()) == nil && len(staged)+len(private) == 0
}

// commitOne commits a note that was just written, or says why that cannot be. With plain, it first tries
// what a person would type. If git declines that, the general way finds out why.
func (v *view) commitOne(plan edit, author, subject string, plain bool) error {
	n, path := plan.new, notes.Prefix+plan.new.file
	c := &commit{view: v, covers: only(n.file), author: author, message: subject}
	if plain && v.repo.CommitFile(v.ctx, path, !plan.old.exists(), c.describe([]gitrepo.Change{{Path: path}})) == nil {
		c.changed = 1
		v.tip, v.tipErr = v.repo.Tip(v.ctx, v.branch)
		c.finish()
		return nil
	}
	committed, err := v.commit(c.covers, author, subject)
	if len(committed.HeldBack) > 0 {
		return fmt.Errorf("%s %s", path, committed.HeldBack[0].Reason)
	}
	if err != nil || committed.Changed > 0 || !n.exists() {
		return err
	}
	if entries, err := v.listing(v.tip); err != nil || entries[n.file].IsFile() {
		return err
	}
	if v.isIgnored(n.file) {
		return fmt.Errorf("git is told to ignore %s", path)
	}
	return fmt.Errorf("%s is inside another repository", path)
}

// A selection reports whether it holds a note's file.
type selection func(file string) bool

func only(files ...string) selection {
	set := setOf(files)
	return func(file string) bool { return set[file] }
}

// commit commits the changes to some notes. By default the message names them.
func (v *view) commit(covers selection, author, message string) (Committed, error) {
	c := &commit{view: v, covers: covers, author: author, message: message}
	run := c.fromDraft
	if v.checkedOut {
		run = c.fromDisk
	}
	if err := run(); err != nil {
		return Committed{}, err
	}
	return c.finish(), nil
}

// finish records which notes no longer await a commit, and which stay out of it.
func (c *commit) finish() Committed {
	slices.SortFunc(c.held, func(a, b HeldBack) int { return strings.Compare(a.File, b.File) })
	c.holdBack(c.held, c.covers)
	c.markCommitted(c.branch, c.covers)
	if c.changed > 0 {
		c.commits++
	}
	return Committed{c.branch, short(c.tip), c.changed, c.held}
}

// describe returns the message of the commit, which names the notes and the agents that wrote them.
func (c *commit) describe(changes []gitrepo.Change) string {
	var names []string
	authors := []string{c.author}
	for _, change := range changes {
		file, _ := noteAt(change.Path)
		names, authors = append(names, notes.Name(file)), append(authors, c.uncommitted[readKey{c.branch, file}].author)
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
