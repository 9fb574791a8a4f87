package deadline

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestNoChangeOfTheClockExtendsADeadline(t *testing.T) {
	// In a step, the machine is awake for a time, the wall clock then jumps, and the deadline is read.
	type step struct{ awake, jump, left time.Duration }
	const minute, hour = time.Minute, time.Hour
	for name, steps := range map[string][]step{
		"no jump":                   {{59 * minute, 0, minute}, {minute, 0, 0}},
		"a night's sleep":           {{minute, 8 * hour, 0}},
		"a small correction":        {{0, -time.Second, hour}},
		"set back within it":        {{30 * minute, -30 * minute, 30 * minute}, {30 * minute, 0, 0}},
		"set back before its start": {{minute, -hour, 0}, {0, hour, 0}},
		"a sleep, then set back":    {{0, 40 * minute, 20 * minute}, {0, -40 * minute, 20 * minute}},
		"set back after its end":    {{0, hour, 0}, {0, -hour, 0}},
	} {
		synctest.Test(t, func(t *testing.T) {
			defer func(original func() time.Time) { WallClock = original }(WallClock)
			var offset time.Duration
			WallClock = func() time.Time { return time.Now().Round(0).Add(offset) }
			d := After(hour)
			for i, s := range steps {
				time.Sleep(s.awake)
				if offset += s.jump; d.Left() != s.left || d.Passed() != (s.left == 0) {
					t.Errorf("%s, step %d: %v is left, want %v", name, i, d.Left(), s.left)
				}
			}
		})
	}
}

func TestAStoredDeadlineGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for in, want := range map[time.Duration]time.Duration{-time.Second: 0, time.Minute: time.Minute, time.Hour + time.Second: time.Hour, 2 * time.Hour: 0} {
			if d := At(time.Now().Add(in), time.Hour); d.Left() != want {
				t.Errorf("an hour that ends in %v has %v left", in, d.Left())
			}
		}
		if !new(Deadline).Passed() {
			t.Error("the zero value has not passed")
		}
	})
}
