package gitrepo

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// contact runs git against a remote, which is a URL or the name that git knows one by.
func (r *Repo) contact(ctx context.Context, remote string, options, refs []string) (string, error) {
	limits := []string{"-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60", "-c", "gc.auto=0"}
	return r.run(ctx, command{arguments: slices.Concat(limits, options, []string{"--", remote}, refs)})
}

// Fetch makes local refs mirror the remote's.
func (r *Repo) Fetch(ctx context.Context, from string, refspecs ...string) error {
	// The check keeps out trees with entries such as ".git" and "..".
	options := []string{"-c", "fetch.fsckObjects=true", "fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--refmap="}
	_, err := r.contact(ctx, from, options, refspecs)
	return err
}

// An Update asks that a remote's ref go to the commit New, provided that it is still at Old.
type Update struct{ Ref, Old, New string }

// Push makes updates, and returns the refs that the remote did not take. Of the person's hooks it runs
// pre-push, which Git LFS needs, if withHook is set and that hook is a file in the git folder.
func (r *Repo) Push(ctx context.Context, to string, withHook bool, updates ...Update) (rejected []string, err error) {
	options := []string{"push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"}
	hooks := filepath.Join(r.shared, "hooks")
	if hook, _ := filepath.EvalSymlinks(filepath.Join(hooks, "pre-push")); withHook && filepath.Dir(hook) == hooks {
		options = append([]string{"-c", "core.hooksPath=" + hooks}, options...)
	}
	var refspecs []string
	for _, update := range updates {
		options = append(options, "--force-with-lease="+update.Ref+":"+update.Old)
		refspecs = append(refspecs, update.New+":"+update.Ref)
	}
	report, err := r.contact(ctx, to, options, refspecs)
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
	listing, err := r.contact(ctx, of, []string{"ls-remote", "--symref"}, []string{"HEAD"})
	name, _, _ := strings.Cut(strings.TrimPrefix(listing, "ref: "+Heads), "\t")
	return name, err
}

// Reach reports why git, run in a folder that need not exist, cannot read from a remote.
func Reach(ctx context.Context, folder, address string) error {
	if _, err := os.Stat(folder); err != nil {
		folder = os.TempDir()
	}
	_, err := (&Repo{folder: folder}).DefaultBranch(ctx, address)
	return err
}
