package mcpserver

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
)

// confine puts the command in the server's sandbox, if it has one.
func (inst *instance) confine(command *exec.Cmd) (*exec.Cmd, error) {
	wanted := inst.settings.Sandbox
	if wanted == nil {
		return command, nil
	} else if err := sandbox.Check(); err != nil {
		return nil, err
	}
	caller := new(catalog.Caller) // a shared server and a probe have none
	if inst.client != nil {
		caller = inst.client.latest.Load()
	}
	granted, err := grantedFolders(wanted, cmp.Or(inst.Project(), caller.Project), command.Dir, inst.Home)
	if err != nil {
		return nil, fmt.Errorf("its sandbox cannot be set up: %w", err)
	}
	// The cache must carry nothing from one project or principal to another, or to a run that has the network.
	key := fmt.Appendf(nil, "%q %q %q %q %t %q", inst.settings.Command, inst.settings.Args, granted.Read, granted.Write, wanted.Network, caller.Principal.Name+caller.Principal.TokenID)
	nameBytes := 4
	if caller.Principal.IsPerson() { // among thousands of people, two would get the same short name
		nameBytes = 8
	}
	cache := filepath.Join(cachesOf(inst.Home, inst.Key(inst.name)), fmt.Sprintf("%.*x", nameBytes, sha256.Sum256(key)))
	if err := os.MkdirAll(filepath.Join(cache, "tmp"), 0o700); err != nil {
		return nil, fmt.Errorf("its sandbox has no cache: %w", err)
	}
	if inst.settings.Cwd == "" {
		command.Dir = cache
	}
	bare := inst.barePolicy(command, cache)
	policy := bare
	policy.Read, policy.Write, policy.Network = slices.Concat(bare.Read, granted.Read), slices.Concat(bare.Write, granted.Write), wanted.Network
	command.Env = confinedEnvironment(command.Env, policy, cache)
	if !wanted.Network {
		if err := inst.fetchPackage(command, bare, cache); err != nil {
			return nil, err
		}
		command.Env = append(command.Env, "npm_config_offline=true", "UV_OFFLINE=1")
	}
	return command, sandbox.Wrap(command, policy)
}

// barePolicy allows only what the program needs to start: its installation, the cache and certificate authorities.
func (inst *instance) barePolicy(command *exec.Cmd, cache string) sandbox.Policy {
	policy := sandbox.Policy{Write: []string{cache}, Hidden: hiddenPaths(inst.Home)}
	policy.Read = sandbox.Installation(command.Path, variable(command.Env, "PATH"))
	for _, argument := range inst.settings.Args { // as in: node ~/x/node_modules/server/index.js
		if strings.Contains(argument, "node_modules/") {
			policy.Read = append(policy.Read, sandbox.NodeModules(home.Absolute(argument, command.Dir)))
		}
	}
	policy.Read = slices.DeleteFunc(policy.Read, func(path string) bool { return path == "" || isWithin(policy.Hidden, path) })
	networkVariables, _ := inst.network.Variables() // making the command has met any error
	for _, setting := range networkVariables {
		if _, path, _ := strings.Cut(setting, "="); filepath.IsAbs(path) {
			policy.Read = append(policy.Read, path)
		}
	}
	return policy
}

// grantedFolders returns the paths that the owner named, with their links resolved. It makes those that may be written.
func grantedFolders(wanted *config.Sandbox, project *catalog.Project, cwd string, dir home.Dir) (granted sandbox.Policy, err error) {
	// Agents or the server itself can plant a link in these folders, so no path may lead out of one by a link.
	var writable []string
	if user, _ := os.UserHomeDir(); !sandbox.Contains(cwd, user) {
		writable = append(writable, cwd)
	}
	if project != nil {
		writable = append(writable, project.Root)
	}
	var paths []string
	for i, written := range slices.Concat(wanted.Write, wanted.Read) {
		path, isWrite := home.Absolute(written, cwd), i < len(wanted.Write)
		rest, inProject := strings.CutPrefix(written, config.ProjectVariable)
		if inProject && project == nil {
			continue
		} else if inProject {
			path = filepath.Join(project.Root, rest)
		}
		if _, err := os.Stat(path); !isWrite && err != nil && !inProject {
			return granted, err
		}
		if paths = append(paths, path); isWrite {
			writable, granted.Write = append(writable, path), append(granted.Write, sandbox.Resolve(path))
		} else {
			granted.Read = append(granted.Read, sandbox.Resolve(path))
		}
	}
	for _, path := range paths {
		resolved := sandbox.Resolve(path)
		if isWithin(hiddenPaths(dir), resolved) {
			return granted, fmt.Errorf("%s belongs to the home of vantage-mcp, which no sandbox may have", path)
		}
		for _, folder := range writable {
			if sandbox.Contains(folder, path) && !sandbox.Contains(sandbox.Resolve(folder), resolved) {
				return granted, fmt.Errorf("%s leads out of %s by a link; if you mean %s, name that", path, folder, resolved)
			}
		}
	}
	for _, path := range granted.Write {
		if _, missing := os.Lstat(path); missing != nil {
			err = errors.Join(err, os.MkdirAll(path, 0o777))
		}
	}
	return granted, err
}

// hiddenPaths returns the hub's home, what the links in it lead to, such as a config among the user's dotfiles, and all servers' caches.
func hiddenPaths(dir home.Dir) []string {
	paths := []string{sandbox.Resolve(string(dir)), sandbox.Resolve(cacheRoot())}
	entries, _ := os.ReadDir(string(dir))
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink != 0 {
			paths = append(paths, sandbox.Resolve(dir.Path(entry.Name())))
		}
	}
	return paths
}

func isWithin(folders []string, path string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return sandbox.Contains(folder, path) })
}

// cacheRoot ignores XDG_CACHE_HOME, which would depend on the client that started the hub.
func cacheRoot() string { return home.Absolute("~/.cache/vantage-mcp/sandbox", "") }

// cachesOf returns the folder that holds a server's private caches. It is short, because a socket's path may have only 107 bytes.
func cachesOf(dir home.Dir, name string) string {
	return filepath.Join(cacheRoot(), fmt.Sprintf("%.4x", sha256.Sum256([]byte(dir.Path(name)))))
}

// confinedEnvironment makes the cache the program's home. It takes closed folders out of PATH, since some programs give up at one,
// and drops the SSH agent, whose socket is closed too.
func confinedEnvironment(environment []string, policy sandbox.Policy, cache string) []string {
	open := slices.DeleteFunc(filepath.SplitList(variable(environment, "PATH")), func(folder string) bool { return !policy.Reads(folder) })
	environment = slices.DeleteFunc(environment, func(setting string) bool { return strings.HasPrefix(setting, "SSH_AUTH_SOCK=") })
	return append(environment, "HOME="+cache, "TMPDIR="+filepath.Join(cache, "tmp"), "PATH="+strings.Join(open, string(filepath.ListSeparator)))
}

func variable(environment []string, name string) string {
	for _, setting := range slices.Backward(environment) {
		if value, ok := strings.CutPrefix(setting, name+"="); ok {
			return value
		}
	}
	return ""
}

// refusal matches what programs say when the sandbox keeps them from a file or the network.
var refusal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)EACCES|EPERM|permission denied|operation not permitted`)
})

// refusalAdvice is empty unless a tool's complaint suggests that its server's sandbox refused it something.
func (inst *instance) refusalAdvice(complaint string) string {
	if inst.settings.Sandbox == nil || !refusal().MatchString(complaint) {
		return ""
	}
	return fmt.Sprintf("%s runs in a sandbox, which may have refused this. Folders and the network are allowed in sandbox under [servers.%[1]s] in the hub's config.", inst.name)
}

// sandboxAdvice is the next step after a sandboxed server has failed.
func sandboxAdvice(err error, wanted *config.Sandbox, table string) string {
	if errors.Is(err, sandbox.ErrUnavailable) {
		return "To run it unconfined, remove sandbox under " + table + ". On a team's hub, also set unconfined = true there."
	}
	return fmt.Sprintf("It runs in a sandbox (%s). If its log shows that it was refused a folder or the network, allow that in sandbox under %s.", wanted, table)
}
