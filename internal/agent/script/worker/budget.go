package worker

import (
	"slices"
	"sync"
)

// A running script counts as all the memory that it may come to use. A waiting one cannot grow, so it
// counts only as what it has, and leaves the rest to others. One agent's scripts never take the whole budget.
const (
	runningCost = 512 << 20
	// leastWaitingCost stands for what an interpreter takes besides its heap, and so bounds the number of interpreters.
	leastWaitingCost = 32 << 20
	agentBudget      = 12 * runningCost
	totalBudget      = 16 * runningCost
)

// A budget decides which scripts may run.
//
// It cannot deadlock. Of the scripts that wait, the one that ran last can always run again: it fitted
// then, and the others have not grown since. So a script that does not fit must not block those behind it.
// A script may also wait for one that it has called. Each level of such calls may therefore go over the
// budget by one more running script, so that it always finds room which the levels above cannot take.
type budget struct {
	mu      sync.Mutex
	total   int64
	byAgent map[string]int64
	queue   []*share // those that want to run, the oldest first
}

// A share is one script's part of the budget.
type share struct {
	budget    *budget
	agent     string
	cost      int64
	granted   chan struct{}
	overdraft int64
}

func newBudget() *budget { return &budget{byAgent: map[string]int64{}} }

func (b *budget) newShare(agent string) *share {
	return &share{budget: b, agent: agent, granted: make(chan struct{}, 1)}
}

// Resume returns when the script may run, or reports false if it was stopped first. After false, the caller may only call release.
func (s *share) Resume(stopped <-chan struct{}) bool {
	s.budget.change(func() { s.budget.queue = append(s.budget.queue, s) })
	select {
	case <-s.granted:
		return true
	case <-stopped:
		return false
	}
}

// Pause says that the script waits, and how many bytes it holds.
func (s *share) Pause(held int64) {
	s.budget.change(func() { s.setCost(min(leastWaitingCost+held, runningCost)) })
}

func (s *share) release() {
	b := s.budget
	b.change(func() {
		b.queue = slices.DeleteFunc(b.queue, func(other *share) bool { return other == s })
		s.setCost(0)
	})
}

// change applies an edit, and then lets every script run that fits.
func (b *budget) change(edit func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit()
	left := b.queue[:0]
	for _, s := range b.queue {
		if more := runningCost - s.cost - s.overdraft; b.total+more > totalBudget || b.byAgent[s.agent]+more > agentBudget {
			left = append(left, s)
			continue
		}
		s.setCost(runningCost)
		s.granted <- struct{}{}
	}
	b.queue = left
}

func (s *share) setCost(cost int64) {
	b := s.budget
	b.total += cost - s.cost
	if b.byAgent[s.agent] += cost - s.cost; b.byAgent[s.agent] == 0 {
		delete(b.byAgent, s.agent)
	}
	s.cost = cost
}
