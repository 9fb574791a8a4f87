package brain

import (
	"context"
	"fmt"
	"maps"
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
	gitIgnores   = "is ignored by git"
	gitRefuses   = "is refused by git"
	gitOverlooks = "is ignored here, or hidden from git; to share it, remove the ignore rule and run git update-index --no-skip-worktree on it"
	gitMisses    = "would be ignored or filtered by git as a shared note; add that rule for the project's folder, or commit the note by hand"
)

func refusedByGit(cause error) string {
	return fmt.Sprintf("%s: %.300s", gitRefuses, strings.TrimPrefix(cause.Error(), "git: "))
}

// secretReason describes the secret that a note's name or text holds. It is empty if there is none.
func (b *Brain) secretReason(n note) string {
	if n.exists() {
		for _, text := range []string{n.file, n.text()} {
			if kind, found := b.options.FindKey(text); found {
				return "holds " + kind
			}
		}
	}
	return ""
}

// reasonToHoldBack says why a path in the folder of notes cannot be committed. It is empty for a
// note that can be, and for a file that nobody would take for a note.
func (b *Brain) reasonToHoldBack(path string) string {
	file, isNote := noteAt(path)
	visible := notes.IsNote(strings.TrimSuffix(file, "/") + "/any.md")
	if info, err := os.Lstat(b.repo.AbsPath(path)); err == nil && !info.Mode().IsRegular() && (isNote || visible) {
		return "is a link, a submodule or another repository"
	}
	if !isNote {
		return ""
	}
	n, err := b.noteOnDisk(file)
	if err != nil {
		return "cannot be read: " + err.Error()
	}
	return b.secretReason(n)
}

type heldBackList struct {
	Version int        `json:"version"`
	Files   []HeldBack `json:"files"`
}

// holdBack saves, for the status, what is now held back of the branch's notes that were looked at.
func (v *view) holdBack(held []HeldBack, lookedAt selection) {
	var list heldBackList
	_ = v.readState(heldBackFile, &list) // a damaged list is replaced
	files := append(slices.DeleteFunc(slices.Clone(list.Files), func(h HeldBack) bool {
		return h.Branch == v.branch && lookedAt(strings.TrimPrefix(h.File, notes.Prefix))
	}), held...)
	if slices.Equal(files, list.Files) {
		return
	}
	if err := v.writeState(heldBackFile, heldBackList{1, files}); err != nil {
		v.options.Log.Warn("cannot save which notes stay out of commits", "error", err)
	}
}

// heldBack returns what stays out of commits, without what has been mended since it was recorded.
func (b *Brain) heldBack(ctx context.Context, scope notes.Scope) (held []HeldBack, err error) {
	var list heldBackList
	_ = b.readState(heldBackFile, &list) // the next commit replaces a damaged list
	for _, h := range heldBackIn(scope, list.Files) {
		v, err := b.loadView(ctx, h.Branch)
		if err != nil {
			return nil, err
		}
		file, _ := noteAt(h.File)
		switch _, drafted := v.draft.Notes[file]; {
		case !v.checkedOut && !drafted:
			continue
		case h.Reason == gitIgnores || h.Reason == gitMisses || h.Reason == gitOverlooks || strings.HasPrefix(h.Reason, gitRefuses):
		case v.checkedOut:
			h.Reason = b.reasonToHoldBack(h.File)
		default:
			n, _ := v.note(file)
			h.Reason = b.secretReason(n)
		}
		if h.Reason != "" {
			held = append(held, h)
		}
	}
	return held, nil
}

// privateByRules says, for those of some paths that git's rules keep private, why. It goes further than git add in two ways.
// An ignore rule holds for a tracked note too, which another machine may have added. And a rule for a shared note, such as
// models/public/private/**, holds for a project's note of that name.
func (b *Brain) privateByRules(ctx context.Context, paths []string) (reasons map[string]string, err error) {
	asShared := map[string]string{}
	for _, path := range paths {
		if folder, rest := notes.Split(strings.TrimPrefix(path, notes.Prefix)); folder != "" {
			asShared[path] = notes.Prefix + rest
		}
	}
	all := slices.AppendSeq(slices.Clone(paths), maps.Values(asShared))
	ignored, err := b.repo.Ignored(ctx, all...)
	var filters map[string]string
	if err == nil && len(asShared) > 0 {
		filters, err = b.repo.Filters(ctx, all)
	}
	reasons = map[string]string{}
	for _, path := range paths {
		if shared := asShared[path]; ignored[path] {
			reasons[path] = gitIgnores
		} else if ignored[shared] || filters[shared] != "" && filters[path] == "" {
			reasons[path] = gitMisses
		}
	}
	return reasons, err
}
