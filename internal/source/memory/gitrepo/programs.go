package gitrepo

import (
	"context"
	"errors"
	"os/exec"
	"path"
	"regexp"
	"strings"
)

// ProgramFiles returns a test of whether the owner's git settings include a file of the working tree, or name it
// in a command that git runs for us, such as a filter. Whoever can change such a file can run a program here.
func (r *Repo) ProgramFiles(ctx context.Context) (func(path string) bool, error) {
	const keys = `^(include(if\..*)?\.path|filter\..*|credential\..*helper|gpg\..*(program|command)|core\.(sshcommand|gitproxy)|remote\..*pack)$`
	settings, err := r.settings(ctx, keys)
	names := map[string]bool{}
	for _, setting := range settings {
		for _, word := range regexp.MustCompile(`[^\s"'=;|&()<>/\\]+`).FindAllString(setting.value, -1) {
			names[strings.ToLower(word)] = true
		}
	}
	// A command can reach a file by many paths, so only the file's own name is compared. A link could
	// take the place of a folder on the way, which is why folders' names are in the set too.
	return func(file string) bool { return names[strings.ToLower(path.Base(file))] }, err
}

type setting struct{ key, value string }

// settings returns git's settings whose keys match a regular expression.
func (r *Repo) settings(ctx context.Context, keys string) (settings []setting, err error) {
	output, err := r.Git(ctx, "config", "-z", "--get-regexp", keys)
	if exitedWithOne(err) {
		return nil, nil
	}
	for _, line := range fields(output) {
		key, value, _ := strings.Cut(line, "\n")
		settings = append(settings, setting{key, value})
	}
	return settings, err
}

// compare runs a command that compares files with the index, and that neither stages nor writes any. Git gives up
// on all files when a required filter fails on one. The command is then repeated with no filter required, so that
// this file merely counts as changed.
func (r *Repo) compare(ctx context.Context, c command) (string, error) {
	output, err := r.run(ctx, c)
	if _, exited := errors.AsType[*exec.ExitError](err); !exited || !strings.Contains(err.Error(), "filter") {
		return output, err
	}
	required, err := r.settings(ctx, `^filter\..*\.required$`)
	if err != nil {
		return "", err
	}
	var lenient []string
	for _, setting := range required {
		lenient = append(lenient, "-c", setting.key+"=false")
	}
	// Git runs the filter on a file that is as young as the index whenever it writes the index. After this write it no longer does.
	_, _ = r.Git(ctx, append(lenient, "update-index", "-q", "--refresh", "--force-write-index")...)
	c.arguments = append(lenient, c.arguments...)
	return r.run(ctx, c)
}
