package brain

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/textmerge"
)

// A Target says which note a write changes, and whether to commit it.
type Target struct {
	Name   string
	Branch string // empty for the caller's own; made if it does not exist
	Commit bool
}

// Written says what a write did.
type Written struct {
	File        string `json:"file"`
	Branch      string `json:"branch"`
	Revision    string `json:"revision,omitzero"` // holds the note as it is now
	Replaced    string `json:"replaced,omitzero"` // holds the note as it was
	Merged      bool   `json:"merged,omitzero"`   // others' changes are in the note too
	Committed   bool   `json:"committed,omitzero"`
	CommitError string `json:"commitError,omitzero"`
}

// An edit is the plan of a write.
type edit struct {
	old, new note
	// known is the text that the agent has in mind afterwards, if that changes. After a merge it is
	// what the agent sent, so that its next write keeps the others' lines as well.
	known  *note
	merged bool
	// followsRead means that the agent derived the text from the version base.
	followsRead bool
	base        gitrepo.ID
}

// A clash is a write that cannot be merged with the note as it is now.
type clash struct {
	view    *view
	current note
	// doubtful means that the write is fine if its client has read the current text, which the hub cannot know.
	doubtful bool
}

func (c *clash) Error() string { return c.current.file + " changed" }

// Set replaces a note. If the note changed since the caller read it, the two are merged.
func (b *Brain) Set(ctx context.Context, caller *catalog.Caller, target Target, content string) (Written, error) {
	return b.write(ctx, caller, target, "Update", func(v *view, a *agent) (edit, error) {
		old, err := v.findPlace(target.Name)
		if err != nil {
			return edit{}, err
		}
		// As in Vant, a bare name means a Markdown note, which then hides one of another kind.
		if name := strings.TrimPrefix(target.Name, notes.Prefix); notes.Fold(old.file) != notes.Fold(name) && path.Ext(old.file) != ".md" {
			if _, looked := a.base(v.branch, old.file); looked {
				return v.replaceHidden(a, old, content)
			}
			old = note{file: notes.Name(old.file) + ".md"}
		}
		return v.merge(a, old, newNote(old.file, []byte(content)))
	})
}

// findPlace is find for a write. A new note goes into the folder that exists, however its accents are encoded.
func (v *view) findPlace(name string) (note, error) {
	n, err := find(name, v.note)
	if spellings := notes.Spellings(n.file); err == nil && !n.exists() && len(spellings) > 1 {
		for _, file := range spellings {
			if v.checkPlace(note{file: file}) == nil {
				return note{file: file}, nil
			}
		}
	}
	return n, err
}

// replaceHidden plans the Markdown note that takes over from one of another kind that the agent read.
func (v *view) replaceHidden(a *agent, hidden note, content string) (edit, error) {
	plan, err := v.merge(a, hidden, newNote(hidden.file, []byte(content)))
	file := notes.Name(hidden.file) + ".md"
	if err == nil {
		plan.old, plan.new.file, plan.known.file = note{file: file}, file, file
	}
	return plan, err
}

func (v *view) merge(a *agent, current, sent note) (edit, error) {
	// An agent is shown this character for each byte that is not UTF-8, and must not write it back.
	if strings.Contains(sent.text(), string(utf8.RuneError)) && !utf8.ValidString(current.text()) {
		return edit{}, failure.New(failure.InvalidArguments, "%s is not saved as UTF-8, and this write would replace its unreadable letters with %c", current.file, utf8.RuneError).
			WithNext("Put the right letters in their place, use append, or ask the owner to save the file as UTF-8.")
	}
	baseID, looked := a.base(v.branch, current.file)
	if !looked {
		return edit{old: current, new: sent}, nil
	}
	plan, err := v.mergeFrom(baseID, current, sent)
	if err == nil && a.shared != nil {
		err = a.shared.check(v, plan)
	}
	return plan, err
}

// mergeFrom plans a write whose text was derived from the version baseID.
func (v *view) mergeFrom(baseID gitrepo.ID, current, sent note) (edit, error) {
	plan := edit{old: current, new: sent, known: &sent, followsRead: true, base: baseID}
	if baseID == current.id || sent.id == current.id {
		return plan, nil
	}
	base, err := v.repo.Blob(baseID)
	if errors.Is(err, gitrepo.ErrMissing) || !current.exists() || !sent.exists() {
		return edit{}, &clash{view: v, current: current}
	}
	if err != nil {
		return edit{}, err
	}
	merged, clashed := textmerge.Merge(notes.Text(base), textmerge.Side{Text: current.text()}, textmerge.Side{Text: sent.text()})
	if clashed {
		return edit{}, &clash{view: v, current: current}
	}
	plan.new = newNote(current.file, []byte(merged))
	plan.merged = plan.new.id != sent.id
	return plan, nil
}

// Append adds text to a note, starting on a new line.
func (b *Brain) Append(ctx context.Context, caller *catalog.Caller, target Target, content string) (Written, error) {
	return b.write(ctx, caller, target, "Update", func(v *view, a *agent) (edit, error) {
		old, err := v.findPlace(target.Name)
		if err != nil {
			return edit{}, err
		}
		plan := edit{old: old, new: appended(old, content)}
		// The agent now has in mind what it read and its addition, without what others wrote in between.
		if baseID, looked := a.base(v.branch, old.file); looked && baseID == old.id {
			plan.known = &plan.new
		} else if base, err := v.repo.Blob(baseID); looked && err == nil {
			known := appended(note{file: old.file, content: base}, content)
			plan.known = &known
		}
		return plan, nil
	})
}

func appended(n note, content string) note {
	text := n.text()
	if text != "" && !strings.HasSuffix(text, "\n") && !strings.HasPrefix(strings.TrimPrefix(content, "\r"), "\n") {
		text += "\n"
	}
	return newNote(n.file, []byte(text+content))
}

// Delete removes a note, unless it changed since the caller read it.
func (b *Brain) Delete(ctx context.Context, caller *catalog.Caller, target Target) (Written, error) {
	return b.write(ctx, caller, target, "Delete", func(v *view, a *agent) (edit, error) {
		old, err := find(target.Name, v.note)
		if err != nil {
			return edit{}, err
		}
		if !old.exists() {
			return edit{}, failure.New(failure.InvalidArguments, "there is no note %q on %s", target.Name, v.branch).WithNext("Find it with vant_search.")
		}
		return v.merge(a, old, note{file: old.file})
	})
}

func (b *Brain) write(ctx context.Context, caller *catalog.Caller, target Target, verb string, plan func(*view, *agent) (edit, error)) (written Written, err error) {
	if _, err := candidates(target.Name); err != nil {
		return Written{}, err
	}
	err = b.asWriter(ctx, caller, func(a *agent) (err error) {
		branch := a.branch
		if target.Branch != "" {
			if branch, _, err = b.ensureBranch(ctx, a, target.Branch, b.trunk()); err != nil {
				return err
			}
		}
		var planned edit
		attempt := func(commit bool) error {
			return b.change(ctx, branch, func(v *view) (err error) {
				if err = b.checkLease(caller); err == nil {
					planned, err = plan(v, a)
				}
				if err == nil {
					written, err = v.store(ctx, a, planned, verb, commit)
				}
				return err
			})
		}
		err = attempt(target.Commit)
		if _, barred := errors.AsType[*commitBarred](err); target.Commit && (barred || errors.Is(err, gitrepo.ErrBusy)) {
			cause := err
			err = attempt(false)
			written.CommitError = cause.Error()
		}
		if c, ok := errors.AsType[*clash](err); ok {
			return c.refusal(ctx, a)
		}
		if err == nil && planned.followsRead {
			a.shared.follow(readKey{written.Branch, planned.known.file}, planned.base)
		}
		if err == nil && planned.known != nil {
			a.setRead(written.Branch, planned.known.file, planned.known.id)
		}
		return err
	})
	return written, err
}

// refusal shows the agent the note, which counts as reading it.
func (c *clash) refusal(ctx context.Context, a *agent) error {
	c.view.markRead(ctx, a, c.current)
	name := notes.Name(c.current.file)
	evidence := map[string]any{"file": name, "branch": c.view.branch, "current": c.current.text()}
	if c.doubtful {
		return failure.New(failure.Conflict, "Conflict: this would undo a recent change to %s that you may not have seen, and nothing was written", name).
			WithEvidence(evidence).WithNext("Make your change again on the text in evidence.current, or repeat the call if it is what you mean. A client that sends its own X-Agent-Id has its writes merged instead.")
	}
	if !c.current.exists() {
		return failure.New(failure.Conflict, "Conflict: %s was deleted after you read it, and nothing was written", name).
			WithEvidence(evidence).WithNext("Write it again if it should exist.")
	}
	return failure.New(failure.Conflict, "Conflict: %s changed after you read it, in lines that your change touches too, and nothing was written", name).
		WithEvidence(evidence).WithNext("Make your change again on the text in evidence.current.")
}

// store carries out a write. The old text is in history before the new takes its place.
func (v *view) store(ctx context.Context, a *agent, plan edit, verb string, commit bool) (written Written, err error) {
	file := plan.new.file
	written = Written{File: notes.Prefix + file, Branch: v.branch, Merged: plan.merged, Committed: commit}
	if len(plan.new.content) > notes.MaxBytes {
		return written, notes.TooLarge(file, len(plan.new.content))
	}
	if err := v.checkPlace(plan.old); err != nil {
		return written, err
	}
	if plan.known != nil && plan.known.id != plan.new.id {
		v.tx.AddBlob(plan.known.content)
	}
	var revision, replaced gitrepo.ID
	if plan.old.exists() {
		if revision, err = v.keep(plan.old); err != nil {
			return written, err
		}
	}
	changed := plan.old.id != plan.new.id
	if changed {
		replaced = revision
		if !commit {
			if revision, err = v.record(a.author, verb+" "+notes.Name(file), plan.new); err != nil {
				return written, err
			}
		}
	}
	change, err := v.changeTo(plan.new)
	if err != nil {
		return written, err
	}
	if changed && v.checkedOut {
		v.writeFile(plan.old, plan.new)
	}
	noDraft := v.draft.ID.IsZero()
	if commit {
		if err := v.commitOne(ctx, a, change, verb+" "+notes.Name(file)); err != nil {
			return written, err
		}
		revision = v.tip.ID
	}
	written.Revision, written.Replaced = short(revision), short(replaced)
	if v.checkedOut || commit && noDraft {
		return written, nil
	}
	tree, err := v.tx.Edit(v.tree(), []gitrepo.Change{change})
	if err != nil {
		return written, err
	}
	return written, v.setDraft(tree)
}

// changeTo stores a note's content, and returns how the note differs from the last commit.
func (v *view) changeTo(n note) (change gitrepo.Change, err error) {
	change.Path = notes.Prefix + n.file
	change.Old, err = v.entryIn(v.tip.Tree, n.file)
	if n.exists() {
		change.New = gitrepo.Entry{Mode: max(change.Old.Mode, gitrepo.File), ID: v.tx.AddBlob(n.content)}
	}
	return change, err
}

func (v *view) writeFile(old, new note) {
	v.touched = append(v.touched, old.file)
	if new.exists() {
		v.tx.WriteFile(v.notes.Locate(old.file), new.content, old.info)
	} else {
		v.tx.RemoveFile(v.notes.Locate(old.file), old.info)
	}
}

// checkPlace refuses a new note that not every clone could hold beside the others.
func (v *view) checkPlace(n note) error {
	if v.checkedOut {
		// Where the file system ignores case, a note is also found under a wrong spelling.
		if err := v.notes.CheckSpelling(n.file); err != nil || n.exists() {
			return err
		}
		return v.notes.CheckRoom(n.file)
	}
	if n.exists() {
		return nil
	}
	folder, err := v.repo.Lookup(v.tree(), notes.Prefix)
	parts := strings.Split(n.file, "/")
	for i := 0; err == nil && i < len(parts); i++ {
		var exact gitrepo.Entry
		similar, folded := "", notes.Fold(parts[i])
		err = v.repo.List(folder.ID, func(name []byte, entry gitrepo.Entry) {
			if string(name) == parts[i] {
				exact = entry
			} else if notes.Fold(string(name)) == folded {
				similar = string(name)
			}
		})
		if exact.Mode == 0 && similar != "" {
			return notes.CaseClash(path.Join(parts[:i+1]...), path.Join(append(slices.Clone(parts[:i]), similar)...))
		}
		if exact.Mode != 0 && (exact.Mode != gitrepo.Folder || i == len(parts)-1) {
			return notes.NoRoom(n.file)
		}
		folder = exact
	}
	return err
}

// short returns as many digits of a revision as stay unique in a very large repository.
func short(id gitrepo.ID) string {
	if id.IsZero() {
		return ""
	}
	return id.String()[:12]
}
