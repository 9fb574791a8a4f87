package brain

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// HeldBack is a changed file that stays out of commits. The other notes are committed without it.
type HeldBack struct {
	File   string `json:"file"`
	Branch string `json:"branch"`
	Reason string `json:"reason"`
}

// These reasons come from git, so only another commit can tell whether they still hold.
const (
	gitIgnores = "is ignored by git"
	gitRefuses = "is refused by git"
)

func refusedByGit(cause error) string {
	return fmt.Sprintf("%s: %.300s", gitRefuses, strings.TrimPrefix(cause.Error(), "git: "))
}

// keyIn says why a note must not leave this machine, if there is a cause.
func (b *Brain) keyIn(n note) string {
	if n.exists() {
		for _, text := range []string{n.file, n.text()} {
			if kind, found := b.options.FindKey(text); found {
				return "holds " + kind
			}
		}
	}
	return ""
}

// obstacleOnDisk says why a path in the folder of notes cannot be committed, if that is worth telling.
func (b *Brain) obstacleOnDisk(path string) string {
	file, isNote := noteAt(path)
	visible := notes.IsNote(strings.TrimSuffix(file, "/") + "/any.md")
	if info, err := os.Lstat(b.repo.Locate(path)); err == nil && !info.Mode().IsRegular() && (isNote || visible) {
		return "is a link, a submodule or another repository"
	}
	if !isNote {
		return ""
	}
	n, err := b.noteOnDisk(file)
	if err != nil {
		return "cannot be read: " + err.Error()
	}
	return b.keyIn(n)
}

type heldBackList struct {
	Version int        `json:"version"`
	Files   []HeldBack `json:"files"`
}

// holdBack records for the status what is now held back of some notes of the branch, or with nil of all.
func (v *view) holdBack(held []HeldBack, only []string) {
	var list heldBackList
	_ = v.readState(heldBackFile, &list) // a damaged list is replaced
	looked := setOf(pathsOf(only))
	files := append(slices.DeleteFunc(slices.Clone(list.Files), func(h HeldBack) bool {
		return h.Branch == v.branch && (only == nil || looked[h.File])
	}), held...)
	if slices.Equal(files, list.Files) {
		return
	}
	if err := v.writeState(heldBackFile, heldBackList{1, files}); err != nil {
		v.options.Log.Warn("cannot save which notes stay out of commits", "error", err)
	}
}

// heldBack returns what stays out of commits, without what has been mended since it was recorded.
func (b *Brain) heldBack(ctx context.Context) (held []HeldBack, err error) {
	var list heldBackList
	_ = b.readState(heldBackFile, &list) // the next commit replaces a damaged list
	for _, h := range list.Files[:min(len(list.Files), maxListed)] {
		v, err := b.load(ctx, h.Branch)
		if err != nil {
			return nil, err
		}
		file, _ := noteAt(h.File)
		switch _, drafted := v.draft.Notes[file]; {
		case !v.checkedOut && !drafted:
			continue
		case h.Reason == gitIgnores || strings.HasPrefix(h.Reason, gitRefuses):
		case v.checkedOut:
			h.Reason = b.obstacleOnDisk(h.File)
		default:
			n, _ := v.note(file)
			h.Reason = b.keyIn(n)
		}
		if h.Reason != "" {
			held = append(held, h)
		}
	}
	return held, nil
}
