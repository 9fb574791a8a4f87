// Package sandbox confines a process to some folders, and can cut it off from the network.
//
// On Linux it uses Landlock for files and seccomp for sockets. Neither needs root or a namespace, and both hold for all
// descendants. On other systems [Check] fails. [Wrap] confines a command, and [Restrict] this process.
package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
)

// Argument, followed by a policy and a command, makes the binary confine itself and become that command.
const Argument = "--in-sandbox"

// ErrUnavailable is wrapped by the errors of [Check].
var ErrUnavailable = errors.New("a sandbox cannot be enforced here")

// A Policy lists all that a process may use. Its paths are absolute, and one that does not exist is skipped.
type Policy struct {
	// Read has the files and folders that may be read and run, and Write those that may also be changed.
	Read, Write []string
	// Hidden paths stay closed when a folder above them is granted. A path that is granted inside one is open.
	Hidden []string
	// Network allows all hosts. The Unix sockets of processes outside the sandbox stay closed.
	Network bool
}

// Wrap changes a command that has not started, so that it runs under the policy.
func Wrap(command *exec.Cmd, policy Policy) error {
	if err := Check(); err != nil {
		return err
	}
	encoded, err := json.Marshal(policy)
	if err != nil {
		return err
	}
	command.Args = append([]string{os.Args[0], Argument, string(encoded), command.Path}, command.Args...)
	command.Path = "/proc/self/exe" // still this release, after an upgrade has replaced the file
	return nil
}

// Exec is the other half of [Wrap]. It takes the words after Argument, and returns only if it fails.
func Exec(words []string) error {
	var policy Policy
	if len(words) < 3 {
		return errors.New(Argument + " is for the hub's own use")
	} else if err := json.Unmarshal([]byte(words[0]), &policy); err != nil {
		return err
	}
	return become(policy, words[1], words[2:])
}

// Contains reports whether a path is the folder or is below it, going by their text alone.
func Contains(folder, path string) bool {
	below, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(below)
}

// Resolve follows the links in a path, whose last parts need not exist.
func Resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); err != nil && parent != path {
		return filepath.Join(Resolve(parent), filepath.Base(path))
	}
	return resolved
}

// without returns the paths that together cover a granted one, except for what is hidden in it. Landlock
// cannot take anything out of a folder, so a folder above a hidden path is replaced by its entries.
func without(granted string, hidden []string) (paths []string) {
	if slices.Contains(hidden, granted) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(path string) bool { return Contains(granted, path) }) {
		return []string{granted}
	}
	entries, _ := os.ReadDir(granted) // what cannot be listed is not granted
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 { // a rule for a link would grant its target
			paths = append(paths, without(filepath.Join(granted, entry.Name()), hidden)...)
		}
	}
	return paths
}
