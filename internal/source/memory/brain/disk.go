package brain

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
)

var errFileChanged = fmt.Errorf("%w: a file keeps changing", gitrepo.ErrBusy)

// replaceFile gives a path of the working tree the content of next, or removes it. The file must still be
// as it was seen, which is nil if there was none. The new file is written aside while first runs, and
// takes the old one's place only if both succeed. So a crash or a full disk leaves one of the two whole.
func (b *Brain) replaceFile(path string, seen fs.FileInfo, next note, first func() error) error {
	place, aside := b.repo.AbsPath(path), filepath.Join(b.repo.TempFolder(), "note")
	defer os.Remove(aside)
	err := inParallel(first, func() error {
		if !next.exists() {
			return nil
		}
		return writeFlushed(aside, next.content, seen)
	})
	if err != nil {
		return err
	}
	// An editor honours no lock, so a save in the microseconds after this check is lost.
	if now, _ := os.Lstat(place); !unchanged(seen, now) {
		return fmt.Errorf("%w: %s", errFileChanged, path)
	}
	if file, ok := noteAt(path); ok {
		defer b.notes.Touch(file)
	}
	if !next.exists() {
		err = os.Remove(place)
	} else if err = os.MkdirAll(filepath.Dir(place), 0o777); err == nil {
		err = robustio.Rename(aside, place)
	}
	if err != nil {
		return err
	}
	return syncFolder(filepath.Dir(place))
}

func writeFlushed(path string, content []byte, like fs.FileInfo) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	if like != nil {
		_ = file.Chmod(like.Mode().Perm()) // some file systems have no modes
	}
	_, err = file.Write(content)
	return cmp.Or(err, file.Sync(), file.Close())
}

// unchanged reports whether two looks at a path saw the same content, or both saw nothing.
func unchanged(before, now fs.FileInfo) bool {
	if before == nil || now == nil {
		return before == nil && now == nil
	}
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// syncFolder makes the renames into a folder last. Windows has no such call, and needs none.
func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
