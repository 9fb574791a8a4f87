// Package deadline measures time limits that neither sleep nor a change of the clock can extend.
//
// Go's timers use the monotonic clock, which stands still while the machine sleeps. The wall clock counts
// sleep, but can be set back. A Deadline watches both, and passes as soon as either says so.
package deadline

import "time"

// slack lets a deadline survive the small corrections that keep a clock right.
const slack = time.Minute

// WallClock returns the time without its monotonic reading. Tests replace it, to simulate sleep or a change of the clock.
var WallClock = func() time.Time { return time.Now().Round(0) }

// A Deadline is the end of a period. The zero value has passed. It is not safe for concurrent use.
type Deadline struct {
	length    time.Duration
	wall      time.Time
	monotonic time.Time
}

// After returns the deadline of a period that starts now.
func After(length time.Duration) Deadline { return At(WallClock().Add(length), length) }

// At returns the deadline of a period that ends at a time by the wall clock, such as one that was stored in a file.
func At(end time.Time, length time.Duration) Deadline {
	d := Deadline{length: length, wall: end.Round(0), monotonic: time.Now().Add(length)}
	d.Left() // takes off the time that has passed already
	return d
}

// Time returns the end by the wall clock, for storing or showing it.
func (d *Deadline) Time() time.Time { return d.wall }

// Left returns the time that remains. It never grows, so a deadline that has passed stays passed.
func (d *Deadline) Left() time.Duration {
	left := d.wall.Sub(WallClock())
	if left > d.length && left-d.length > slack { // the clock was set back to before the start, so it no longer tells how much time has passed
		left = 0
	}
	left = max(0, min(left, time.Until(d.monotonic)))
	if end := time.Now().Add(left); end.Before(d.monotonic) {
		d.monotonic = end
	}
	return left
}

// Passed reports whether no time remains.
func (d *Deadline) Passed() bool { return d.Left() == 0 }
