package brain

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestOnlyAnIdleAgentsWritesAreCommitted(t *testing.T) {
	testkit.Need(t, "git")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	noKey := func(string) (string, bool) { return "", false }
	b, err := Open(Options{Folder: t.TempDir(), StateFolder: t.TempDir(), FindKey: noKey, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	for name, agent := range map[string]string{"done": "idle", "early": "busy", "late": "busy"} {
		if _, err := b.Set(t.Context(), Caller{Caller: &catalog.Caller{Agent: agent}}, Target{Name: name}, "text"); err != nil {
			t.Fatal(err)
		}
	}
	_ = b.mutex.do(t.Context(), func() error {
		for key, write := range b.uncommitted {
			if key.file != "late.md" {
				write.time = write.time.Add(-idleAfter - time.Second)
				b.uncommitted[key] = write
			}
		}
		return nil
	})
	b.commitIdleWrites(t.Context())
	if files, err := b.repo.Git(t.Context(), "ls-tree", "-r", "--name-only", "HEAD"); files != "models/public/done.md\n" {
		t.Errorf("the commit holds %q (%v)", files, err)
	}
}
