package results

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A scene has calls under a fake clock. Its jobs answer "not yet" after a second.
type scene struct {
	*testing.T
	Calls
}

func inScene(t *testing.T, play func(*scene)) {
	dir, _ := newDir(t)
	synctest.Test(t, func(t *testing.T) {
		play(&scene{t, Calls{Life: t.Context(), Dir: dir, Hold: func() func() { return func() {} }}})
	})
}

// start returns the job's id, once it has answered "not yet".
func (s *scene) start(work func(context.Context) string, withdraw func() bool) string {
	return s.Calls.Run(s.Context(), Job{
		Agent: "ada", Fingerprint: func() string { return "same" },
		Work:     func(ctx context.Context, _ string) jsontext.Value { return jsontext.Value(`"` + work(ctx) + `"`) },
		Withdraw: func(string) bool { return withdraw != nil && withdraw() },
	}, time.Second).ID
}

func script(ctx context.Context) string {
	ctx, end := context.WithCancel(ctx)
	WhenAbandoned(ctx, end)
	<-ctx.Done()
	return "ended"
}

func (s *scene) expectAfter(pause time.Duration, id string, hasEnded bool) {
	s.Helper()
	if time.Sleep(pause); s.Uncollected("ada")[id] != hasEnded {
		s.Errorf("whether the call has ended should be %v", hasEnded)
	}
}

func (s *scene) expectAnswer(id, part string) {
	s.Helper()
	if answer, _ := s.Collect(s.Context(), "ada", id, time.Hour); !strings.Contains(string(answer), part) {
		s.Errorf("the answer %s lacks %q", answer, part)
	}
}

func TestScriptLastsWhileItsAgentComesBackInTime(t *testing.T) {
	inScene(t, func(s *scene) {
		defer s.Attend("another")()
		leave, leaveToo := s.Attend("ada"), s.Attend("ada")
		id := s.start(script, nil)
		leave()
		s.expectAfter(time.Hour, id, false)
		leaveToo()
		for range 3 {
			s.expectAfter(Grace-time.Second, id, false)
			s.Attend("ada")()
		}
		s.expectAfter(Grace+time.Second, id, true)
		s.expectAnswer(id, "ended")
	})
}

func TestAKeptCallLastsUntilItsSessionEnds(t *testing.T) {
	inScene(t, func(s *scene) {
		session, end := context.WithCancel(s.Context())
		id := s.start(script, nil)
		s.KeepWhile(session, "ada", id)
		s.expectAfter(time.Hour, id, false)
		end()
		s.expectAfter(time.Second, id, true)
	})
}

func TestCommandsCallLastsWhileItIsCollected(t *testing.T) {
	inScene(t, func(s *scene) {
		id := s.start(script, nil)
		s.expectAfter(Grace-time.Second, id, false)
		s.Collect(s.Context(), "ada", id, time.Hour)
		s.expectAfter(Grace-time.Second, id, false)
		s.expectAfter(2*time.Second, id, true)
	})
}

func TestAbandonedCallIsWithdrawnEvenIfItAsksLate(t *testing.T) {
	inScene(t, func(s *scene) {
		var waits atomic.Bool
		verdict := make(chan string)
		id := s.start(func(context.Context) string {
			time.Sleep(2 * Grace)
			waits.Store(true)
			return <-verdict
		}, func() bool {
			if !waits.Swap(false) {
				return false
			}
			verdict <- "cancelled"
			return true
		})
		s.expectAfter(2*Grace, id, true)
		if again := s.start(func(context.Context) string { return "ran" }, nil); again == id {
			t.Error("a repeat joined the withdrawn call")
		}
		s.expectAnswer(id, "its agent was gone for 30s")
	})
}

func TestAbandonedCallThatRunsIsLeftToFinish(t *testing.T) {
	inScene(t, func(s *scene) {
		id := s.start(func(ctx context.Context) string {
			if time.Sleep(3 * Grace); ctx.Err() != nil {
				return "cancelled"
			}
			return "finished"
		}, nil)
		s.expectAfter(3*Grace, id, true)
		s.expectAnswer(id, "finished")
	})
}

func TestPanicFailsOnlyItsCall(t *testing.T) {
	inScene(t, func(s *scene) {
		s.expectAnswer(s.start(func(context.Context) string {
			time.Sleep(time.Minute)
			panic("a bug")
		}, nil), "outcome_unknown")
	})
}

func TestARequestThatIsCancelledAlwaysCancelsItsCall(t *testing.T) {
	dir, _ := newDir(t)
	calls := Calls{Life: t.Context(), Dir: dir, Hold: func() func() { return func() {} }}
	for range 200 {
		request, cancel := context.WithCancel(t.Context())
		for range 50 { // a request has other work that its end must reach, which takes a moment
			context.AfterFunc(request, func() {})
		}
		outcome := calls.Run(request, Job{Agent: "ada", Fingerprint: func() string { return "same" }, Work: func(ctx context.Context, _ string) jsontext.Value {
			cancel()
			<-ctx.Done()
			return jsontext.Value(`"cancelled"`)
		}}, time.Hour)
		if outcome.Answer == nil {
			t.Fatal("the call goes on")
		}
	}
}
