package brain

import (
	"errors"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/textmerge"
)

// mergeTrees returns our tree with the changes from base to theirs.
func (m *merge) mergeTrees(base, ours, theirs string) (string, error) {
	own, ownErr := m.repo.Diff(m.ctx, base, ours)
	incoming, err := m.repo.Diff(m.ctx, base, theirs)
	if err := errors.Join(err, ownErr); err != nil {
		return "", err
	}
	changed, folders := map[string]gitrepo.Entry{}, map[string]bool{}
	for _, change := range own {
		changed[change.Path] = change.New
		for _, folder := range foldersOf(change.Path) {
			folders[folder] = folders[folder] || change.New.ID != ""
		}
	}
	var changes []gitrepo.Change
	for _, change := range incoming {
		entry, both := changed[change.Path]
		underFile := slices.ContainsFunc(foldersOf(change.Path), func(folder string) bool { return changed[folder].ID != "" })
		switch {
		case change.New.ID != "" && (underFile || folders[change.Path]): // a file on one side is a folder on the other
			m.conflict(change.Path)
			continue
		case both && entry.ID == change.New.ID:
			continue
		case both && entry.ID != "":
			if change.New, err = m.mergeEntry(change, entry); err != nil {
				return "", err
			}
		}
		changes = append(changes, change)
	}
	return m.repo.EditTree(m.ctx, ours, changes)
}

// foldersOf returns the folders that a path lies in, the outermost first.
func foldersOf(path string) (folders []string) {
	for i := range len(path) {
		if path[i] == '/' {
			folders = append(folders, path[:i])
		}
	}
	return folders
}

func (m *merge) conflict(path string) { m.outcome.Conflicts = append(m.outcome.Conflicts, path) }

// mergeEntry merges a committed file that both sides changed. Filters apply, so an encrypted note is merged as text.
func (m *merge) mergeEntry(change gitrepo.Change, ours gitrepo.Entry) (gitrepo.Entry, error) {
	sides, readable, err := m.contentsOf(change.Path, change.Old, ours, change.New)
	if err != nil || !readable {
		m.conflict(change.Path) // their version stays in their commit
		return ours, err
	}
	switch merged := m.mergeFile(change.Path, sides[0], sides[1], sides[2]); merged.id {
	case sides[1].id:
		return ours, nil
	case sides[2].id:
		return change.New, nil
	default:
		ours.ID, err = m.repo.AddBlob(m.ctx, change.Path, merged.content)
		return ours, err
	}
}

// contentsOf returns versions of one path. They are not readable if one is no plain file, or git refuses it.
func (m *merge) contentsOf(path string, entries ...gitrepo.Entry) (sides []note, readable bool, err error) {
	if slices.ContainsFunc(entries, func(entry gitrepo.Entry) bool { return entry.ID != "" && !entry.IsFile() }) {
		return nil, false, nil
	}
	sides = make([]note, len(entries))
	refused, err := gitrepo.RefusedItems([]string{path}, func([]string) error {
		for i, entry := range entries {
			contents, err := m.repo.Contents(m.ctx, map[string]gitrepo.Entry{path: entry})
			if err != nil {
				return err
			}
			if entry.ID != "" {
				sides[i] = newNote("", contents[path])
			}
		}
		return nil
	})
	return sides, len(refused) == 0, err
}

// mergeFile returns what a file becomes that both sides may have changed. Of one that is no text, ours stays.
func (m *merge) mergeFile(path string, base, ours, theirs note) note {
	switch {
	case ours.id == theirs.id || base.id == theirs.id:
		return ours
	case ours.id == base.id || !ours.exists():
		return theirs
	case !theirs.exists() && !m.rewritten:
		return ours
	case !isText(path, ours) || !isText(path, theirs) || haveTwoAuthors(path, ours, theirs):
		m.conflict(path)
		return ours
	}
	baseText, ourText := base.text(), ours.text()
	if m.rewritten {
		baseText, ourText = withoutDroppedLines(baseText, ourText, theirs.text())
	}
	report := func(into, branch string) {
		if len(m.clashes) < maxClashes {
			name := m.scope.Name(strings.TrimPrefix(path, notes.Prefix))
			m.clashes = append(m.clashes, conflictingLines{name, display.Shorten(into, maxClashBytes), display.Shorten(branch, maxClashBytes)})
		}
	}
	text, clashed := textmerge.MergeReporting(baseText, textmerge.Side{Label: m.branch, Text: ourText}, textmerge.Side{Label: m.label, Text: theirs.text()}, report)
	if clashed {
		m.conflict(path)
	}
	if !theirs.exists() && strings.TrimSpace(text) == "" {
		return theirs
	}
	return newNote(ours.file, []byte(text))
}

// isText reports whether a file can be merged by lines. It must be no larger than a note, and be named like one or hold no NUL.
func isText(path string, n note) bool {
	return len(n.content) <= notes.MaxBytes && (notes.HasExtension(path) || !slices.Contains(n.content, 0))
}
