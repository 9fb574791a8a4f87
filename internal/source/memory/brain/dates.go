package brain

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/passages"
)

// datingTimeout bounds how long the first search reads a long history.
const datingTimeout = time.Second

// dateOf returns the day on which a passage was written: the one in its heading or its note's name, or else that of the note's last change.
func (v *view) dateOf(passage passages.Passage, n note) string {
	changed, known := v.commitTimes()[version{passage.File, string(n.id)}]
	switch {
	case n.info != nil && (!known || n.info.ModTime().Before(changed)):
		changed = n.info.ModTime()
	case !known:
		changed = v.lastChangeOnBranch(passage.File)
	}
	return cmp.Or(passage.Date, changed.Local().Format(time.DateOnly))
}

// commitTimes says when each note of the last commit was changed, which after a clone is long before its file was.
// Git is asked once, since a search could not afford it each time. For later changes the file's time is right.
func (v *view) commitTimes() map[version]time.Time {
	f := v.searchIndex
	if f.commitTimes != nil {
		return f.commitTimes
	}
	f.commitTimes = map[version]time.Time{}
	entries, _ := v.listing(v.tip) // Without them, the files' times serve.
	ctx, cancel := context.WithTimeout(v.ctx, datingTimeout)
	defer cancel()
	for commit, err := range v.repo.Log(ctx, v.tip, []string{notes.Prefix}) {
		for path := range commit.Files {
			file := strings.TrimPrefix(path, notes.Prefix)
			if key := (version{file, entries[file].ID}); key.id != "" && f.commitTimes[key].IsZero() {
				f.commitTimes[key] = commit.Time
			}
		}
		if err != nil || len(f.commitTimes) >= len(entries) {
			break
		}
	}
	return f.commitTimes
}

// lastChangeOnBranch is for a note that has no file. One that is not committed yet was written a moment ago.
func (v *view) lastChangeOnBranch(file string) time.Time {
	if _, drafted := v.draft.Notes[file]; !drafted {
		for commit := range v.repo.Log(v.ctx, v.tip, []string{notes.Prefix + file}) {
			if _, changed := commit.Files[notes.Prefix+file]; changed {
				return commit.Time
			}
		}
	}
	return time.Now()
}
