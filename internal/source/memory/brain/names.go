package brain

import (
	"cmp"
	"path"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// find returns the note that a name means. If there is none, its file is where a new one would go.
func (v *view) find(name string, at func(file string) (note, error)) (note, error) {
	files, err := v.scope.Candidates(name)
	if err != nil {
		return note{}, err
	}
	for _, file := range files {
		if n, err := at(file); err != nil || n.exists() {
			return n, err
		}
	}
	fresh := files[0]
	if given := notes.Name(fresh); strings.HasSuffix(given, ".md") && notes.IsNote(given) {
		fresh = given
	}
	return note{file: fresh}, notes.CheckPortable(notes.Name(fresh))
}

// noteAt returns the note that a path of the repository is, if it is one.
func noteAt(path string) (file string, ok bool) {
	file, ok = strings.CutPrefix(path, notes.Prefix)
	return file, ok && notes.IsNote(file)
}

func isNoNote(path string) bool { _, ok := noteAt(path); return !ok }

// pathsOf returns where notes are in the repository.
func pathsOf(files []string) (paths []string) {
	for _, file := range files {
		paths = append(paths, notes.Prefix+file)
	}
	return paths
}

func (v *view) namesOf(files []string) (names []string) {
	for _, file := range files {
		names = append(names, v.scope.Name(file))
	}
	return names
}

// checkPlace refuses a new note whose path collides with another, here or on a system that ignores case.
func (v *view) checkPlace(n note) error {
	if v.checkedOut {
		// Where the file system ignores case, a note is also found under a wrong spelling.
		if err := v.notes.CheckSpelling(n.file); err != nil || n.exists() {
			return err
		}
		return cmp.Or(v.notes.CheckRoom(n.file), v.checkWritten(notes.Prefix+n.file))
	}
	entries, err := v.entries()
	if err != nil || n.exists() {
		return err
	}
	parts := strings.Split(n.file, "/")
	for other := range entries {
		others := strings.Split(other, "/")
		same := 0
		for same < min(len(parts), len(others)) && parts[same] == others[same] {
			same++
		}
		if same == len(parts) || same == len(others) {
			return notes.NoRoom(n.file)
		}
		if notes.Fold(parts[same]) == notes.Fold(others[same]) {
			return notes.CaseClash(path.Join(parts[:same+1]...), path.Join(others[:same+1]...))
		}
	}
	return nil
}
