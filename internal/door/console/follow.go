package console

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	// holdQuestion is how long a replica keeps the question "what waits?" open while the answer stays the same.
	holdQuestion = 2 * time.Second
	// betweenQuestions lets a burst of changes share one answer, and afterSilence is the pause after none came.
	betweenQuestions, afterSilence = 25 * time.Millisecond, 500 * time.Millisecond
)

// A waitingList is a replica's answer to "what waits?". It has no calls if the asker knew its digest.
type waitingList struct {
	Digest string        `json:"digest"`
	Calls  []waitingCall `json:"calls"`
}

// awaitChange answers as soon as the calls that wait here are not those of the known digest.
func (c *Console) awaitChange(ctx context.Context, known string) (waitingList, error) {
	for enough := time.After(holdQuestion); ; {
		changed := c.Owner.Approvals.NextChange()
		calls := c.waitingHere()
		if digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, calls))); digest != known {
			return waitingList{digest, calls}, nil
		}
		select {
		case <-changed:
		case <-enough:
			return waitingList{Digest: known}, nil
		case <-ctx.Done():
			return waitingList{}, ctx.Err()
		}
	}
}

// FollowReplicas keeps the board up to date until the hub ends. It has one question open to each replica, however
// many consoles are open, so a replica that is slow delays only its own calls.
func (c *Console) FollowReplicas() {
	var following sync.WaitGroup
	defer following.Wait()
	var followed sync.Map
	for tick := time.Tick(afterSilence / 2); ; {
		for _, replica := range c.liveReplicas() {
			if _, known := followed.LoadOrStore(replica, true); !known {
				following.Go(panics.Guard(func() {
					defer followed.Delete(replica)
					c.follow(replica)
				}, nil))
			}
		}
		select {
		case <-tick:
		case <-c.Life.Done():
			return
		}
	}
}

func (c *Console) liveReplicas() []string {
	return append(c.Team.Replicas.Others(), c.Team.Replicas.ID)
}

func (c *Console) follow(replica string) {
	defer c.board.set(replica, nil, false)
	for known := ""; c.Life.Err() == nil && slices.Contains(c.liveReplicas(), replica); {
		ctx, cancel := context.WithTimeout(c.Life, holdQuestion+quickAnswer)
		list, err := c.ask.waiting.Ask(ctx, replica, known)
		cancel()
		if err != nil || list.Digest != known {
			c.board.set(replica, list.Calls, err != nil)
		}
		pause := betweenQuestions
		if known = list.Digest; err != nil {
			pause = afterSilence
		}
		select {
		case <-time.After(pause):
		case <-c.Life.Done():
		}
	}
}
