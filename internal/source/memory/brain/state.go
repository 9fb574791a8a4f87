package brain

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// The files of this program's own, in the folder vantage inside the git folder.
const (
	historyFile   = "history.db"
	draftsFolder  = "drafts"
	leaseFile     = "lease.json"
	heldBackFile  = "held-back.json"
	unwrittenFile = "unwritten.json"
	// These exist while writes await a commit or a push, so that a later process finishes that.
	uncommittedMarker = "uncommitted"
	unpushedMarker    = "unpushed"
)

// readState leaves into as it is if there is no such file.
func (b *Brain) readState(name string, into any) error {
	if err := home.ReadJSON(b.repo.StatePath(name), 1, into); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (b *Brain) writeState(name string, state any) error {
	path := b.repo.StatePath(name)
	if err := home.WriteJSON(path, state); err != nil {
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func (b *Brain) removeState(name string) error {
	if err := os.Remove(b.repo.StatePath(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
