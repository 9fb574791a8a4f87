package history

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTrimKeepsWhatIsRecentMigratedOrTheOnlyCopy(t *testing.T) {
	now := time.Now()
	old := now.Add(-KeptFor - time.Hour)
	for keptBytes, want := range map[int]string{
		KeptBytes: "migrated, deleted last, on a branch, recent, newest",
		1:         "migrated, deleted last, on a branch, newest",
	} {
		store, err := Open(filepath.Join(t.TempDir(), "history.db"))
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		var all, kept []string
		err = store.Update(func(tx *Tx) error {
			add := func(text string, r Record) {
				if r.Revision = fmt.Sprint(len(all)); text != "" {
					r.Text, all = IDOf([]byte(text)), append(all, text)
				}
				tx.Add(r, []byte(text))
			}
			add("migrated", Record{File: "a", Time: old, Migrated: true})
			add("deleted first", Record{File: "b", Time: old})
			add("deleted last", Record{File: "b", Time: old})
			add("", Record{File: "b", Time: old})
			add("on a branch", Record{File: "a", Time: old, Branch: "side"})
			add("old", Record{File: "a", Time: old})
			add("base of a draft", Record{File: "a", Time: old})
			add("recent", Record{File: "a", Time: now})
			add("newest", Record{File: "a", Time: now})
			tx.Trim(now.Add(-KeptFor), keptBytes, map[ID]bool{IDOf([]byte("base of a draft")): true})

			for r := range tx.Records() {
				if text, _ := tx.Text(r.Text); r.Text != "" {
					kept = slices.Insert(kept, 0, string(text))
				}
			}
			for _, text := range all {
				if _, found := tx.Text(IDOf([]byte(text))); found != (slices.Contains(kept, text) || text == "base of a draft") {
					t.Errorf("with room for %d bytes, %q is stored: %v", keptBytes, text, found)
				}
			}
			return nil
		})
		if got := strings.Join(kept, ", "); got != want || err != nil {
			t.Errorf("with room for %d bytes, the records are %q (%v)", keptBytes, got, err)
		}
	}
}
