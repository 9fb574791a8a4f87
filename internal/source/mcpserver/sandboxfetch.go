package mcpserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
)

const fetchTimeout = 5 * time.Minute

// A runner is a program that downloads a package and runs it.
type runner struct {
	// packageFlags name the package when it is not the command itself. The first is the one that the hub adds.
	packageFlags []string
	// valueFlags are the other flags that a value follows.
	valueFlags []string
	// nothing is a command that the runner can run in any package's environment, and that has no effect.
	nothing []string
}

var runners = map[string]runner{
	"npx": {[]string{"--package", "-p"}, []string{"--registry", "--loglevel", "--node-options"}, []string{"node", "--version"}},
	"uvx": {
		[]string{"--from"},
		[]string{"--with", "-w", "--python", "-p", "--index", "--index-url", "-i", "--default-index", "--extra-index-url", "--prerelease", "--exclude-newer"},
		[]string{"python", "--version"},
	},
}

// fetchArguments returns the arguments with which the runner downloads a server's package, and does not start the server.
func (r runner) fetchArguments(arguments []string) (fetch []string, command string) {
	namesPackage := false
	for i := 0; i < len(arguments); i++ {
		flag, _, hasValue := strings.Cut(arguments[i], "=")
		isPackage := slices.Contains(r.packageFlags, flag)
		switch {
		case flag == "--":
			continue
		case !strings.HasPrefix(flag, "-"):
			if !namesPackage {
				fetch = append(fetch, r.packageFlags[0]+"="+arguments[i])
			}
			return append(fetch, r.nothing...), arguments[i]
		case !hasValue && (isPackage || slices.Contains(r.valueFlags, flag)) && i+1 < len(arguments):
			fetch = append(fetch, arguments[i])
			i++
		}
		fetch, namesPackage = append(fetch, arguments[i]), namesPackage || isPackage
	}
	return nil, ""
}

// fetchPackage fills a new cache for a server that npx or uvx runs, and that will have no network. The download has the
// network, but none of the server's folders or variables. It happens only before the server has first used the cache.
func (inst *instance) fetchPackage(server *exec.Cmd, bare sandbox.Policy, cache string) error {
	runner, isRunner := runners[filepath.Base(server.Path)]
	if !isRunner {
		return nil
	}
	arguments, name := runner.fetchArguments(server.Args[1:])
	if arguments == nil || isInstalledIn(server.Dir, name) {
		return nil
	}
	ctx, cancel := context.WithTimeout(inst.open, fetchTimeout)
	defer cancel()
	lock, done := flock.New(cache+".lock"), cache+".fetched" // beside the cache, where the server cannot change them
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(done); err == nil {
		return nil
	}

	var output strings.Builder
	fetch := exec.CommandContext(ctx, server.Path, arguments...)
	fetch.Dir, fetch.Stderr, fetch.WaitDelay = cache, &output, time.Second
	fetch.Env = confinedEnvironment(slices.DeleteFunc(slices.Clone(server.Env), inst.isOnlyForServer), bare, cache)
	bare.Network = true
	if err := sandbox.Wrap(fetch, bare); err != nil {
		return err
	}
	group, err := child.Start(fetch)
	if err == nil {
		err = fetch.Wait()
		group.Kill()
	}
	if err != nil {
		return fmt.Errorf("%s could not be downloaded into its sandbox (%w): %s", name, err, strings.TrimSpace(output.String()))
	}
	return os.WriteFile(done, nil, 0o600)
}

// isInstalledIn reports whether a runner would find the package on this machine, starting at the folder.
func isInstalledIn(folder, name string) bool {
	return strings.ContainsAny(name[:min(1, len(name))], "./") || slices.ContainsFunc([]string{"node_modules", "node_modules/.bin"}, func(below string) bool {
		_, err := os.Stat(filepath.Join(folder, below, name))
		return err == nil
	})
}

// isOnlyForServer holds for the variables that the server was given, except those that say where packages come from.
func (inst *instance) isOnlyForServer(setting string) bool {
	name, _, _ := strings.Cut(setting, "=")
	_, isOwn := inst.settings.Env[name]
	_, isClients := inst.clientVariables[name]
	upper := strings.ToUpper(name)
	isForRunner := upper == "PATH" || strings.HasPrefix(upper, "NPM_CONFIG_") || strings.HasPrefix(upper, "UV_") ||
		strings.HasSuffix(upper, "_PROXY") || upper == "SSL_CERT_FILE" || upper == "NODE_EXTRA_CA_CERTS"
	return (isOwn || isClients) && !isForRunner
}
