package console

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/replicas"
)

const (
	// quickAnswer is how long a page waits for a replica to tell what it has in memory.
	quickAnswer = 2 * time.Second
	// actionPatience is how long a replica may take to act. An approved call must start, and cancelled work must stop.
	actionPatience = 20 * time.Second
)

// questions are what the consoles of a team's replicas ask each other.
type questions struct {
	waiting *replicas.Question[string, waitingList]
	holds   *replicas.Question[string, bool]
	watched *replicas.Question[catalog.Principal, bool]
	running *replicas.Question[struct{}, []workView]
	grants  *replicas.Question[owner.Viewer, []grantView]
	retry   *replicas.Question[string, struct{}]

	card   action[string, approvalView]
	decide action[owner.Decision, struct{}]
	revoke action[string, struct{}]
	cancel action[string, struct{}]
}

func (c *Console) prepareQuestions() {
	c.ask = questions{
		card: newAction(c, "card", c.cardHere), decide: newAction(c, "decide", decideHere),
		revoke: newAction(c, "revoke", revokeHere), cancel: newAction(c, "cancel", c.cancelHere),
	}
	if c.Team == nil {
		return
	}
	c.ask.waiting = replicas.NewQuestion(c.Team.Replicas, "console waiting", c.awaitChange)
	c.ask.holds = newQuestion(c, "holds", c.holds)
	c.ask.watched = newQuestion(c, "watched", c.isWatchedHere)
	c.ask.running = newQuestion(c, "running", func(struct{}) []workView { return c.runningHere() })
	c.ask.grants = newQuestion(c, "grants", c.unstoredGrants)
	c.ask.retry = newQuestion(c, "retry", c.retryHere)
}

func newQuestion[Q, A any](c *Console, name string, answer func(Q) A) *replicas.Question[Q, A] {
	return replicas.NewQuestion(c.Team.Replicas, "console "+name, func(_ context.Context, asked Q) (A, error) { return answer(asked), nil })
}

// askAnswering asks the replicas at once, and yields each answer as it comes. It leaves out those that are silent or slow.
func askAnswering[Q, A any](ctx context.Context, c *Console, question *replicas.Question[Q, A], asked Q) iter.Seq2[string, A] {
	return func(yield func(string, A) bool) {
		ctx, cancel := context.WithTimeout(ctx, quickAnswer)
		defer cancel()
		type reply struct {
			replica string
			answer  A
			err     error
		}
		all := slices.DeleteFunc(c.liveReplicas(), c.board.isSilent)
		replies := make(chan reply, len(all))
		for _, replica := range all {
			panics.Go(func() {
				answer, err := question.Ask(ctx, replica, asked)
				replies <- reply{replica, answer, err}
			}, func(err error) { replies <- reply{err: err} })
		}
		for range all {
			if got := <-replies; got.err == nil && !yield(got.replica, got.answer) {
				return
			}
		}
	}
}

// An action is done where its object is: on one person's hub that is here, and on a team's it may be any replica.
// That replica checks the viewer's rights itself.
type action[Q, A any] struct {
	console *Console
	here    func(*owner.Authenticated, Q) (A, error)
	there   *replicas.Question[forViewer[Q], outcome[A]]
}

type forViewer[Q any] struct {
	Viewer owner.Viewer `json:"viewer"`
	Asked  Q            `json:"asked"`
}

// An outcome keeps a replica's refusal apart from a failure to reach it.
type outcome[A any] struct {
	Answer  A      `json:"answer"`
	Refusal string `json:"refusal"`
}

func newAction[Q, A any](c *Console, name string, here func(*owner.Authenticated, Q) (A, error)) action[Q, A] {
	made := action[Q, A]{console: c, here: here}
	if c.Team != nil {
		made.there = newQuestion(c, name, func(question forViewer[Q]) outcome[A] {
			answer, err := here(c.Owner.As(question.Viewer), question.Asked)
			if err != nil {
				return outcome[A]{Refusal: err.Error()}
			}
			return outcome[A]{Answer: answer}
		})
	}
	return made
}

// do acts on the call, work or grant with that id. If no replica has it, this one says so.
func (a action[Q, A]) do(r request, id string, asked Q) (A, error) {
	holder := a.console.otherHolderOf(r.Context(), id)
	if holder == "" {
		return a.here(r.auth, asked)
	}
	ctx, cancel := context.WithTimeout(r.Context(), actionPatience)
	defer cancel()
	got, err := a.there.Ask(ctx, holder, forViewer[Q]{r.auth.Viewer, asked})
	if err != nil {
		slog.Warn("a replica did not answer the console", "holder", holder, "error", err)
		err = errors.New("the replica that has this did not answer; Activity shows whether anything came of it")
	} else if got.Refusal != "" {
		err = errors.New(got.Refusal)
	}
	return got.Answer, err
}

// otherHolderOf returns the replica that has something with this id, unless that is this one, or none has.
func (c *Console) otherHolderOf(ctx context.Context, id string) string {
	if c.Team == nil {
		return ""
	}
	if holder := c.board.holderOf(id); holder != "" && holder != c.Team.Replicas.ID {
		return holder
	}
	if c.holds(id) {
		return ""
	}
	for replica, holds := range askAnswering(ctx, c, c.ask.holds, id) {
		if holds {
			return replica
		}
	}
	return ""
}

// holds reports whether the id is that of work which runs or waits here, of a call that waited lately, or of a grant.
func (c *Console) holds(id string) bool {
	queue := c.Owner.Approvals
	if item, err := c.Tools.Gate.Running.Find(id); err == nil && item.ID == id {
		return true
	}
	return slices.ContainsFunc(queue.Endings(), func(ending approval.Ending) bool { return ending.ID == id }) ||
		slices.ContainsFunc(queue.Grants(), func(grant approval.Grant) bool { return grant.ID == id })
}
