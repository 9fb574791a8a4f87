package install

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const (
	journalFile    = "install.json"
	journalVersion = 1
	backupFolder   = "backups"
)

// A journal is what it takes to undo our changes to clients' files. docs/install.md has its format.
type journal struct {
	Version int                    `json:"version"`
	Files   map[string]*fileRecord `json:"files"`
	// Sources are those that import added to the config, by name.
	Sources map[string]*sourceRecord `json:"sources,omitzero"`

	home home.Dir
}

type fileRecord struct {
	Client string `json:"client"`
	// Original names the backup from before our first change, unless there was no file.
	Original string `json:"original,omitzero"`
	// Written is the SHA-256 of what we last wrote. It is empty once someone else has written in between.
	Written string `json:"written,omitzero"`
	// Folder is the outermost folder that we made for it.
	Folder  string        `json:"folder,omitzero"`
	Created [][]string    `json:"created,omitzero"`
	Moved   []movedServer `json:"moved,omitzero"`
}

type movedServer struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Text   string `json:"text"` // the entry as it stood in the file
}

func readJournal(dir home.Dir) (*journal, error) {
	j := &journal{Version: journalVersion, Files: map[string]*fileRecord{}, Sources: map[string]*sourceRecord{}, home: dir}
	if err := home.ReadJSON(dir.Path(journalFile), journalVersion, j); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return j, err
	}
	return j, nil
}

// withJournal lets one process at a time change clients' files.
func (r *report) withJournal(setup Setup, use func(*journal)) (string, error) {
	if !setup.DryRun {
		if err := setup.Home.Create(); err != nil {
			return "", err
		}
		lock := flock.New(setup.Home.Path("install.lock"))
		if err := lock.Lock(); err != nil {
			return "", err
		}
		defer lock.Close()
	}
	j, err := readJournal(setup.Home)
	if err != nil {
		return "", err
	}
	use(j)
	return r.result()
}

func (j *journal) write() error { return home.WriteJSON(j.home.Path(journalFile), j) }

func (j *journal) filesOf(c *client) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.Files)), func(path string) bool { return j.Files[path].Client != c.name })
}

func digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

// backUp keeps what is on disk, and returns the copy's path below the backup folder.
func (j *journal) backUp(c *client, file *clientfile.File) (string, error) {
	if file.Before == nil {
		return "", nil
	}
	name := fmt.Sprintf("%s/%s-%.8s-%s", c.name, time.Now().Format("20060102-150405"), digest(file.Before), filepath.Base(file.Path))
	path := j.home.Path(backupFolder, name)
	if err := home.WriteFile(path, file.Before); err != nil {
		return "", fmt.Errorf("cannot keep a backup: %w", err)
	}
	return name, os.Chmod(path, file.Mode)
}

// save writes the journal before the file, so that a crash in between loses no server.
func (j *journal) save(c *client, file *clientfile.File, moved []movedServer) error {
	if err := file.Check(); err != nil || !file.Changed() {
		return err
	}
	backup, err := j.backUp(c, file)
	if err != nil {
		return err
	}
	previous := j.Files[file.Path]
	record := fileRecord{Client: c.name, Original: backup, Written: digest(file.Text())}
	if previous == nil {
		for folder := filepath.Dir(file.Path); !exists(folder) && folder != record.Folder; folder = filepath.Dir(folder) {
			record.Folder = folder
		}
		for _, other := range j.Files { // whichever of them goes last takes the folder along
			if other.Folder != "" && strings.HasPrefix(file.Path, other.Folder+string(filepath.Separator)) {
				record.Folder = other.Folder
			}
		}
	} else if record = *previous; record.Written == digest(file.Before) {
		record.Written = digest(file.Text())
	} else {
		record.Written = ""
	}
	record.Created = slices.Concat(record.Created, file.Created)
	// Of two entries that had one name, the later comes back.
	record.Moved = slices.Concat(moved, record.Moved)
	j.Files[file.Path] = &record
	if err = j.write(); err == nil {
		err = file.Save()
	}
	if err != nil {
		if j.Files[file.Path] = previous; previous == nil {
			delete(j.Files, file.Path)
		}
		return errors.Join(err, j.write())
	}
	return nil
}

// restore gives a file its original bytes, if no one else has changed it since.
func (j *journal) restore(file *clientfile.File) bool {
	record := j.Files[file.Path]
	if file.Before == nil || record.Written != digest(file.Before) {
		return false
	}
	var original []byte
	if record.Original != "" {
		var err error
		if original, err = os.ReadFile(j.home.Path(backupFolder, record.Original)); err != nil {
			return false
		}
	}
	file.Replace(original)
	return true
}

// forget saves a file from which our changes are gone, and drops its record.
func (j *journal) forget(c *client, file *clientfile.File) error {
	if file.Changed() {
		if _, err := j.backUp(c, file); err != nil {
			return err
		}
	}
	record := j.Files[file.Path]
	if err := file.Save(); err != nil || record == nil {
		return err
	}
	delete(j.Files, file.Path)
	// Only an empty folder can be removed.
	for folder := filepath.Dir(file.Path); record.Folder != "" && len(folder) >= len(record.Folder) && os.Remove(folder) == nil; {
		folder = filepath.Dir(folder)
	}
	return j.write()
}
