package brain

import (
	"log/slog"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestScriptsAreListedWhileAFetchHangs(t *testing.T) {
	testkit.Need(t, "git")
	b, err := Open(Options{Folder: t.TempDir(), StateFolder: t.TempDir(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	b.syncer.set(func(state *SyncState) {
		state.pulled, state.awaitUntil = make(chan struct{}), time.Now().Add(time.Hour)
	})
	if _, _, err := b.Scripts(t.Context(), Caller{Caller: &catalog.Caller{}}, time.Millisecond); err != nil {
		t.Fatal(err)
	}
}
