package brain

import (
	"time"
)

// wallClock returns the time without its monotonic reading, which stands still while a machine sleeps.
func wallClock() time.Time { return time.Now().Round(0) }

// within reports whether a moment is at most limit ago. One in the future is not: the clock was
// set back, and its age is unknown.
func within(moment time.Time, limit time.Duration) bool {
	age := time.Since(moment)
	return 0 <= age && age <= limit
}
