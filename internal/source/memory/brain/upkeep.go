package brain

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
)

const (
	upkeepInterval = 15 * time.Second
	trimInterval   = time.Hour
	commitsPerPack = 100
)

// runUpkeep commits idle agents' writes, trims the private history and lets git pack, for as long as the brain is open.
func (b *Brain) runUpkeep() {
	b.forgetOldAgents()
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	var trimmed time.Time
	for {
		select {
		case <-b.lifetime.Done():
			return
		case <-ticker.C:
		}
		b.commitIdleWrites(b.lifetime)
		var tidy bool
		err := b.mutex.do(b.lifetime, func() error {
			due := !within(trimmed, trimInterval)
			if tidy = due || b.commits >= commitsPerPack; tidy {
				b.commits = 0
			}
			if !due {
				return nil
			}
			trimmed = wallClock()
			return b.trim(b.lifetime)
		})
		if tidy {
			err = errors.Join(err, b.repo.CollectGarbage(b.lifetime))
		}
		if err != nil && !errors.Is(err, gitrepo.ErrNoGit) && b.lifetime.Err() == nil {
			b.options.Log.Warn("cannot tidy the brain", "error", err)
		}
	}
}

// trim drops old versions from the private history, and the files that a crash left half written.
func (b *Brain) trim(ctx context.Context) error {
	return b.updateHistory(ctx, func(tx *history.Tx) error {
		left, _ := os.ReadDir(b.repo.TempFolder())
		for _, entry := range left {
			if info, err := entry.Info(); err == nil && !within(info.ModTime(), trimInterval) {
				os.RemoveAll(filepath.Join(b.repo.TempFolder(), entry.Name()))
			}
		}
		drafts, err := b.drafts()
		needed := map[history.ID]bool{}
		for _, d := range drafts {
			for _, n := range d.Notes {
				needed[n.Base], needed[n.Text] = true, true
			}
		}
		tx.Trim(time.Now().Add(-history.KeptFor), history.KeptBytes, needed)
		b.cache.stored = nil
		return err
	})
}
