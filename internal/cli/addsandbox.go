package cli

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/sandbox"
)

// sandboxFlags are the flags of add that confine a server.
type sandboxFlags struct {
	wanted bool
	config.Sandbox
}

func newSandboxFlags(command *cobra.Command) *sandboxFlags {
	f, flags := new(sandboxFlags), command.Flags()
	flags.BoolVar(&f.wanted, "sandbox", false, "confine the command: it may read the paths among its arguments, and has no network")
	flags.StringArrayVar(&f.Read, "allow-read", nil, "in the sandbox, let it read this `PATH`")
	flags.StringArrayVar(&f.Write, "allow-write", nil, "in the sandbox, let it read and change this `PATH`")
	flags.BoolVar(&f.Network, "allow-network", false, "in the sandbox, let it use the network")
	return f
}

// addTo gives a new server its sandbox table, if the flags ask for one. Program is the server's command with its arguments.
func (f *sandboxFlags) addTo(added *newSource, program []string) error {
	if !f.wanted && !f.Network && len(f.Read)+len(f.Write) == 0 {
		return nil
	} else if len(program) == 0 {
		return errors.New("--sandbox goes with a command, as the hub starts nothing for a URL")
	} else if err := sandbox.Check(); err != nil {
		return err
	}
	needsFolder := strings.Contains(program[0], "/") && !filepath.IsAbs(program[0])
	for _, paths := range [][]string{f.Read, f.Write} {
		for i, path := range paths {
			if !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, config.ProjectVariable) {
				paths[i], _ = filepath.Abs(path) // the working folder is known, or the command would have been refused
			}
		}
	}
	for _, argument := range program[1:] {
		if _, err := os.Stat(argument); err != nil {
			continue
		}
		needsFolder = needsFolder || !filepath.IsAbs(argument)
		if path, _ := filepath.Abs(argument); !(sandbox.Policy{Read: f.Read, Write: f.Write}).Reads(path) && sandbox.NodeModules(path) == "" {
			f.Read = append(f.Read, path)
		}
	}
	if !needsFolder { // It starts in its cache then. Many programs fail in a folder that they may not read.
		added.settings = slices.DeleteFunc(added.settings, func(s setting) bool { return s.key == "cwd" })
	}
	table := map[string]any{"network": f.Network}
	for key, paths := range map[string][]string{"read": f.Read, "write": f.Write} {
		if len(paths) > 0 {
			table[key] = paths
		}
	}
	added.settings = append(added.settings, setting{"sandbox", table})
	say("Its sandbox: %s.", &f.Sandbox)
	return nil
}
