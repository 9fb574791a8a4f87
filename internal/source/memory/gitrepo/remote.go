package gitrepo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// runRemote runs git against a remote, which is a URL or the name that git knows one by.
func (r *Repo) runRemote(ctx context.Context, remote string, options, refs []string) (string, error) {
	limits := []string{"-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60", "-c", "gc.auto=0"}
	return r.run(ctx, command{arguments: slices.Concat(limits, options, []string{"--", remote}, refs), online: true})
}

// Fetch makes local refs mirror the remote's.
func (r *Repo) Fetch(ctx context.Context, from string, refspecs ...string) error {
	// The check keeps out trees with entries such as ".git" and "..".
	options := []string{"-c", "fetch.fsckObjects=true", "fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap="}
	_, err := r.runRemote(ctx, from, options, refspecs)
	return err
}

// An Update asks that a remote's ref go to the commit New, provided that it is still at Old.
type Update struct{ Ref, Old, New string }

// Push makes updates, and returns the refs that the remote did not take.
func (r *Repo) Push(ctx context.Context, to string, updates ...Update) (rejected []string, err error) {
	options := []string{"push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"}
	// Git LFS uploads its files from a hook. The owner's own hook may do more, such as run a script that the remote can change.
	if hook, _ := os.ReadFile(filepath.Join(r.shared, "hooks", "pre-push")); strings.Contains(string(hook), "git lfs pre-push") {
		ours := r.StatePath("hooks/pre-push")
		if err := errors.Join(home.WriteFile(ours, []byte("#!/bin/sh\nexec git lfs pre-push \"$@\"\n")), os.Chmod(ours, 0o700)); err != nil {
			return nil, err
		}
		options = append([]string{"-c", "core.hooksPath=" + filepath.Dir(ours)}, options...)
	}
	var refspecs []string
	for _, update := range updates {
		options = append(options, "--force-with-lease="+update.Ref+":"+update.Old)
		refspecs = append(refspecs, update.New+":"+update.Ref)
	}
	report, err := r.runRemote(ctx, to, options, refspecs)
	for line := range strings.Lines(report) {
		if words := strings.Split(line, "\t"); len(words) > 1 && words[0] == "!" {
			_, ref, _ := strings.Cut(words[1], ":")
			rejected = append(rejected, ref)
		}
	}
	return rejected, err
}

// DefaultBranch returns the branch that a clone of the remote would check out.
func (r *Repo) DefaultBranch(ctx context.Context, of string) (string, error) {
	listing, err := r.runRemote(ctx, of, []string{"ls-remote", "--symref"}, []string{"HEAD"})
	name, _, _ := strings.Cut(strings.TrimPrefix(listing, "ref: "+Heads), "\t")
	return name, err
}

// CheckRemote reports why git, run in a folder that need not exist, cannot read from a remote.
func CheckRemote(ctx context.Context, folder, address string, extra Environment) error {
	if _, err := os.Stat(folder); err != nil {
		folder = os.TempDir()
	}
	_, err := (&Repo{folder: folder, extra: extra}).DefaultBranch(ctx, address)
	return err
}
