package gitrepo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// ErrNoGit means that the git program is not installed.
var ErrNoGit = errors.New("commits, branches, merges and sync need the git program, which was not found on PATH; " +
	"install git from https://git-scm.com/downloads, then run `vantage-mcp stop`")

// ErrBusy means that another program holds one of git's locks, or keeps changing a file.
var ErrBusy = errors.New("the repository is in use")

// ErrUnmerged means that a person has a conflict to resolve, as after git stash pop.
var ErrUnmerged = errors.New("git has an unresolved conflict")

const (
	// BusyTimeout is how long work waits for a person's git command or editor.
	BusyTimeout = 3 * time.Second
	// No command runs longer, even if a server, a filter or a signing program hangs.
	timeout = 10 * time.Minute
)

// droppedVariables would point git at another repository, or let a signing program open a window.
var droppedVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE",
	"DISPLAY", "WAYLAND_DISPLAY", "GPG_TTY",
}

// An Environment gives git variables, as NAME=value, on top of those of this process. Either function may be nil.
type Environment struct {
	Always func() []string
	// Online is asked only for commands that may use the network, because it may have to try a proxy.
	Online func() ([]string, error)
}

// A command is one run of git.
type command struct {
	arguments []string
	input     string
	variables []string
	online    bool
}

// Git runs the user's own git in the repository, so that their credentials and settings apply.
// It never prompts, and runs no hooks. It returns the standard output, also after a failure.
func (r *Repo) Git(ctx context.Context, arguments ...string) (string, error) {
	return r.run(ctx, command{arguments: arguments})
}

// run repeats a command for as long as a person's git may hold a lock that it needs.
func (r *Repo) run(ctx context.Context, c command) (output string, err error) {
	if c.online && r.extra.Online != nil {
		if c.variables, err = r.extra.Online(); err != nil {
			return "", err
		}
	}
	for deadline := time.Now().Add(BusyTimeout); ; time.Sleep(20 * time.Millisecond) {
		if output, err := r.runOnce(ctx, c); !errors.Is(err, ErrBusy) || time.Now().After(deadline) {
			return output, err
		}
	}
}

func (r *Repo) runOnce(ctx context.Context, c command) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// Hooks and a file monitor may be scripts in the working tree, which a remote can change.
	settings := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false"}
	process := exec.CommandContext(ctx, "git", append(settings, c.arguments...)...)
	process.Dir, process.Env = r.folder, append(r.environment(), c.variables...)
	var output, complaints bytes.Buffer
	process.Stdin, process.Stdout, process.Stderr = strings.NewReader(c.input), &output, &complaints
	process.WaitDelay = time.Second
	detach(process)
	err := process.Run()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // a shared ssh connection keeps the pipes open
		return output.String(), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", ErrNoGit
	case ctx.Err() != nil:
		return "", fmt.Errorf("git did not finish in time: %w", ctx.Err())
	}
	if lock := regexp.MustCompile(`(?m)^(?:fatal|error): .*'([^'\n]*\.lock)': File exists`).FindStringSubmatch(complaints.String()); lock != nil {
		return "", fmt.Errorf("%w: %s exists; if no git command is running, delete that file", ErrBusy, lock[1])
	}
	return output.String(), fmt.Errorf("git: %.2000s (%w)", Redact(strings.TrimSpace(complaints.String())), err)
}

func (r *Repo) environment() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(droppedVariables, name)
	})
	if r.extra.Always != nil {
		inherited = append(inherited, r.extra.Always()...)
	}
	// Of two values the later counts. Git uses EMAIL only if the person has set no address.
	return slices.Concat([]string{"EMAIL=" + programEmail}, inherited, []string{
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
		"GIT_OPTIONAL_LOCKS=0", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(r.folder), "LC_ALL=C",
	})
}

// exitedWithOne reports whether git ended with status 1, by which many commands say "no" or "none".
func exitedWithOne(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// query runs a command for which status 1 means an empty answer, and returns the answer's words.
func (r *Repo) query(ctx context.Context, arguments ...string) ([]string, error) {
	output, err := r.Git(ctx, arguments...)
	if exitedWithOne(err) {
		return nil, nil
	}
	return strings.Fields(output), err
}

// RefusedItems runs work on all items and, if git refuses that, on ever smaller parts of them. It returns
// the items that git refuses on their own, so that one bad file does not stop the others.
func RefusedItems(items []string, work func([]string) error) (map[string]error, error) {
	refused := map[string]error{}
	for parts := [][]string{items}; len(parts) > 0 && len(items) > 0; parts = parts[1:] {
		part := parts[0]
		err := work(part)
		switch _, exited := errors.AsType[*exec.ExitError](err); {
		case err == nil:
		case !exited:
			return nil, err
		case len(part) == 1:
			refused[part[0]] = err
		default:
			parts = append(parts, part[:len(part)/2], part[len(part)/2:])
		}
	}
	return refused, nil
}

// fields splits the output of a command that was given -z.
func fields(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

// joinFields is the reverse of fields.
func joinFields(paths []string) string { return strings.Join(paths, "\x00") + "\x00" }

// Redact removes user names and passwords from the URLs in a text.
func Redact(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return regexp.MustCompile(`(https?://)[^/\s]*@|(://[^/\s:]*):[^/\s]*(@)`).ReplaceAllString(text, "$1$2$3")
}

// CheckInstalled returns ErrNoGit if the git program is missing.
func (*Repo) CheckInstalled() error {
	if _, err := exec.LookPath("git"); err != nil {
		return ErrNoGit
	}
	return nil
}
