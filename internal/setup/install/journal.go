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

// A Journal records what is needed to undo our changes to clients' files. docs/install.md has its format.
type Journal struct {
	Version int                    `json:"version"`
	Files   map[string]*fileRecord `json:"files"`
	// Sources are those that import added to the config, by name.
	Sources map[string]*SourceRecord `json:"sources,omitzero"`

	Home home.Dir `json:"-"`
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
	Moved   []MovedServer `json:"moved,omitzero"`
}

// A MovedServer is an entry that import took out of a client's file.
type MovedServer struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Text   string `json:"text"` // the entry as it stood in the file
}

// ReadJournal returns the journal of a home, which is empty if nothing was installed. To change it, use [Report.WithJournal].
func ReadJournal(dir home.Dir) (*Journal, error) {
	j := &Journal{Version: journalVersion, Files: map[string]*fileRecord{}, Sources: map[string]*SourceRecord{}, Home: dir}
	if err := home.ReadJSON(dir.Path(journalFile), journalVersion, j); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return j, err
	}
	return j, nil
}

// WithJournal runs use under a lock, so that one process at a time changes clients' files.
// It returns the report's lines and errors.
func (r *Report) WithJournal(setup Setup, use func(*Journal)) (string, error) {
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
	j, err := ReadJournal(setup.Home)
	if err != nil {
		return "", err
	}
	use(j)
	return r.result()
}

// Write saves the journal.
func (j *Journal) Write() error { return home.WriteJSON(j.Home.Path(journalFile), j) }

func (j *Journal) filesOf(c *Client) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.Files)), func(path string) bool { return j.Files[path].Client != c.Name })
}

// Digest returns the SHA-256 of a text, in hex.
func Digest(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

// BackUp copies the file as it is on disk, and returns the copy's path below the backup folder.
func (j *Journal) BackUp(c *Client, file *clientfile.File) (string, error) {
	if file.Before == nil {
		return "", nil
	}
	name := fmt.Sprintf("%s/%s-%.8s-%s", c.Name, time.Now().Format("20060102-150405"), Digest(file.Before), filepath.Base(file.Path))
	path := j.Home.Path(backupFolder, name)
	if err := home.WriteFile(path, file.Before); err != nil {
		return "", fmt.Errorf("cannot keep a backup: %w", err)
	}
	return name, os.Chmod(path, file.Mode)
}

// SaveFile backs up and saves a changed file. It writes the journal before the file, so that a crash in between loses no server.
func (j *Journal) SaveFile(c *Client, file *clientfile.File, moved []MovedServer) error {
	if err := file.Check(); err != nil || !file.Changed() {
		return err
	}
	backup, err := j.BackUp(c, file)
	if err != nil {
		return err
	}
	previous := j.Files[file.Path]
	record := fileRecord{Client: c.Name, Original: backup, Written: Digest(file.Text())}
	if previous == nil {
		for folder := filepath.Dir(file.Path); !clientfile.Exists(folder) && folder != record.Folder; folder = filepath.Dir(folder) {
			record.Folder = folder
		}
		for _, other := range j.Files { // the folder is removed with the last of our files in it
			if other.Folder != "" && strings.HasPrefix(file.Path, other.Folder+string(filepath.Separator)) {
				record.Folder = other.Folder
			}
		}
	} else if record = *previous; record.Written == Digest(file.Before) {
		record.Written = Digest(file.Text())
	} else {
		record.Written = ""
	}
	record.Created = slices.Concat(record.Created, file.Created)
	// If two moved entries had the same name, uninstall restores the later one.
	record.Moved = slices.Concat(moved, record.Moved)
	j.Files[file.Path] = &record
	if err = j.Write(); err == nil {
		err = file.Save()
	}
	if err != nil {
		if j.Files[file.Path] = previous; previous == nil {
			delete(j.Files, file.Path)
		}
		return errors.Join(err, j.Write())
	}
	return nil
}

// restore gives a file its original bytes, if no one else has changed it since.
func (j *Journal) restore(file *clientfile.File) bool {
	record := j.Files[file.Path]
	if file.Before == nil || record.Written != Digest(file.Before) {
		return false
	}
	var original []byte
	if record.Original != "" {
		var err error
		if original, err = os.ReadFile(j.Home.Path(backupFolder, record.Original)); err != nil {
			return false
		}
	}
	file.Replace(original)
	return true
}

// saveAndDropRecord saves a file from which our changes are gone, and drops its record.
func (j *Journal) saveAndDropRecord(c *Client, file *clientfile.File) error {
	if file.Changed() {
		if _, err := j.BackUp(c, file); err != nil {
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
	return j.Write()
}
