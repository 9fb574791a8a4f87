package brain

import (
	"fmt"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// applyEdit does a planned write. The old text is in history before the new takes its place.
func (v *view) applyEdit(a *agent, plan edit, verb string, commit bool) (written Written, err error) {
	file, subject := plan.new.file, verb+" "+notes.Name(plan.new.file)
	written = Written{File: notes.Prefix + file, Scope: v.scope.Of(file), Branch: v.branch, Merged: plan.merged}
	if err := v.checkEdit(plan); err != nil {
		return written, err
	}
	changed := plan.old.id != plan.new.id
	record := func() error {
		return v.updateHistory(v.ctx, func(tx *history.Tx) error {
			if plan.nextBase != nil && plan.nextBase.id != plan.new.id {
				tx.AddText(file, plan.nextBase.id, plan.nextBase.content)
			}
			if written.Revision = short(v.ensureRevision(tx, plan.old)); changed {
				r := history.Record{Branch: v.branch, Base: v.tip, File: file, Text: plan.new.id, Subject: subject, Author: a.author, Agent: a.digest, ToCommit: commit}
				written.Replaced, written.Revision = written.Revision, short(tx.Add(r, plan.new.content))
			}
			return nil
		})
	}
	save := func() error {
		if changed && v.checkedOut {
			return v.replaceFile(notes.Prefix+file, plan.old.info, plan.new, record)
		}
		if err := record(); err != nil || !changed {
			return err
		}
		return v.setDrafted(plan.old, plan.new)
	}
	// Git looks at its index and its rules while the write waits for the disk.
	secret, plainCommit := v.secretReason(plan.new), false
	err = inParallel(save, func() error {
		plainCommit = commit && v.checkedOut && secret == "" && v.canCommitPlainly(notes.Prefix+file)
		return nil
	})
	if err != nil {
		return written, err
	}
	v.cache.markStored(plan.new)

	// The note is written, so from here on nothing makes the call fail.
	if secret != "" {
		written.HeldBack = fmt.Sprintf("The note %s, so it stays on this machine and out of commits. Write it without that to share it.", secret)
		v.holdBack([]HeldBack{{written.File, v.branch, secret}}, only(file))
	}
	if commit {
		if err := v.commitOne(plan, a.author, subject, plainCommit); err != nil {
			written.CommitError = v.scope.Redact(err.Error())
		} else {
			written.Committed, written.Revision = true, short(v.tip)
		}
	}
	if !written.Committed {
		v.markUncommitted(readKey{v.branch, file}, agentWrite{a.digest, a.author, plan.new.id, time.Now()})
	}
	return written, nil
}

func (v *view) checkEdit(plan edit) error {
	if len(plan.new.content) > notes.MaxBytes {
		return notes.TooLarge(plan.new.file, len(plan.new.content))
	}
	return v.checkPlace(plan.old)
}

// ensureRevision returns a revision that holds a note as it is now, and records one if there is none.
func (v *view) ensureRevision(tx *history.Tx, n note) string {
	if !n.exists() {
		return ""
	}
	if latest := tx.Latest(v.branch, n.file); latest.Text == n.id {
		return latest.Revision
	}
	subject := "Keep " + notes.Name(n.file) + " as it was found"
	return tx.Add(history.Record{Branch: v.branch, Base: v.tip, File: n.file, Text: n.id, Subject: subject, InGit: v.wasCommitted(n)}, n.content)
}

// replaceWithBackup replaces a file of the working tree. If it is a note, its text goes into history first.
func (v *view) replaceWithBackup(path string, current, next note) error {
	if current.id == next.id {
		return nil
	}
	return v.replaceFile(path, current.info, next, func() error {
		var isNote bool
		if current.file, isNote = noteAt(path); !isNote {
			return nil
		}
		return v.updateHistory(v.ctx, func(tx *history.Tx) error { v.ensureRevision(tx, current); return nil })
	})
}
