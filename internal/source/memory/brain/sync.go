package brain

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

const (
	trackingRefs = "refs/remotes/"
	pushAttempts = 5 // another machine may push between our fetch and our push
)

// A remote is where a sync goes.
type remote struct {
	address string // a URL, or the name that git knows it by
	name    string // its branches are mirrored under refs/remotes/NAME
	own     bool   // it is the one that the owner set, which holds the lease
}

func (b *Brain) ownRemote() remote { return remote{b.options.Remote, "vantage", true} }

func (r remote) trackingRefs() string { return trackingRefs + r.name + "/" }

// Synced says what a sync did.
type Synced struct {
	Pulled []string `json:"pulled"` // branches
	Pushed []string `json:"pushed"`
	Outcome
	HeldBack []HeldBack `json:"heldBack,omitempty"`
}

// Origin returns the address of git's remote "origin" if that is where Sync goes, which it does
// when no remote is set.
func (b *Brain) Origin(ctx context.Context) (string, error) {
	if b.options.Remote != "" {
		return "", nil
	}
	address, err := b.repo.Git(ctx, "remote", "get-url", "--push", "origin")
	return gitrepo.Redact(strings.TrimSpace(address)), err
}

// Sync fetches and merges. With push it also commits what is uncommitted, and then pushes;
// to origin, only if that was allowed.
func (b *Brain) Sync(ctx context.Context, caller Caller, push, originAllowed bool) (Synced, error) {
	to := b.ownRemote()
	if to.address == "" {
		origin, err := b.Origin(ctx)
		if errors.Is(err, gitrepo.ErrNoGit) {
			return Synced{}, failure.New(failure.SourceUnavailable, "%v", err)
		}
		if origin == "" || push && !originAllowed {
			return Synced{}, failure.New(failure.ToolFailed, "this brain has no remote to sync with; its notes are safe on this machine").
				WithNext("The owner can set one with: vantage-mcp memory connect URL")
		}
		to = remote{address: "origin", name: "origin"}
	}
	if push {
		b.refreshLease(ctx)
		if err := b.mutex.do(ctx, func() error { return b.checkLease(caller) }); err != nil {
			return Synced{}, err
		}
	}
	synced, err := b.sync(ctx, to, push)
	synced.Outcome, synced.HeldBack = synced.in(caller.Scope), heldBackIn(caller.Scope, synced.HeldBack)
	return synced, err
}

func (b *Brain) sync(ctx context.Context, with remote, push bool) (synced Synced, err error) {
	err = b.syncer.syncing.do(ctx, func() (err error) {
		writes := b.syncer.state().writes
		for range pushAttempts {
			if err = b.syncOnce(ctx, with, push, &synced); !errors.Is(err, errPushRejected) {
				break
			}
		}
		// Marks may also have come from another machine, or from an earlier sync that no agent saw.
		marked, _ := b.repo.WithConflictMarks(ctx, notes.Prefix) // A failure here is no failure of the sync.
		synced.add(Outcome{Conflicts: slices.DeleteFunc(marked, isNoNote)})
		b.syncer.set(func(state *SyncState) {
			if state.Error, state.Skipped = "", synced.Skipped; err != nil {
				state.Error = err.Error()
				return
			}
			state.Last = time.Now().UTC().Truncate(time.Second)
			// A clash in any other file is listed until a sync brings changes again.
			earlier := slices.DeleteFunc(slices.Clone(state.Conflicts), func(path string) bool { return synced.Changed > 0 || !isNoNote(path) })
			state.Conflicts = append(earlier, synced.Conflicts...)
			if push && state.writes == writes {
				state.Unpushed = false
				os.Remove(b.repo.StatePath(unpushedMarker))
			}
		})
		return err
	})
	return synced, err
}

// syncOnce fetches, merges, commits and pushes. It goes on after a branch has failed, and then returns the first failure.
func (b *Brain) syncOnce(ctx context.Context, with remote, push bool, synced *Synced) error {
	r := &syncRound{Brain: b, ctx: ctx, remote: with, synced: synced}
	fetchErr := b.syncer.fetching.do(ctx, r.fetch)
	if fetchErr == nil {
		fetchErr = b.adoptDefaultBranch(ctx, with, r.fetched)
	}
	err := b.mutex.do(ctx, func() error {
		var headErr, commitErr, othersErr error
		// The files come first, so that the commit follows the ignore rules and filters that others have added.
		if fetchErr == nil {
			headErr = r.mergeBranches(true)
		}
		if push && headErr == nil { // This commits even if the fetch failed.
			synced.HeldBack, commitErr = b.commitEveryBranch(ctx)
		}
		if fetchErr == nil && headErr == nil {
			othersErr = r.mergeBranches(false)
		}
		return cmp.Or(headErr, commitErr, othersErr)
	})
	if push && len(r.updates) > 0 {
		err = cmp.Or(r.push(), err)
	}
	return cmp.Or(fetchErr, err)
}

// adoptDefaultBranch renames main when it meets an unrelated remote whose notes are on a branch of
// another name, such as master. Otherwise the two would never be merged.
func (b *Brain) adoptDefaultBranch(ctx context.Context, from remote, fetched map[string]string) error {
	head, err := b.repo.Head(ctx)
	if err != nil || head != mainBranch || len(fetched) == 0 || fetched[head] != "" {
		return err
	}
	name, err := b.repo.DefaultBranch(ctx, from.address)
	if err != nil || fetched[name] == "" || strings.HasPrefix(name, agentBranches) {
		return syncFailure(err)
	}
	return b.mutex.do(ctx, func() error {
		return b.changeBranch(ctx, mainBranch, func(v *view) error {
			bases, baseErr := b.repo.MergeBases(ctx, v.tip, fetched[name])
			taken, err := b.hasBranch(ctx, name)
			if err := errors.Join(err, baseErr); err != nil || taken || len(bases) > 0 || !v.checkedOut {
				return err
			}
			if _, err := b.repo.Git(ctx, "branch", "--move", "--", name); err != nil {
				return err
			}
			err = b.updateHistory(ctx, func(tx *history.Tx) error { tx.RenameBranch(mainBranch, name); return nil })
			return errors.Join(err, b.moveAgents(mainBranch, name))
		})
	})
}

// fetch mirrors the lease of the owner's remote, and the remote's branches if asked. The caller holds syncer.fetching.
func (b *Brain) fetch(ctx context.Context, from remote, branches bool) error {
	var refspecs []string
	if from.own {
		refspecs = append(refspecs, "+"+remoteLeases+"*:"+localLeases+"*")
	}
	if branches {
		refspecs = append(refspecs, "+"+gitrepo.Heads+"*:"+from.trackingRefs()+"*")
	}
	began := wallClock()
	err := syncFailure(b.repo.Fetch(ctx, from.address, refspecs...))
	if err == nil && from.own {
		err = b.mirrorLease(ctx)
	}
	b.syncer.set(func(state *SyncState) {
		if err == nil && from.own {
			state.leaseSeen, state.unreachable = began, time.Time{}
		}
		if branches {
			state.fetched = began
		}
	})
	return err
}

// syncFailure explains that git could not reach a remote, and that the notes here are not affected.
func syncFailure(err error) error {
	if err == nil {
		return nil
	}
	return failure.New(failure.SourceUnavailable, "cannot sync: %v", err).
		WithNext("Every note is safe on this machine. Check the remote's address and git's credentials, then sync again.")
}
