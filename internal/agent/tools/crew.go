package tools

import (
	"sync/atomic"
	"time"
)

// A crew runs each job at once, in a goroutine that has just ended another if there is one.
// A new goroutine would spend a tenth of a call on growing its stack.
type crew struct {
	idle       chan func()
	dismissing atomic.Bool
}

func (c *crew) run(job func()) {
	select {
	case c.idle <- job:
	default:
		go c.work(job)
	}
}

func (c *crew) work(job func()) {
	for ; job != nil; job = <-c.idle {
		job()
		if c.dismissing.CompareAndSwap(false, true) {
			time.AfterFunc(time.Second, c.dismiss)
		}
	}
}

// dismiss ends the goroutines that are idle.
func (c *crew) dismiss() {
	for c.dismissing.Store(false); ; {
		select {
		case c.idle <- nil:
		default:
			return
		}
	}
}
