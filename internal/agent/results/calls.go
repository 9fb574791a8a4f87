package results

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// joinWindow is how long after a call has finished a repeat of it still means "give me that result".
const joinWindow = time.Hour

// maxHeldAnswer is the longest answer that waits in memory as well as on disk.
const maxHeldAnswer = 64 << 10

// Calls runs calls so that they can outlast the request that started them.
type Calls struct {
	// Life ends every call when it ends.
	Life context.Context
	Dir  *spool.Dir
	// Hold keeps the hub from exiting until the func that it returns is called.
	Hold func() (release func())

	presence presence

	mu sync.Mutex
	// uncollected holds, by agent and id, the calls whose agent was told "not yet".
	uncollected map[string]map[string]*call
}

type call struct {
	id, agent   string
	fingerprint string
	done        chan struct{}
	saved       chan struct{} // closed after done, once the answer of a slow call is on disk
	answer      jsontext.Value
	impatient   chan struct{} // gets a value when there is no point in making the agent wait
	withdrawn   atomic.Bool   // it never ran because its agent had gone, so a repeat is a new call
	// keptWhile, if set, counts as the agent's presence until it ends.
	keptWhile atomic.Pointer[context.Context]
}

// A Job is a call to run.
type Job struct {
	Agent string
	// Fingerprint returns what a repeat of the call would have in common with it. It is only needed for slow calls.
	Fingerprint func() string
	// Work gives the call's MCP result.
	Work func(ctx context.Context, id string) jsontext.Value
	// Withdraw takes back the call with that id if it has not begun, and reports whether it did.
	Withdraw func(id string) bool
}

// An Outcome is how far a job has come when its agent is answered.
type Outcome struct {
	// Answer is nil if the call goes on. The agent then collects it by the ID.
	Answer jsontext.Value
	ID     string
	// Done, if set, is closed when the call that goes on has ended.
	Done <-chan struct{}
	// Early means that the job itself ended the wait, with [AnswerNow].
	Early bool
}

// Run does the job, and returns without an answer if that takes longer than wait. If ctx ends before then,
// the job is cancelled. A repeat of an uncollected call joins it.
func (c *Calls) Run(ctx context.Context, job Job, wait time.Duration) Outcome {
	if joined := c.repeated(job); joined != nil {
		answer := c.collect(ctx, joined, wait)
		if ctx.Err() != nil && job.Withdraw(joined.id) {
			c.forget(joined)
		}
		return Outcome{Answer: answer, ID: joined.id}
	}
	running := &call{id: catalog.NewID(), agent: job.Agent, done: make(chan struct{}), impatient: make(chan struct{}, 1)}
	if !c.presence.has(job.Agent) { // no door speaks for this agent, so the request itself counts
		defer c.presence.attend(running.id)()
	}
	work, cancel := context.WithCancelCause(context.WithValue(c.Life, callKey{}, running))
	go func() {
		defer close(running.done)
		defer cancel(nil)
		running.answer = c.work(work, job, running)
	}()
	patience := time.NewTimer(wait)
	defer patience.Stop()
	var finished, early bool
	select {
	case <-running.done:
		finished = true
	case <-running.impatient:
		early = true
	case <-patience.C:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		cancel(causeOf(ctx))
		finished = true
	}
	if finished {
		<-running.done
		return Outcome{Answer: running.answer}
	}
	running.fingerprint = job.Fingerprint()
	c.keep(running)
	return Outcome{ID: running.id, Done: running.done, Early: early}
}

type callKey struct{}

// AnswerNow ends the first wait for the job that has this context, so that its agent hears "not yet" at once.
func AnswerNow(ctx context.Context) {
	if running, ok := ctx.Value(callKey{}).(*call); ok {
		select {
		case running.impatient <- struct{}{}:
		default:
		}
	}
}

// causeOf tells a request that its client cancelled from one whose client left. The MCP SDK gives the
// first a cause of its own that wraps context.Canceled.
func causeOf(request context.Context) error {
	switch cause := context.Cause(request); {
	case catalog.WasCancelled(request):
		return cause
	case errors.Is(errors.Unwrap(cause), context.Canceled):
		return catalog.Cancellation(catalog.ByItsClient)
	}
	return nil
}

// work gives the job's answer. Once its agent has gone, a job that has not begun is withdrawn. One that
// runs at its server is left to finish, as cutting it off could leave a write half done.
func (c *Calls) work(ctx context.Context, job Job, running *call) (answer jsontext.Value) {
	abandoned, abandon := context.WithCancel(context.Background())
	var withdrawing sync.Mutex // a withdrawal ends the work before it reports that it did
	defer c.watch(running, func() {
		abandon()
		withdrawing.Lock()
		defer withdrawing.Unlock()
		if job.Withdraw(running.id) {
			running.withdrawn.Store(true)
		}
	})()
	if err := panics.Catch(func() { answer = job.Work(context.WithValue(ctx, abandonedKey{}, abandoned), running.id) }); err != nil {
		return failed(failure.From(err))
	}
	withdrawing.Lock()
	defer withdrawing.Unlock()
	if running.withdrawn.Load() {
		return failed(withdrawnAsAbandoned())
	}
	return answer
}

func await(ctx context.Context, done <-chan struct{}, wait time.Duration) (finished bool) {
	patience := time.NewTimer(wait)
	defer patience.Stop()
	select {
	case <-done:
		return true
	case <-patience.C:
	case <-ctx.Done():
	}
	return false
}

func (c *Calls) repeated(job Job) *call {
	c.mu.Lock()
	none := len(c.uncollected[job.Agent]) == 0
	c.mu.Unlock()
	if none {
		return nil
	}
	fingerprint := job.Fingerprint()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, slow := range c.uncollected[job.Agent] {
		if slow.fingerprint == fingerprint && !slow.withdrawn.Load() {
			return slow
		}
	}
	return nil
}

// keep holds a slow call for its agent to collect. It saves the answer when it comes, so that it outlives the hub and can be read again.
func (c *Calls) keep(slow *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.uncollected == nil {
		c.uncollected = map[string]map[string]*call{}
	}
	if c.uncollected[slow.agent] == nil {
		c.uncollected[slow.agent] = map[string]*call{}
	}
	c.uncollected[slow.agent][slow.id] = slow
	release := c.Hold()
	slow.saved = make(chan struct{})
	panics.Go(func() {
		defer release()
		defer close(slow.saved)
		<-slow.done
		file, err := c.Dir.Save(spool.JSON, slow.answer)
		if err == nil {
			err = c.Dir.Keep(catalog.PrincipalOf(slow.agent), answerKey(slow.agent, slow.id), file)
		}
		if err != nil {
			slog.Warn("a slow call's answer is kept in memory only", "error", err)
		} else if len(slow.answer) > maxHeldAnswer {
			slow.answer = nil
		}
		time.AfterFunc(joinWindow, func() { c.forget(slow) })
	}, nil)
}

func (c *Calls) forget(slow *call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.uncollected[slow.agent], slow.id); len(c.uncollected[slow.agent]) == 0 {
		delete(c.uncollected, slow.agent)
	}
}

func (c *Calls) collect(ctx context.Context, slow *call, wait time.Duration) jsontext.Value {
	defer c.presence.attend(slow.id)()
	if !await(ctx, slow.saved, wait) {
		return nil
	}
	c.forget(slow)
	return c.answerOf(slow)
}

// answerOf returns the answer of a slow call that has been saved.
func (c *Calls) answerOf(slow *call) jsontext.Value {
	if slow.answer != nil {
		return slow.answer
	}
	if answer := c.savedAnswer(slow.agent, slow.id); answer != nil {
		return answer
	}
	return failed(failure.New(failure.OutcomeUnknown, "the call has ended, but its result made way for newer ones"))
}

func (c *Calls) savedAnswer(agent, id string) (answer jsontext.Value) {
	if file := c.Dir.Find(answerKey(agent, id)); file != nil {
		answer, _ = os.ReadFile(file.Path)
	}
	return answer
}

// Collect waits for the agent's call with that id. The answer is nil if it takes longer than wait.
func (c *Calls) Collect(ctx context.Context, agent, id string, wait time.Duration) (answer jsontext.Value, known bool) {
	c.mu.Lock()
	slow := c.uncollected[agent][id]
	c.mu.Unlock()
	if slow != nil {
		return c.collect(ctx, slow, wait), true
	}
	answer = c.savedAnswer(agent, id)
	return answer, answer != nil
}

// Knows reports whether the agent can collect a call with that id.
func (c *Calls) Knows(agent, id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.uncollected[agent][id] != nil || c.Dir.Find(answerKey(agent, id)) != nil
}

// Uncollected lists the ids of the agent's calls that answered "not yet", and says of each whether it has finished.
func (c *Calls) Uncollected(agent string) map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	finished := map[string]bool{}
	for id, slow := range c.uncollected[agent] {
		select {
		case <-slow.done:
			finished[id] = true
		default:
			finished[id] = false
		}
	}
	return finished
}

func answerKey(agent, id string) string { return "answer\x00" + agent + "\x00" + id }
