package brain

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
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
	Scope       string `json:"scope,omitzero"`
	Branch      string `json:"branch"`
	Revision    string `json:"revision,omitzero"` // holds the note as it is now
	Replaced    string `json:"replaced,omitzero"` // holds the note as it was
	Merged      bool   `json:"merged,omitzero"`   // others' changes are in the note too
	Committed   bool   `json:"committed,omitzero"`
	CommitError string `json:"commitError,omitzero"`
	HeldBack    string `json:"heldBack,omitzero"` // why the note stays out of every commit
	Repeats     string `json:"repeats,omitzero"`  // names a note that says nearly the same as this new one
}

// An edit is the plan of a write.
type edit struct {
	old, new note
	// nextBase is the text from which the agent's next write will be derived, if that changes. After a merge it is
	// what the agent sent, so that its next write keeps the others' lines as well.
	nextBase *note
	merged   bool
	// appends and restores are set if the agent has not sent the whole text.
	appends, restores bool
	// followsRead means that the agent derived the text from the version base.
	followsRead bool
	base        history.ID
}

// A writeConflict is a write that cannot be merged with the note as it is now.
type writeConflict struct {
	view    *view
	current note
	// uncertain means that the write is fine if its client has read the current text, which the hub cannot know.
	uncertain bool
	// unread means that a team's replica knows of no read of the note by the agent.
	unread bool
}

func (c *writeConflict) Error() string { return c.current.file + " changed" }

// Set replaces a note. If the note changed since the caller read it, the two are merged.
func (b *Brain) Set(ctx context.Context, caller Caller, target Target, content string) (Written, error) {
	return b.write(ctx, caller, target, "Update", func(v *view, a *agent) (edit, error) {
		old, err := v.findPlace(a, target.Name)
		if err != nil {
			return edit{}, err
		}
		// As in Vant, a bare name means a Markdown note, which then hides one of another kind.
		if name := strings.TrimPrefix(target.Name, notes.Prefix); !strings.HasSuffix("/"+notes.Fold(old.file), "/"+notes.Fold(name)) && path.Ext(old.file) != ".md" {
			if _, looked := a.base(v.branch, old.file); looked {
				return v.replaceHidden(a, old, content)
			}
			old = note{file: notes.Name(old.file) + ".md"}
		}
		return v.merge(a, old, newNote(old.file, []byte(content)))
	})
}

// findPlace is find for a write. A new note goes into the folder that exists, however its accents are encoded.
func (v *view) findPlace(a *agent, name string) (note, error) {
	// If the agent has read a project's note that was deleted since, its write must not replace a shared one.
	if files, _ := v.scope.Candidates(name); len(v.scope.Folders()) > 1 && slices.ContainsFunc(files, func(file string) bool {
		return strings.HasPrefix(file, v.scope.Project) && a.read[readKey{v.branch, file}] != ""
	}) {
		v.scope.NoShared = true
	}
	n, err := v.find(name, v.note)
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
		plan.old, plan.new.file, plan.nextBase.file = note{file: file}, file, file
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
	switch {
	case looked:
	case v.options.Team == nil:
		return edit{old: current, new: sent}, nil
	case current.exists() && current.id != sent.id:
		// The text may derive from an older one, which the agent read on another replica or in a session that is lost.
		return edit{}, &writeConflict{view: v, current: current, unread: true}
	default:
		baseID = current.id
	}
	plan, err := v.mergeFrom(baseID, current, sent)
	if err == nil && a.anonymous != nil {
		err = a.anonymous.check(v, plan)
	}
	return plan, err
}

// mergeFrom plans a write whose text was derived from the version baseID.
func (v *view) mergeFrom(baseID history.ID, current, sent note) (edit, error) {
	plan := edit{old: current, new: sent, nextBase: &sent, followsRead: true, base: baseID}
	if baseID == current.id || sent.id == current.id {
		return plan, nil
	}
	base, err := v.textOf(baseID)
	if errors.Is(err, errTextGone) || !current.exists() || !sent.exists() {
		return edit{}, &writeConflict{view: v, current: current}
	}
	if err != nil {
		return edit{}, err
	}
	merged, clashed := textmerge.Merge(notes.Text(base), textmerge.Side{Text: current.text()}, textmerge.Side{Text: sent.text()})
	if clashed {
		return edit{}, &writeConflict{view: v, current: current}
	}
	plan.new = newNote(current.file, []byte(merged))
	plan.merged = plan.new.id != sent.id
	return plan, nil
}

// Append adds text to a note, starting on a new line.
func (b *Brain) Append(ctx context.Context, caller Caller, target Target, content string) (Written, error) {
	return b.write(ctx, caller, target, "Update", func(v *view, a *agent) (edit, error) {
		old, err := v.findPlace(a, target.Name)
		if err != nil {
			return edit{}, err
		}
		plan := edit{old: old, new: appended(old, content), appends: true}
		// The agent now knows what it read plus its own addition, but not what others wrote in between.
		if baseID, looked := a.base(v.branch, old.file); looked && baseID == old.id {
			plan.nextBase = &plan.new
		} else if base, err := v.textOf(baseID); looked && err == nil {
			known := appended(note{file: old.file, content: base}, content)
			plan.nextBase = &known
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
func (b *Brain) Delete(ctx context.Context, caller Caller, target Target) (Written, error) {
	return b.write(ctx, caller, target, "Delete", func(v *view, a *agent) (edit, error) {
		old, err := v.findPlace(a, target.Name)
		if err != nil {
			return edit{}, err
		}
		if !old.exists() {
			return edit{}, failure.New(failure.InvalidArguments, "there is no note %q on %s", target.Name, v.branch).WithNext("Find it with vant_search.")
		}
		return v.merge(a, old, note{file: old.file})
	})
}

func (b *Brain) write(ctx context.Context, caller Caller, target Target, verb string, unsigned func(*view, *agent) (edit, error)) (written Written, err error) {
	if _, err := caller.Scope.Candidates(target.Name); err != nil {
		return Written{}, err
	}
	plan := func(v *view, a *agent) (edit, error) {
		planned, err := unsigned(v, a)
		if c, ok := errors.AsType[*writeConflict](err); ok && notes.ScriptName(c.current.file) != "" { // A conflict invites a second try, which may be in vain.
			err = cmp.Or(v.checkMayChangeScript(caller, c.current.file, c.current), err)
		}
		if err != nil {
			return edit{}, err
		}
		return v.signScript(caller, planned)
	}
	if b.options.Team != nil {
		return b.writeThrough(&queuedWrite{ctx: ctx, caller: caller, verb: verb, plan: plan}, target)
	}
	err = b.asWriter(ctx, caller, func(a *agent) (err error) {
		branch := a.branch
		if target.Branch != "" {
			if branch, _, err = b.ensureBranch(ctx, a, target.Branch, b.trunk(ctx)); err != nil {
				return err
			}
		}
		var planned edit
		err = b.changeBranch(ctx, branch, func(v *view) (err error) {
			v.scope = caller.Scope
			if err = b.checkLease(caller); err == nil {
				planned, err = plan(v, a)
			}
			if err == nil {
				written, err = v.applyEdit(a, planned, verb, target.Commit)
			}
			if err == nil {
				written.Repeats = v.afterWrite(caller, planned)
			}
			return err
		})
		if c, ok := errors.AsType[*writeConflict](err); ok {
			return c.refusal(a)
		}
		if err == nil {
			a.noteWrite(written.Branch, planned)
		}
		return err
	})
	return written, err
}

// noteWrite records what the agent knows of a note once its write is done.
func (a *agent) noteWrite(branch string, done edit) {
	if done.followsRead {
		a.anonymous.follow(readKey{branch, done.nextBase.file}, done.base)
	}
	if done.nextBase != nil {
		a.setRead(branch, done.nextBase.file, done.nextBase.id)
	}
}

// refusal returns the error for the agent. It holds the note's current text, so that counts as read.
func (c *writeConflict) refusal(a *agent) error {
	c.view.markRead(a, c.current)
	name := c.view.scope.Name(c.current.file)
	evidence := map[string]any{"file": name, "branch": c.view.branch, "current": c.current.text()}
	if scope := c.view.scope.Of(c.current.file); scope != "" {
		evidence["scope"] = scope
	}
	if c.unread {
		return failure.New(failure.Conflict, "Conflict: %s may hold others' changes that you have not seen, and nothing was written", name).
			WithEvidence(evidence).WithNext("Make your change again on the text in evidence.current, or repeat the call if it is what you mean.")
	}
	if c.uncertain {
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
