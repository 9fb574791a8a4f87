package brain

import (
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAJumpOfTheClockEndsTrustInWhatWasFetched(t *testing.T) {
	testkit.Need(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	remote := t.TempDir()
	if output, err := exec.Command("git", "init", "--bare", remote).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	b, err := Open(Options{Folder: t.TempDir(), StateFolder: t.TempDir(), Remote: remote, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	if _, err := b.sync(t.Context(), b.ownRemote(), false); err != nil {
		t.Fatal(err)
	}
	if state := b.syncer.state(); strings.Contains(state.fetched.String()+state.leaseSeen.String(), " m=") {
		t.Errorf("time asleep would not count for %v and %v", state.fetched, state.leaseSeen)
	}
	for _, jump := range []time.Duration{8 * time.Hour, -8 * time.Hour} {
		before := wallClock().Add(-jump)
		b.syncer.set(func(state *SyncState) {
			state.Auto, state.fetched, state.leaseSeen, state.unreachable = true, before, before, before
		})
		b.refreshLease(t.Context())
		if b.syncer.state().unreachable.Equal(before) {
			t.Errorf("after a jump of %v a write does not ask who holds the lock", jump)
		}
		b.awaitFreshNotes(t.Context())
		select {
		case <-b.syncer.pull:
		default:
			t.Errorf("after a jump of %v a read starts no fetch", jump)
		}
	}
}
