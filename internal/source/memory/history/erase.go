package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/robustio"
	"go.etcd.io/bbolt"
)

// Versions are trimmed once they are this old, or once newer ones hold this many bytes.
const (
	KeptFor   = 90 * 24 * time.Hour
	KeptBytes = 512 << 20
)

// Trim drops the records that were made before a time, and those beyond keptBytes of newer text. It never
// drops a migrated one, or the last text of a note on a branch, or a text that is named in needed.
func (t *Tx) Trim(before time.Time, keptBytes int, needed map[ID]bool) {
	type note struct{ branch, file string }
	hasText, dropped, total := map[note]bool{}, map[ID]bool{}, 0
	seen := map[note]bool{}
	t.dropRecords(func(r Record) bool {
		key := note{r.Branch, r.File}
		lastCopy := !seen[key] || r.Text != "" && !hasText[key]
		seen[key], hasText[key] = true, hasText[key] || r.Text != ""
		if r.Text != "" && !needed[r.Text] && !dropped[r.Text] {
			total += len(t.bucket(texts).Get([]byte(r.Text)))
		}
		if r.Migrated || lastCopy || r.Time.After(before) && total <= keptBytes {
			needed[r.Text] = true
			return false
		}
		dropped[r.Text] = true
		return true
	})
	t.dropTexts(func(_ string, id ID, used time.Time) bool { return !needed[id] && (dropped[id] || used.Before(before)) })
}

// Forget drops every record and text of some files, and returns how many records those were.
// Their bytes stay in the file until [Store.CloseCompacted].
func (t *Tx) Forget(files []string) int {
	t.dropTexts(func(file string, _ ID, _ time.Time) bool { return slices.Contains(files, file) })
	return t.dropRecords(func(r Record) bool { return slices.Contains(files, r.File) })
}

// dropRecords passes the records to drop newest first.
func (t *Tx) dropRecords(drop func(Record) bool) int {
	files := map[string]string{} // by number
	for number, r := range t.numbered {
		if drop(r) {
			files[string(number)] = r.File
		}
	}
	for number, file := range files {
		t.check(t.bucket(records).Delete([]byte(number)))
		t.check(t.bucket(byNote).Delete(noteKey(file, []byte(number))))
	}
	return len(files)
}

// dropTexts takes texts away from notes, and deletes those that no other note has too.
func (t *Tx) dropTexts(drop func(file string, id ID, used time.Time) bool) {
	var dropped [][]byte
	kept := map[string]bool{}
	t.check(t.bucket(uses).ForEach(func(key, used []byte) error {
		file, id, _ := strings.Cut(string(key), "\x00")
		if drop(file, ID(id), time.Unix(int64(binary.BigEndian.Uint64(used)), 0)) {
			dropped = append(dropped, bytes.Clone(key))
		} else {
			kept[id] = true
		}
		return nil
	}))
	for _, key := range dropped {
		t.check(t.bucket(uses).Delete(key))
		if _, id, _ := bytes.Cut(key, []byte{0}); !kept[string(id)] {
			t.check(t.bucket(texts).Delete(id))
		}
	}
}

// CloseCompacted closes the store, and replaces its file with one that has no trace of what was dropped.
func (s *Store) CloseCompacted() error {
	path := s.db.Path()
	fresh := path + ".new"
	os.Remove(fresh) // a crash may have left one
	defer os.Remove(fresh)
	copied, err := bbolt.Open(fresh, 0o600, nil)
	if err == nil {
		err = errors.Join(bbolt.Compact(copied, s.db, 32<<20), copied.Close())
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	return robustio.Rename(fresh, path)
}
