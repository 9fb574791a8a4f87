package gitrepo

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Unfinished names the git command that a person has begun and not finished, if any.
func (r *Repo) Unfinished() string {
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

// LeftOut reports whether a sparse checkout keeps a committed file off the disk.
func (r *Repo) LeftOut(ctx context.Context, path string) bool {
	if !r.Sparse() {
		return false
	}
	output, _ := r.Git(ctx, "--literal-pathspecs", "ls-files", "-t", "--", path)
	return strings.HasPrefix(output, "S ")
}

// Status returns the files at or below a path that differ from the last commit and are not
// ignored, each with git's two letters for its state. The path "." means all.
func (r *Repo) Status(ctx context.Context, path string) (map[string]string, error) {
	output, err := r.Git(ctx, "--literal-pathspecs", "status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=none", "--", path)
	states := map[string]string{}
	for _, line := range fields(output) {
		states[line[3:]] = line[:2]
	}
	return states, err
}

// Unwatched returns the files that git was told not to look at, and that Status therefore leaves out.
func (r *Repo) Unwatched(ctx context.Context) (paths []string, err error) {
	output, err := r.Git(ctx, "ls-files", "-z", "-v")
	for _, line := range fields(output) {
		if line[0] != 'H' {
			paths = append(paths, line[2:])
		}
	}
	return paths, err
}

// Ignores reports whether git's ignore rules name a path.
func (r *Repo) Ignores(ctx context.Context, path string) (bool, error) {
	named, err := r.ask(ctx, "check-ignore", "--no-index", "--", path)
	return len(named) > 0, err
}

// Stage makes the index hold files as they are on disk, after git's filters.
func (r *Repo) Stage(ctx context.Context, paths []string) error {
	_, err := r.run(ctx, command{arguments: []string{"update-index", "--add", "--remove", "--replace", "-z", "--stdin"}, input: joined(paths)})
	return err
}

// Staged returns the paths at which the index differs from the last commit, and one with a conflict
// that a person has yet to resolve, if there is any.
func (r *Repo) Staged(ctx context.Context) (paths []string, unmerged string, err error) {
	output, err := r.Git(ctx, "diff", "--cached", "--name-status", "-z", "--no-renames", "--ignore-submodules=none")
	for rest := fields(output); len(rest) >= 2; rest = rest[2:] {
		if paths = append(paths, rest[1]); rest[0] == "U" {
			unmerged = rest[1]
		}
	}
	return paths, unmerged, err
}

// CommitFiles commits files that git knows as they are on disk, and with them what is staged, unless
// only is set. It reports whether there was anything to commit.
func (r *Repo) CommitFiles(ctx context.Context, paths []string, only bool, message string) (bool, error) {
	c := command{arguments: []string{"--literal-pathspecs", "-c", "gc.auto=0", "commit", "--quiet", "--cleanup=whitespace"}}
	if len(paths) > 0 {
		mode := "--include"
		if only {
			mode = "--only"
		}
		list := filepath.Join(r.Scratch(), rand.Text()) // there may be too many for a command line
		defer os.Remove(list)
		if err := os.WriteFile(list, []byte(joined(paths)), 0o600); err != nil {
			return false, err
		}
		c.arguments = append(c.arguments, mode, "--pathspec-from-file="+list, "--pathspec-file-nul")
	}
	report, err := r.commit(ctx, c, message)
	if answeredNo(err) && report != "" { // git prints the status when there is nothing to commit
		return false, nil
	}
	return err == nil, err
}

// CheckOut changes the files and the index from what one commit or tree holds to what another does.
// Git refuses if that would overwrite an edit. Once begun it is not cancelled, which could leave half a file.
func (r *Repo) CheckOut(ctx context.Context, from, to string) error {
	from, err := r.orEmptyTree(ctx, from)
	if err != nil {
		return err
	}
	// Without this, git takes a file that was saved again unchanged for an edited one.
	if _, err := r.Git(ctx, "update-index", "--refresh"); errors.Is(err, ErrBusy) {
		return err
	}
	_, err = r.Git(context.WithoutCancel(ctx), "read-tree", "-m", "-u", from, to)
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
