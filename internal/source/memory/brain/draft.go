package brain

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A draft is the uncommitted writes of a branch that is not checked out. Their texts are in the private history.
type draft struct {
	Version int                    `json:"version"`
	Branch  string                 `json:"branch"`
	Tip     string                 `json:"tip"` // the commit that it was made on
	Notes   map[string]draftedNote `json:"notes"`
}

type draftedNote struct {
	Base history.ID `json:"base,omitzero"` // as that commit has it
	Text history.ID `json:"text,omitzero"`
}

func draftFile(branch string) string { return filepath.Join(draftsFolder, Digest(branch)+".json") }

// drafts returns the draft of every branch that has one.
func (b *Brain) drafts() (drafts []draft, err error) {
	entries, _ := os.ReadDir(b.repo.StatePath(draftsFolder))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" { // a crash may have left half a file under another name
			var d draft
			if err := b.readState(filepath.Join(draftsFolder, entry.Name()), &d); err != nil {
				return nil, err
			}
			drafts = append(drafts, d)
		}
	}
	return drafts, nil
}

func (b *Brain) saveDraft(d draft) error {
	maps.DeleteFunc(d.Notes, func(_ string, n draftedNote) bool { return n.Base == n.Text })
	if len(d.Notes) == 0 {
		return b.removeState(draftFile(d.Branch))
	}
	d.Version = 1
	return b.writeState(draftFile(d.Branch), d)
}

// setDrafted makes next the branch's version of the note that is now current.
func (v *view) setDrafted(current, next note) error {
	drafted, ok := v.draft.Notes[next.file]
	if !ok {
		drafted.Base = current.id
	}
	if len(v.draft.Notes) == 0 {
		v.draft = draft{Branch: v.branch, Tip: v.tip, Notes: map[string]draftedNote{}}
	}
	v.draft.Notes[next.file] = draftedNote{drafted.Base, next.id}
	return v.saveDraft(v.draft)
}

// draftIsOutdated reports whether the branch moved, or was checked out, under its draft.
func (v *view) draftIsOutdated() bool {
	return len(v.draft.Notes) > 0 && (v.checkedOut || v.draft.Tip != v.tip)
}

// rebaseDraft merges the writes of an outdated draft into the branch as it is now.
func (v *view) rebaseDraft(m *merge) error {
	if !v.draftIsOutdated() {
		return nil
	}
	carried := draft{Branch: v.branch, Tip: v.tip, Notes: map[string]draftedNote{}}
	for file, drafted := range v.draft.Notes {
		base, baseErr := v.storedNote(file, drafted.Base)
		ours, oursErr := v.storedNote(file, drafted.Text)
		var current note
		var err error
		if v.checkedOut {
			if current, err = v.noteOnDisk(file); err == nil && !current.exists() {
				err = v.notes.CheckRoom(file)
			}
		} else {
			current, err = v.noteIn(v.tip, file)
		}
		if isNoteError(err) { // one note that has no place must not bar the branch, and its write stays in history
			v.options.Log.Warn("cannot carry an uncommitted write over to its branch", "error", err)
			continue
		}
		if err := cmp.Or(err, baseErr, oursErr); err != nil {
			return err
		}
		var merged note
		if !base.exists() && current.exists() && v.isIgnored(file) {
			// A private text must not get into a file that git tracks. In a draft it is safe, and otherwise it stays in history.
			if merged = ours; v.checkedOut {
				merged = current
			}
		} else if m.rewritten {
			merged = m.mergeFile(notes.Prefix+file, base, ours, current)
		} else {
			merged = (&merge{view: v, label: "uncommitted writes"}).mergeFile(notes.Prefix+file, base, current, ours)
		}
		if v.checkedOut {
			err = v.replaceWithBackup(notes.Prefix+file, current, merged)
		} else {
			carried.Notes[file] = draftedNote{current.id, merged.id}
			err = v.storeTexts(current, merged)
		}
		if err != nil {
			return err
		}
	}
	v.draft = carried
	return v.saveDraft(carried)
}
