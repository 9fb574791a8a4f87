package console

import (
	"fmt"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

func TestAChangeWakesOnlyTheConsolesThatMaySeeIt(t *testing.T) {
	settings, b := config.Default(), newBoard()
	settings.Team = &config.Team{}
	var watchers []*watcher
	for i := range 1000 {
		watchers = append(watchers, &watcher{woken: make(chan struct{}, 1)})
		b.watch(watchers[i], owner.Viewer{Name: fmt.Sprint(i, "@example.com"), Role: "member", Roles: []string{"member"}}.RightsUnder(settings))
	}
	first, second := waitingCall{ID: "a", Principal: "7@example.com", Role: "member"}, waitingCall{ID: "b", Principal: "9@example.com", Role: "member"}
	for _, step := range []struct {
		calls []waitingCall
		woken string
	}{{[]waitingCall{first}, "[7]"}, {[]waitingCall{first, second}, "[9]"}, {[]waitingCall{first, second}, "[]"}, {nil, "[7 9]"}} {
		b.set("replica", step.calls, step.calls == nil)
		var woken []int
		for i, w := range watchers {
			if len(w.woken) > 0 {
				<-w.woken
				woken = append(woken, i)
			}
		}
		if fmt.Sprint(woken) != step.woken {
			t.Errorf("%v woke %v, not %s", step.calls, woken, step.woken)
		}
	}
}
