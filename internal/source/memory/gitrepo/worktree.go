package gitrepo

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
)

// UnfinishedCommand names the git command that a person has begun and not finished, if any.
func (r *Repo) UnfinishedCommand() string {
	for _, sign := range [...][2]string{
		{"MERGE_HEAD", "merge"}, {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
		{"rebase-merge", "rebase"}, {"rebase-apply", "rebase"},
	} {
		if exists(filepath.Join(r.gitDir, sign[0])) {
			return sign[1]
		}
	}
	return ""
}

// Sparse reports whether the working tree may be a sparse checkout.
func (r *Repo) Sparse() bool { return exists(filepath.Join(r.gitDir, "info", "sparse-checkout")) }

// Tracks reports whether the index has a path.
func (r *Repo) Tracks(ctx context.Context, path string) (bool, error) {
	output, err := r.Git(ctx, "--literal-pathspecs", "ls-files", "--", path)
	return output != "", err
}

// SparseExcludes reports whether a sparse checkout keeps a committed file off the disk.
func (r *Repo) SparseExcludes(ctx context.Context, path string) bool {
	if !r.Sparse() {
		return false
	}
	output, _ := r.Git(ctx, "--literal-pathspecs", "ls-files", "-t", "--", path)
	return strings.HasPrefix(output, "S ")
}

// Status returns the set of files at or below a path that differ from the last commit and are not ignored. The path "." means all.
func (r *Repo) Status(ctx context.Context, path string) (map[string]bool, error) {
	output, err := r.compare(ctx, command{arguments: []string{"--literal-pathspecs", "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=none", "--", path}})
	changed := map[string]bool{}
	for _, line := range fields(output) {
		changed[line[3:]] = true
	}
	return changed, err
}

// HiddenFromStatus returns the files that git was told not to look at, and that Status therefore leaves out.
func (r *Repo) HiddenFromStatus(ctx context.Context) (paths []string, err error) {
	output, err := r.Git(ctx, "ls-files", "-z", "-v")
	for _, line := range fields(output) {
		if line[0] != 'H' {
			paths = append(paths, line[2:])
		}
	}
	return paths, err
}

// Ignored returns the set of those paths that git's ignore rules name. A path that git cannot judge,
// such as one behind a link, counts as ignored.
func (r *Repo) Ignored(ctx context.Context, paths ...string) (map[string]bool, error) {
	ignored := map[string]bool{}
	refused, err := RefusedItems(paths, func(paths []string) error {
		output, err := r.run(ctx, command{arguments: []string{"check-ignore", "--no-index", "-z", "--stdin"}, input: joinFields(paths)})
		for _, path := range fields(output) {
			ignored[path] = true
		}
		if exitedWithOne(err) {
			return nil
		}
		return err
	})
	for path := range refused {
		ignored[path] = true
	}
	return ignored, err
}

// Filters returns the name of the filter that git's attributes give each of some paths, if they give it one.
func (r *Repo) Filters(ctx context.Context, paths []string) (map[string]string, error) {
	output, err := r.run(ctx, command{arguments: []string{"check-attr", "-z", "--stdin", "filter"}, input: joinFields(paths)})
	filters := map[string]string{}
	for rest := strings.Split(output, "\x00"); len(rest) >= 3; rest = rest[3:] {
		if rest[2] != "unspecified" && rest[2] != "unset" {
			filters[rest[0]] = rest[2]
		}
	}
	return filters, err
}

// Stage makes the index hold files as they are on disk, after git's filters.
func (r *Repo) Stage(ctx context.Context, paths []string) error {
	_, err := r.run(ctx, command{arguments: []string{"update-index", "--add", "--remove", "--replace", "-z", "--stdin"}, input: joinFields(paths)})
	return err
}

// Staged returns how the index differs from the last commit. It fails with ErrUnmerged while a person has a conflict to resolve.
func (r *Repo) Staged(ctx context.Context) ([]Change, error) {
	return r.changes(ctx, "diff", "--cached")
}

var commitCommand = []string{"--literal-pathspecs", "-c", "gc.auto=0", "commit", "--quiet", "--cleanup=whitespace"}

// CommitIndex commits what is staged.
func (r *Repo) CommitIndex(ctx context.Context, message string) error {
	_, err := r.commit(ctx, r.compare, message, commitCommand)
	return err
}

// CommitFile is git add and git commit for one file. It also commits what is staged.
func (r *Repo) CommitFile(ctx context.Context, path string, isNew bool, message string) (err error) {
	if isNew {
		_, err = r.Git(ctx, "--literal-pathspecs", "add", "--", path)
	}
	if err == nil {
		_, err = r.commit(ctx, r.run, message, commitCommand, "--include", "--", path)
	}
	return err
}

// CheckOut changes the files and the index from what one commit or tree holds to what another does.
// Git refuses if that would overwrite an edit. Once begun it is not cancelled, which could leave half a file.
func (r *Repo) CheckOut(ctx context.Context, from, to string) error {
	from, err := r.orEmptyTree(ctx, from)
	if err != nil {
		return err
	}
	// Without this, git takes a file that was saved again unchanged for an edited one.
	if _, err := r.compare(ctx, command{arguments: []string{"update-index", "--refresh"}}); errors.Is(err, ErrBusy) {
		return err
	}
	_, err = r.run(context.WithoutCancel(ctx), command{arguments: []string{"read-tree", "-m", "-u", from, to}, online: true}) // Git LFS downloads here.
	return err
}

// SetIndex makes the index hold the new side of each change, and leaves the files as they are.
func (r *Repo) SetIndex(ctx context.Context, changes []Change) error {
	_, err := r.run(ctx, indexInfo(changes))
	return err
}

// WriteMissing writes a file of the index to disk. It refuses if something is in its place.
func (r *Repo) WriteMissing(ctx context.Context, path string) error {
	_, err := r.Git(ctx, "checkout-index", "--index", "--", path)
	return err
}

// HideFromStatus makes git take tracked files for unchanged, whatever they hold.
func (r *Repo) HideFromStatus(ctx context.Context, paths []string) error {
	_, err := r.run(ctx, command{arguments: []string{"update-index", "--skip-worktree", "-z", "--stdin"}, input: joinFields(paths)})
	return err
}

// WithConflictMarks returns the tracked files in a folder that hold the marks of a clash.
func (r *Repo) WithConflictMarks(ctx context.Context, folder string) ([]string, error) {
	output, err := r.Git(ctx, "grep", "--no-color", "-l", "-z", "--basic-regexp", "--all-match", "-e", "^<<<<<<< ", "-e", "^>>>>>>> ", "--", folder)
	if exitedWithOne(err) {
		return nil, nil
	}
	return fields(output), err
}
