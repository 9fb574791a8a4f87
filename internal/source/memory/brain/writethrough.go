package brain

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

// On a team's hub a write goes to the remote first. It is planned on the remote's latest commit, committed aside
// (teamcommit.go) and pushed, and reaches this replica's files only afterwards, like anybody else's. So a write that
// fails leaves nothing behind that could be pushed later, and one that loses a race is planned again, not merged.

const (
	maxWritesPerPush = 32
	remoteTimeout    = 30 * time.Second // for one fetch or push
	// teamStaleAfter is the age from which a read on a team's hub first waits for a fetch.
	teamStaleAfter = 2 * time.Second
)

// A Team makes a brain one replica's clone of a team's memory.
type Team struct {
	// TakeTurn keeps the other replicas from pushing until release is called, so that a busy one cannot always
	// win the race. Nothing is lost if it fails to.
	TakeTurn func(context.Context) (release func())
}

// A queuedWrite waits for a push.
type queuedWrite struct {
	ctx    context.Context
	caller Caller
	verb   string
	plan   func(*view, *agent) (edit, error)
	answer chan writeOutcome
}

// writeThrough returns once the remote has the write.
func (b *Brain) writeThrough(w *queuedWrite, target Target) (Written, error) {
	switch {
	case b.options.Remote == "":
		return Written{}, failure.New(failure.SourceUnavailable, "this team's memory has no remote, so a note would be lost with its replica, and nothing was written").
			WithNext("Tell the user. The hub's operator can set remote under [memory].")
	case target.Branch != "":
		return Written{}, failure.New(failure.InvalidArguments, "branch: a team's memory has one branch").WithNext("Leave branch out.")
	}
	w.answer = make(chan writeOutcome, 1)
	select {
	case b.queue <- w:
	case <-w.ctx.Done():
		return Written{}, context.Cause(w.ctx)
	}
	select {
	case outcome := <-w.answer:
		if outcome.err == nil {
			outcome.written.Repeats = b.afterTeamWrite(w, outcome.planned)
		}
		return outcome.written, outcome.err
	case <-w.ctx.Done():
		return Written{}, unknownOutcome()
	}
}

// afterTeamWrite is afterWrite for a note that has reached this replica's files by way of the remote.
func (b *Brain) afterTeamWrite(w *queuedWrite, done edit) (repeats string) {
	_ = b.mutex.do(w.ctx, func() error { // The write is done, so nothing here makes it fail.
		v, err := b.viewForReading(w.ctx, "")
		if err == nil {
			v.scope = w.caller.Scope
			repeats = v.afterWrite(w.caller, done)
		}
		return err
	})
	return repeats
}

// runWrites pushes the queued writes for as long as the brain is open. Those that arrive during one push share the next.
func (b *Brain) runWrites() {
	for {
		select {
		case <-b.lifetime.Done():
			return
		case first := <-b.queue:
			p := &sharedPush{Brain: b, writes: []*queuedWrite{first}}
			var outcomes []writeOutcome
			var err error
			if panics.Catch(func() { outcomes, err = p.run() }) != nil {
				err = unknownOutcome()
			}
			for i, w := range p.writes {
				if err != nil {
					w.answer <- writeOutcome{err: err}
				} else {
					w.answer <- outcomes[i]
				}
			}
		}
	}
}

// A sharedPush takes several writes to the remote, each as a commit of its own.
type sharedPush struct {
	*Brain
	writes []*queuedWrite
	// failed has the commits whose push reported an error. The remote may have taken one of them all the same.
	failed  []*teamCommits
	pushErr error
}

func (p *sharedPush) run() (outcomes []writeOutcome, err error) {
	defer p.options.Team.TakeTurn(p.lifetime)()
	waiting, cancel := context.WithTimeout(p.lifetime, remoteTimeout)
	defer cancel()
	err = p.syncer.syncing.do(waiting, func() error {
		for {
			if landed, err := p.try(); err != nil {
				return err
			} else if landed != nil {
				outcomes = landed.settle()
				return nil
			}
		}
	})
	if err == nil {
		return outcomes, nil
	}
	p.options.Log.Warn("cannot write to memory's remote", "error", cmp.Or(p.pushErr, err))
	switch {
	case failure.Is(p.pushErr, failure.Locked):
		return nil, p.pushErr
	case p.pushErr != nil && !errors.Is(p.pushErr, errPushRejected):
		return nil, unknownOutcome()
	}
	return nil, failure.New(failure.SourceUnavailable, "the git remote of the team's memory cannot be reached or refuses the write, so nothing was written").
		WithNext("Try again later. If it keeps failing, the user should tell the hub's operator, whose log has the cause.")
}

// try fetches, plans and pushes once. It returns the commits that the remote has taken, or neither those nor an error
// if it should be called again.
func (p *sharedPush) try() (landed *teamCommits, err error) {
	ctx, cancel := context.WithTimeout(p.lifetime, remoteTimeout)
	defer cancel()
	r := &syncRound{Brain: p.Brain, ctx: ctx, remote: p.ownRemote(), synced: new(Synced)}
	if err = p.syncer.fetching.do(ctx, r.fetch); err == nil {
		err = p.adoptDefaultBranch(ctx, r.remote, r.fetched)
	}
	if len(p.failed) == 0 {
		p.takeWaiting(err != nil)
	}
	r.ctx = p.lifetime
	if err == nil {
		err = r.mergeHead()
	}
	if err != nil {
		return nil, err
	}
	for _, commits := range p.failed {
		if taken, err := p.repo.Contains(r.ctx, r.fetched[commits.branch], commits.tip); taken || err != nil {
			return commits, err
		}
	}
	// A push is repeated only if it has lost a race.
	if n := len(p.failed); n > 0 && (n == pushAttempts || !errors.Is(p.pushErr, errPushRejected) || r.fetched[p.failed[n-1].branch] == p.failed[n-1].base) {
		return nil, p.pushErr
	}
	commits, err := p.commitAside(r.ctx, r.fetched, p.writes)
	if err != nil || commits.tip == commits.base {
		return commits, err
	}
	return p.push(r, commits), nil
}

// takeWaiting adds the writes that have arrived meanwhile. If they are bound to fail, they all do so at once.
func (p *sharedPush) takeWaiting(all bool) {
	for all || len(p.writes) < maxWritesPerPush {
		select {
		case w := <-p.queue:
			p.writes = append(p.writes, w)
		default:
			return
		}
	}
}

// push returns the commits if the remote has taken them, and otherwise nil.
func (p *sharedPush) push(r *syncRound, commits *teamCommits) *teamCommits {
	ctx, cancel := context.WithTimeout(p.lifetime, remoteTimeout)
	defer cancel()
	r.ctx, r.updates = ctx, []gitrepo.Update{{Ref: gitrepo.Heads + commits.branch, Old: commits.base, New: commits.tip}}
	if p.pushErr = r.push(); p.pushErr != nil {
		p.failed = append(p.failed, commits)
		return nil
	}
	r.ctx, r.fetched[commits.branch] = p.lifetime, commits.tip
	if err := r.mergeHead(); err != nil {
		p.options.Log.Warn("a write is on memory's remote, but not yet in this replica's files", "error", err)
	}
	return commits
}

func (r *syncRound) mergeHead() error {
	return r.mutex.do(r.ctx, func() error { return r.mergeBranches(true) })
}

func unknownOutcome() error {
	return failure.New(failure.OutcomeUnknown, "the git remote of the team's memory did not confirm the write, which it may or may not have taken").
		WithNext("Read the note before you repeat the write.")
}
