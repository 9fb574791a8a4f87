package mcpserver

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAnInstanceIsUnusedFromTheEndOfItsLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inst := &instance{client: &client{}}
		inst.client.lastUsed.Store(new(time.Now()))
		inst.calls.Add(1)
		time.Sleep(2 * abandonedAfter)
		during := inst.unusedFor()
		inst.calls.Add(-1)
		time.Sleep(time.Minute)
		if after := inst.unusedFor(); during != 0 || after != time.Minute {
			t.Errorf("unused for %v during a call, and for %v a minute later", during, after)
		}
	})
}
