package mcpserver

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAnInstanceIsUnusedFromTheEndOfItsLastCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		instance := &Server{client: &client{}}
		instance.client.lastUsed.Store(new(time.Now()))
		instance.calls.Add(1)
		time.Sleep(2 * abandonedAfter)
		during := instance.unusedFor()
		instance.calls.Add(-1)
		time.Sleep(time.Minute)
		if after := instance.unusedFor(); during != 0 || after != time.Minute {
			t.Errorf("unused for %v during a call, and for %v a minute later", during, after)
		}
	})
}
