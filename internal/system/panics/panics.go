// Package panics keeps a bug in one source, call or script from ending the hub, which all agents share.
//
// Work that holds a lock must release it with defer, or the next to want that lock waits forever.
package panics

import (
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

// Catch runs work. If that panics, it logs the stack and returns a failure that counts as a fault of the source.
func Catch(work func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("recovered from a panic", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			// The cause stays in the log, which removes secrets from it.
			err = failure.New(failure.OutcomeUnknown, "vantage-mcp met an internal error, which is in logs/hub.log in its home").
				WithNext("Check whether the call took effect before you repeat it, and tell the user.").AsSourceFault()
		}
	}()
	work()
	return nil
}

// Guard returns a func that runs work, and passes a panic in it to onPanic, which may be nil.
// It suits time.AfterFunc and sync.WaitGroup.Go.
func Guard(work func(), onPanic func(error)) func() {
	return func() {
		if err := Catch(work); err != nil && onPanic != nil {
			onPanic(err)
		}
	}
}

// Go runs work in a new goroutine, as Guard does.
func Go(work func(), onPanic func(error)) { go Guard(work, onPanic)() }
