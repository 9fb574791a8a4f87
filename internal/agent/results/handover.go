package results

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An Uncollected is a slow call that has ended, on its way to the replica that takes over its agent.
type Uncollected struct {
	Agent       string         `json:"agent"`
	ID          string         `json:"id"`
	Fingerprint []byte         `json:"fingerprint"`
	Answer      jsontext.Value `json:"answer"`
}

// slowCallsOf returns the uncollected calls of the agents whose ids start with prefix.
func (c *Calls) slowCallsOf(prefix string) (found []*call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for agent, calls := range c.uncollected {
		if strings.HasPrefix(agent, prefix) {
			for _, slow := range calls {
				found = append(found, slow)
			}
		}
	}
	return found
}

func (slow *call) isSaved() bool {
	select {
	case <-slow.saved:
		return true
	default:
		return false
	}
}

// HasUnfinished reports whether an agent whose id starts with prefix has a slow call that goes on.
func (c *Calls) HasUnfinished(prefix string) bool {
	for _, slow := range c.slowCallsOf(prefix) {
		if !slow.isSaved() {
			return true
		}
	}
	return false
}

// Export returns the answers that the agents whose ids start with prefix have yet to collect.
func (c *Calls) Export(prefix string) (answers []Uncollected) {
	for _, slow := range c.slowCallsOf(prefix) {
		if slow.isSaved() && !slow.withdrawn.Load() {
			answers = append(answers, Uncollected{slow.agent, slow.id, []byte(slow.fingerprint), c.answerOf(slow)})
		}
	}
	return answers
}

// Import holds another replica's answers for their agents, so that a repeat of such a call does not run it again.
func (c *Calls) Import(answers []Uncollected) {
	for _, ended := range answers {
		slow := &call{id: ended.ID, agent: ended.Agent, fingerprint: string(ended.Fingerprint), answer: ended.Answer, done: make(chan struct{})}
		close(slow.done)
		c.keep(slow)
	}
}
