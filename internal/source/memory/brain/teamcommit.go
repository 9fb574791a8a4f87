package brain

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// teamCommits lead from base to tip, and no branch here holds them. There is one for each write that changed a note.
type teamCommits struct {
	*view
	base     string
	writes   []*queuedWrite
	outcomes []writeOutcome
	// agents are copies, which know of their own earlier writes in these commits. The real ones learn of them in settle.
	agents map[string]*agent
}

type writeOutcome struct {
	planned edit
	written Written
	err     error
}

// commitAside plans and commits each write on top of the remote's branch. It changes no file, branch or agent.
func (b *Brain) commitAside(ctx context.Context, fetched map[string]string, writes []*queuedWrite) (*teamCommits, error) {
	branch, err := b.repo.Head(ctx)
	if err != nil {
		return nil, err
	}
	c := &teamCommits{view: &view{Brain: b, ctx: ctx, branch: branch, tip: fetched[branch]}, base: fetched[branch], writes: writes, agents: map[string]*agent{}}
	for _, w := range writes {
		var outcome writeOutcome
		outcome.err = b.mutex.do(w.ctx, func() error {
			return b.withProcessLock(ctx, func() error { return c.add(w, &outcome) })
		})
		c.outcomes = append(c.outcomes, outcome)
	}
	return c, nil
}

func (c *teamCommits) add(w *queuedWrite, outcome *writeOutcome) error {
	a := c.agents[w.caller.Agent]
	if a == nil {
		own := c.agent(w.caller)
		a = &agent{author: own.author, read: maps.Clone(own.read), anonymous: own.anonymous}
		c.agents[w.caller.Agent] = a
	}
	if err := c.checkLease(w.caller); err != nil {
		return err
	}
	v := *c.view
	v.scope = w.caller.Scope
	plan, err := w.plan(&v, a)
	if err == nil {
		err = v.checkEdit(plan)
	}
	if err == nil && plan.nextBase != nil {
		err = v.storeTexts(*plan.nextBase)
	}
	if err != nil {
		return err
	}
	written := Written{File: notes.Prefix + plan.new.file, Scope: v.scope.Of(plan.new.file), Branch: v.branch, Merged: plan.merged, Committed: true}
	if plan.old.id != plan.new.id {
		if c.tip, err = v.commitAs(w, a.author, plan.new); err != nil {
			c.tip = v.tip
			return err
		}
		if plan.old.exists() {
			written.Replaced = short(v.tip)
		}
	}
	if written.Revision = short(c.tip); plan.nextBase != nil {
		a.setRead(v.branch, plan.nextBase.file, plan.nextBase.id)
	}
	outcome.planned, outcome.written = plan, written
	return nil
}

// commitAs returns a commit of one note on top of the view's tip, whose author is the writer's principal.
// A note that one person's hub would hold back is refused, because here there is no place to keep it.
func (v *view) commitAs(w *queuedWrite, client string, n note) (string, error) {
	entries, err := v.listing(v.tip)
	if err != nil {
		return "", err
	}
	c, change := &commit{view: v}, gitrepo.Change{Path: notes.Prefix + n.file, Old: entries[n.file]}
	if n.exists() {
		private, err := c.privateNotes([]string{change.Path})
		reason := cmp.Or(v.secretReason(n), private[change.Path])
		if err == nil && reason == "" {
			change.New.Mode = cmp.Or(change.Old.Mode, gitrepo.FileMode)
			change.New.ID, reason, err = c.addBlob(change, n.content)
		}
		if err != nil {
			return "", err
		} else if reason != "" {
			return "", failure.New(failure.InvalidArguments, "the note %s, so it cannot go into the team's memory, and nothing was written", reason)
		}
	}
	tree, err := v.repo.EditTree(v.ctx, v.tip, []gitrepo.Change{change})
	if err != nil {
		return "", err
	}
	// The principal comes first, since a client can give itself any name.
	principal, name := w.caller.Principal.Name, notes.Name(n.file)
	if client != "" {
		client = "(" + client + ")"
	}
	message := commitMessage(w.verb+" "+name, []string{name}, []string{strings.TrimSpace(principal + " " + client)})
	return v.repo.CommitTreeAs(v.ctx, principal, tree, message, v.tip)
}

// settle tells the agents what they now know, once the remote has the commits.
func (c *teamCommits) settle() []writeOutcome {
	for i, w := range c.writes {
		outcome := &c.outcomes[i]
		_ = c.withAgent(c.ctx, w.caller, func(a *agent) error { // it fails only if the brain is closing
			if conflict, ok := errors.AsType[*writeConflict](outcome.err); ok {
				outcome.err = conflict.refusal(a)
			} else if outcome.err == nil {
				a.noteWrite(c.branch, outcome.planned)
			}
			return nil
		})
	}
	return c.outcomes
}
