package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	// Heads opens the ref of each branch.
	Heads = "refs/heads/"
	// Detached stands for the branch while none is checked out.
	Detached = "HEAD"
)

// BranchRef returns the full name of a branch.
func BranchRef(branch string) string {
	if branch == Detached {
		return branch
	}
	return Heads + branch
}

// Head returns the checked-out branch. Every call of a tool needs it, so git is asked only where
// the file HEAD does not say, which is in a reftable repository.
func (r *Repo) Head(ctx context.Context) (string, error) {
	content, err := os.ReadFile(filepath.Join(r.gitDir, "HEAD"))
	ref := strings.TrimSpace(strings.TrimPrefix(string(content), "ref: "))
	if ref == Heads+".invalid" {
		var words []string
		words, err = r.query(ctx, "symbolic-ref", "--quiet", "HEAD")
		ref = strings.Join(words, "")
	}
	if branch, ok := strings.CutPrefix(ref, Heads); ok {
		return branch, err
	}
	return Detached, err
}

// Tip returns the last commit of a branch. Every call of a tool needs it, so git is asked only
// where the repository keeps its refs in a table and not in text files.
func (r *Repo) Tip(ctx context.Context, branch string) (string, error) {
	if branch == Detached || exists(filepath.Join(r.shared, "reftable")) {
		return r.Resolve(ctx, BranchRef(branch))
	}
	content, _ := os.ReadFile(filepath.Join(r.shared, Heads+branch))
	id := strings.TrimSpace(string(content))
	if len(content) == 0 {
		packed, _ := os.ReadFile(filepath.Join(r.shared, "packed-refs"))
		if before, _, found := strings.Cut(string(packed), " "+Heads+branch+"\n"); found {
			id = before[strings.LastIndexByte(before, '\n')+1:]
		}
	} else if !IsHex(id) { // the branch points at another ref
		return r.Resolve(ctx, BranchRef(branch))
	}
	return id, nil
}

// IsHex reports whether a text could be the start of an id.
func IsHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

// Resolve returns the commit that a revision means, if it means one. The revision must not start with a dash.
func (r *Repo) Resolve(ctx context.Context, revision string) (string, error) {
	words, err := r.query(ctx, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
	if errors.Is(err, ErrNoGit) && IsHex(revision) {
		return withoutGit(r, func(o Objects) (string, error) { return o.resolve(revision) })
	}
	return strings.Join(words, ""), err
}

// Refs returns the refs below a prefix that ends in a slash, by the rest of their names.
func (r *Repo) Refs(ctx context.Context, prefix string) (map[string]string, error) {
	output, err := r.Git(ctx, "for-each-ref", "--format=%(objectname) %(refname) %(symref)", prefix)
	if errors.Is(err, ErrNoGit) {
		return withoutGit(r, func(o Objects) (map[string]string, error) { return o.refs(prefix) })
	}
	refs := map[string]string{}
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) == 2 {
			refs[strings.TrimPrefix(words[1], prefix)] = words[0]
		}
	}
	return refs, err
}

// SetRefs points refs at commits, and deletes those with the empty id.
func (r *Repo) SetRefs(ctx context.Context, refs map[string]string) error {
	if len(refs) == 0 {
		return nil
	}
	var input strings.Builder
	for name, id := range refs {
		if id == "" {
			fmt.Fprintln(&input, "delete", name)
		} else {
			fmt.Fprintln(&input, "update", name, id)
		}
	}
	_, err := r.run(ctx, command{arguments: []string{"update-ref", "--stdin"}, input: input.String()})
	return err
}

// MoveBranch points a branch at a commit, provided that it is still at from.
func (r *Repo) MoveBranch(ctx context.Context, branch, from, to string) error {
	_, err := r.Git(ctx, "update-ref", "-m", program, BranchRef(branch), to, from)
	return err
}

// MergeBases returns the best common ancestors of a commit and any of the others.
func (r *Repo) MergeBases(ctx context.Context, commit string, others ...string) ([]string, error) {
	if commit == "" || len(others) == 0 || others[0] == "" {
		return nil, nil
	}
	return r.query(ctx, append([]string{"merge-base", "--all", commit}, others...)...)
}

// Contains reports whether ancestor is a commit, or in its history. Every commit contains none.
func (r *Repo) Contains(ctx context.Context, commit, ancestor string) (bool, error) {
	if commit == "" || ancestor == "" || commit == ancestor {
		return ancestor == "" || commit == ancestor, nil
	}
	_, err := r.Git(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	if exitedWithOne(err) {
		return false, nil
	}
	return err == nil, err
}

// Shallow reports whether the repository lacks the start of its history.
func (r *Repo) Shallow() bool { return exists(filepath.Join(r.shared, "shallow")) }

// InUse says why a branch that is not checked out here must not move, if there is a cause. Another
// worktree would take the new commit as undone by hand, and aborting a rebase would drop it.
func (r *Repo) InUse(ctx context.Context, branch string) (cause string, err error) {
	gitDirs := []string{r.shared}
	linked, _ := os.ReadDir(filepath.Join(r.shared, "worktrees"))
	for _, entry := range linked {
		gitDirs = append(gitDirs, filepath.Join(r.shared, "worktrees", entry.Name()))
	}
	for _, gitDir := range gitDirs {
		for _, rebase := range []string{"rebase-merge", "rebase-apply"} {
			if name, _ := os.ReadFile(filepath.Join(gitDir, rebase, "head-name")); strings.TrimSpace(string(name)) == Heads+branch {
				return "is being rebased", nil
			}
		}
	}
	worktrees, err := r.Git(ctx, "worktree", "list", "--porcelain")
	if strings.Contains(worktrees, "\nbranch "+Heads+branch+"\n") {
		return "is checked out in another worktree", nil
	}
	return "", err
}
