package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// FileMode is the mode of a plain file that is not executable.
const FileMode = "100644"

// An Entry is what a tree holds at a path. The zero Entry stands for nothing.
type Entry struct{ Mode, ID string }

// IsFile reports whether the entry is a plain file, and not a link or a submodule.
func (e Entry) IsFile() bool { return strings.HasPrefix(e.Mode, "100") }

// A Change is a path at which two trees differ.
type Change struct {
	Path     string
	Old, New Entry
}

// Files returns what a commit holds below a folder, by the rest of the paths.
func (r *Repo) Files(ctx context.Context, commit, folder string) (map[string]Entry, error) {
	files := map[string]Entry{}
	if commit == "" {
		return files, nil
	}
	output, err := r.Git(ctx, "ls-tree", "-r", "-z", commit, "--", folder)
	if errors.Is(err, ErrNoGit) {
		return withoutGit(r, func(o Objects) (map[string]Entry, error) { return o.files(commit, folder) })
	}
	for _, line := range fields(output) {
		entry, path, _ := strings.Cut(line, "\t")
		if words := strings.Fields(entry); len(words) == 3 {
			files[strings.TrimPrefix(path, folder)] = Entry{words[0], words[2]}
		}
	}
	return files, err
}

// Diff returns how two commits or trees differ.
func (r *Repo) Diff(ctx context.Context, from, to string) (changes []Change, err error) {
	if from, err = r.orEmptyTree(ctx, from); err != nil {
		return nil, err
	}
	return r.changes(ctx, "diff-tree", "-r", from, to)
}

// changes runs one of git's commands that compare, and parses its raw output.
func (r *Repo) changes(ctx context.Context, arguments ...string) (changes []Change, err error) {
	output, err := r.Git(ctx, append(arguments, "--raw", "--no-abbrev", "-z", "--no-renames", "--ignore-submodules=none", "--")...)
	entry := func(mode, id string) Entry {
		if mode == "000000" {
			return Entry{}
		}
		return Entry{mode, id}
	}
	for rest := fields(output); len(rest) >= 2 && err == nil; rest = rest[2:] {
		words := strings.Fields(rest[0][1:]) // :MODE MODE ID ID STATUS
		if words[4] == "U" {
			return nil, fmt.Errorf("%w in %s, so commits wait; the owner must resolve it and run git add", ErrUnmerged, rest[1])
		}
		changes = append(changes, Change{rest[1], entry(words[0], words[2]), entry(words[1], words[3])})
	}
	return changes, err
}

func (r *Repo) orEmptyTree(ctx context.Context, tree string) (string, error) {
	if tree != "" {
		return tree, nil
	}
	id, err := r.Git(ctx, "mktree")
	return strings.TrimSpace(id), err
}

// indexInfo is the command that makes an index hold the new side of each change.
func indexInfo(changes []Change) command {
	var input strings.Builder
	for _, change := range changes {
		entry := change.New
		if entry.ID == "" {
			entry = Entry{"0", change.Old.ID}
		}
		fmt.Fprintf(&input, "%s %s\t%s\x00", entry.Mode, entry.ID, change.Path)
	}
	return command{arguments: []string{"update-index", "-z", "--index-info"}, input: input.String()}
}

// inScratchIndex runs commands on an index of their own in a folder, and returns the last one's output.
func (r *Repo) inScratchIndex(ctx context.Context, folder string, commands ...command) (output string, err error) {
	for _, c := range commands {
		c.arguments = append([]string{"-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"}, c.arguments...)
		c.variables = []string{"GIT_INDEX_FILE=" + filepath.Join(folder, "index")}
		if output, err = r.run(ctx, c); err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(output), nil
}

// EditTree returns the tree of a commit, or another tree, with changes.
func (r *Repo) EditTree(ctx context.Context, tree string, changes []Change) (string, error) {
	tree, err := r.orEmptyTree(ctx, tree) // which also stores it, as write-tree would not
	if err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp(r.TempFolder(), "")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(folder)
	return r.inScratchIndex(ctx, folder, command{arguments: []string{"read-tree", tree}}, indexInfo(changes), command{arguments: []string{"write-tree"}})
}

// Contents returns files as git would check them out, after its filters, by their paths.
func (r *Repo) Contents(ctx context.Context, files map[string]Entry) (map[string][]byte, error) {
	var changes []Change
	for path, entry := range files {
		if entry.IsFile() {
			changes = append(changes, Change{Path: path, New: entry})
		}
	}
	if len(changes) == 0 {
		return nil, nil
	}
	folder, err := os.MkdirTemp(r.TempFolder(), "")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	// Git has no way to stream many filtered files, so it writes them into a folder.
	target := filepath.Join(folder, "files")
	checkout := command{arguments: []string{"checkout-index", "--all", "--prefix=" + filepath.ToSlash(target) + "/"}}
	if _, err := r.inScratchIndex(ctx, folder, indexInfo(changes), checkout); errors.Is(err, ErrNoGit) {
		return withoutGit(r, func(o Objects) (map[string][]byte, error) { return o.contents(changes) })
	} else if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(target) // git skips a path that would lead outside, and so must the reading
	if err != nil {
		return nil, err
	}
	defer root.Close()
	contents := make(map[string][]byte, len(changes))
	for _, change := range changes {
		if contents[change.Path], err = root.ReadFile(change.Path); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

// Blob returns a blob as it is stored, before any filter.
func (r *Repo) Blob(ctx context.Context, id string) ([]byte, error) {
	content, err := r.Git(ctx, "cat-file", "blob", id)
	if errors.Is(err, ErrNoGit) {
		return withoutGit(r, func(o Objects) ([]byte, error) { return o.Blob(id) })
	}
	return []byte(content), err
}

// AddBlob stores content as git would store a file at that path, after its filters.
func (r *Repo) AddBlob(ctx context.Context, path string, content []byte) (string, error) {
	id, err := r.run(ctx, command{arguments: []string{"hash-object", "-w", "--stdin", "--path=" + path}, input: string(content)})
	return strings.TrimSpace(id), err
}
