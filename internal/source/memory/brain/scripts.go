package brain

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// settleTime is the coarsest clock of a file system. Within it, a file can change again and look the same.
const settleTime = 2 * time.Second

// A Script is the note of a saved script.
type Script struct {
	Name, File, Text string
	// Problem says why the note cannot be read.
	Problem string

	info fs.FileInfo // set if any later change of the file would show in it
}

// IsScript reports whether the write was to a saved script.
func (w Written) IsScript() bool {
	return notes.ScriptName(strings.TrimPrefix(w.File, notes.Prefix)) != ""
}

// Scripts returns the saved scripts that the caller's names mean, sorted by name, and the branch to which the caller has
// switched, if any. That does not count as having read them. It runs before every search for a tool, so it looks at no other note.
// It waits for a fetch as other reads do, but no longer than patience.
func (b *Brain) Scripts(ctx context.Context, caller Caller, patience time.Duration) (branch string, scripts []Script, err error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	b.awaitFreshNotes(waiting)
	byName := map[string]Script{}
	err = b.mutex.do(ctx, func() error {
		// An agent whose branch is gone is told so by its next call of a memory tool.
		if branch = b.agent(caller).branch; branch != "" {
			if exists, _ := b.hasBranch(ctx, branch); !exists {
				branch = ""
			}
		}
		v, err := b.viewForReading(ctx, branch)
		if err != nil {
			return err
		}
		scriptsIn := v.scriptsOnBranch
		if v.checkedOut {
			scriptsIn = v.scriptsOnDisk
		}
		for _, folder := range slices.Backward(caller.Scope.Folders()) { // so that the project's hide the shared ones
			found, err := scriptsIn(folder + notes.ScriptsFolder)
			if err != nil {
				return err
			}
			maps.Copy(byName, found)
		}
		return nil
	})
	return branch, slices.SortedFunc(maps.Values(byName), func(a, b Script) int { return strings.Compare(a.Name, b.Name) }), err
}

// scriptsOnDisk reads only the files that have changed since the last time.
func (v *view) scriptsOnDisk(folder string) (map[string]Script, error) {
	entries, _ := os.ReadDir(v.notes.AbsPath(folder)) // Most scopes have no such folder.
	known, found := v.scripts[folder], map[string]Script{}
	for _, entry := range entries {
		file := folder + entry.Name()
		name := notes.ScriptName(file)
		info, err := entry.Info()
		if name == "" || err != nil {
			continue
		}
		if unchanged(known[name].info, info) {
			found[name] = known[name]
		} else if err := v.readScript(file, found); err != nil {
			return nil, err
		}
	}
	v.scripts[folder] = found
	return found, nil
}

func (v *view) scriptsOnBranch(folder string) (map[string]Script, error) {
	entries, err := v.entries()
	if err != nil {
		return nil, err
	}
	var files []string
	for file := range entries {
		if strings.HasPrefix(file, folder) && path.Dir(file)+"/" == folder && notes.ScriptName(file) != "" {
			files = append(files, file)
		}
	}
	found := map[string]Script{}
	err = v.loadCommitted(v.tip, files)
	for i := 0; err == nil && i < len(files); i++ {
		err = v.readScript(files[i], found)
	}
	return found, err
}

// readScript adds a script to those found. One that cannot be read is added too, so that it still hides a shared one and can say why it fails.
func (v *view) readScript(file string, found map[string]Script) error {
	n, err := v.note(file)
	script := Script{Name: notes.ScriptName(file), File: file, Text: n.text()}
	switch {
	case isNoteError(err):
		script.Problem = err.Error()
	case err != nil || !n.exists():
		return err
	case n.info != nil && time.Since(n.info.ModTime()) > settleTime:
		script.info = n.info
	}
	found[script.Name] = script
	return nil
}
