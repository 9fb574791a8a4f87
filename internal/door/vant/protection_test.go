package vant

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func attempt(t *testing.T, p *protection, agent, tool string, outcome failure.Token, want string) {
	t.Helper()
	done, err := p.admit(t.Context(), agent, tool)
	if err == nil {
		done(failure.New(outcome, "the outcome"))
	}
	if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
		t.Errorf("%s calling %s: got %v, want %q", agent, tool, err, want)
	}
}

func TestBreakerOpensOnlyForWhatFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings, _ := settingsOf("")
		p := newProtection(settings)
		for range 5 {
			attempt(t, p, "a", "set", failure.InvalidArguments, "")
			attempt(t, p, "a", "sync", failure.SourceUnavailable, "")
		}
		attempt(t, p, "a", "sync", "", "Circuit open")
		attempt(t, p, "a", "set", "", "")
		attempt(t, p, "b", "sync", "", "")
		time.Sleep(time.Minute)
		attempt(t, p, "a", "sync", "", "")
	})
}

func TestRateIsPerAgent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings, _ := settingsOf("MAX_REQUESTS_PER_MINUTE=1")
		p := newProtection(settings)
		attempt(t, p, "a", "get", "", "")
		attempt(t, p, "a", "get", "", "Rate limit exceeded: max 1 requests per minute")
		attempt(t, p, "b", "get", "", "")
		time.Sleep(61 * time.Second)
		attempt(t, p, "a", "get", "", "")
	})
}

func TestARefusedCallUsesNoAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings, _ := settingsOf("MAX_BURST=1\nMAX_REQUESTS_PER_MINUTE=1")
		p := newProtection(settings)
		attempt(t, p, "a", "get", "", "")
		time.Sleep(59*time.Second + 900*time.Millisecond)
		attempt(t, p, "a", "get", "", "Rate limit exceeded: max 1 requests per minute")
		time.Sleep(200 * time.Millisecond)
		attempt(t, p, "a", "get", "", "")
	})
}

func TestTheBreakerIgnoresTheWallClock(t *testing.T) {
	settings, _ := settingsOf("")
	p := newProtection(settings)
	attempt(t, p, "a", "sync", failure.SourceUnavailable, "")
	if failed := p.agents["a"].failures["sync"][0].String(); !strings.Contains(failed, " m=") {
		t.Errorf("%s has no monotonic reading", failed)
	}
}

func TestCallsQueueBeforeTheServerIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		settings, _ := settingsOf("MAX_CONCURRENT=1")
		p := newProtection(settings)
		done, _ := p.admit(t.Context(), "a", "sync")
		attempt(t, p, "b", "get", "", "Server busy: max 1") // after waiting out the timeout
		for range maxQueued {
			go attempt(t, p, "b", "get", "", "")
		}
		synctest.Wait()
		start := time.Now()
		if attempt(t, p, "c", "get", "", "Server busy: max 1"); time.Since(start) > 0 {
			t.Error("a full queue should refuse at once")
		}
		done(nil)
		synctest.Wait()
	})
}
