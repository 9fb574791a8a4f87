package worker

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A deadlock fails the bubble, so this also shows that every script gets to its end.
func TestBudgetHoldsAndEveryScriptEnds(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget()
			var scripts sync.WaitGroup
			for n := range uint64(300) {
				random := rand.New(rand.NewPCG(seed, n))
				s, stopped := b.newShare(fmt.Sprint(random.IntN(3))), make(chan struct{})
				if random.IntN(10) == 0 {
					time.AfterFunc(time.Duration(random.IntN(100)), func() { close(stopped) })
				}
				scripts.Go(func() {
					defer s.release()
					for held, turns := int64(0), random.IntN(5); s.Resume(stopped) && turns > 0; turns-- {
						b.change(func() {
							if s.cost != runningCost || b.total > totalBudget || b.byAgent[s.agent] > agentBudget {
								t.Errorf("seed %d: a script runs with %d of %d, by agent %v", seed, s.cost, b.total, b.byAgent)
							}
						})
						time.Sleep(time.Duration(random.IntN(10)))
						held += random.Int64N(runningCost) >> random.IntN(8)
						s.Pause(held)
						time.Sleep(time.Duration(random.IntN(100)))
					}
				})
			}
			if scripts.Wait(); b.total != 0 || len(b.byAgent)+len(b.queue) > 0 {
				t.Errorf("seed %d: %d bytes and %d scripts are left", seed, b.total, len(b.queue))
			}
		})
	}
}

func TestOneAgentCannotTakeTheWholeBudget(t *testing.T) {
	for held, want := range map[int64]int32{0: 177, runningCost: 12} {
		synctest.Test(t, func(t *testing.T) {
			b, stopped := newBudget(), make(chan struct{})
			defer close(stopped)
			var started atomic.Int32
			for range 500 {
				go func() {
					if s := b.newShare("greedy"); s.Resume(stopped) {
						started.Add(1)
						s.Pause(held)
					}
				}()
			}
			if synctest.Wait(); started.Load() != want {
				t.Errorf("%d scripts that hold %d bytes have started, want %d", started.Load(), held, want)
			}
			b.newShare("other").Resume(nil)
		})
	}
}

// Every script here takes all that it may, and waits for one that it has called.
func TestScriptsThatWaitForOthersDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		var run func(agent string, depth int64)
		run = func(agent string, depth int64) {
			s := b.newShare(agent)
			s.overdraft = depth * runningCost
			defer s.release()
			if s.Resume(nil); depth < 3 {
				s.Pause(runningCost)
				time.Sleep(time.Second)
				run(agent, depth+1)
				s.Resume(nil)
			}
		}
		var scripts sync.WaitGroup
		for i := range 60 {
			scripts.Go(func() { run(fmt.Sprint(i%3), 0) })
		}
		if scripts.Wait(); b.total != 0 {
			t.Errorf("%d bytes are left", b.total)
		}
	})
}
