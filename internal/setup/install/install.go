// Package install adds vantage-mcp to the programs that work with it, and takes it out again.
//
// clients.go says where each MCP client keeps its servers, entry.go writes our entry there, and journal.go
// records enough for uninstall.go to restore each file. That includes the servers which package importer
// has moved behind the hub; imported.go removes those from the hub again.
package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A Setup holds the settings of one install, uninstall or import.
type Setup struct {
	Home     home.Dir
	Settings *config.Config
	// Program is what clients run. ChooseProgram sets it.
	Program string
	// Flags are for the forwarder, by name. An empty value drops a flag; one that is not named stays as it is.
	Flags map[string]string
	// Allow lets clients call our tools without asking, as the hub does the asking.
	Allow  bool
	DryRun bool
	// Changed, if set, is told of each change that was made, as in "added to FILE".
	Changed func(change string)
}

func (s Setup) changed(change string) {
	if s.Changed != nil {
		s.Changed(change)
	}
}

// A Target is a program that we can be installed in. Install and Uninstall return a report for the owner, and are safe to repeat.
type Target struct {
	Name, Title string
	// IsClient is set for an MCP client, and CanAllow if Setup.Allow has an effect on it.
	IsClient, CanAllow bool

	// Asks reports whether Setup.Allow would change anything. Only a client has it.
	Asks      func() bool
	Found     func(Setup) bool
	Install   func(context.Context, Setup) (string, error)
	Uninstall func(context.Context, Setup) (string, error)
}

// Targets lists the MCP clients that we know, and Blender.
func Targets() (targets []Target) {
	for _, c := range Clients() {
		targets = append(targets, Target{
			Name: c.Name, Title: c.title, IsClient: true, CanAllow: c.autoApproval != nil,
			Asks: c.asks, Found: c.found, Install: c.install, Uninstall: c.uninstall,
		})
	}
	return append(targets, Target{Name: "blender", Title: "Blender", Found: blenderFound, Install: installBlender, Uninstall: uninstallBlender})
}

// Names lists the names of the targets.
func Names() (names []string) {
	for _, target := range Targets() {
		names = append(names, target.Name)
	}
	return names
}

// Select returns the named targets, or without names those that are on this machine.
func Select(setup Setup, names []string) ([]Target, error) {
	for _, name := range names {
		if !slices.Contains(Names(), strings.ToLower(name)) {
			return nil, fmt.Errorf("there is no target %q; the targets are: %s", name, strings.Join(Names(), ", "))
		}
	}
	return slices.DeleteFunc(Targets(), func(target Target) bool {
		if len(names) == 0 {
			return !target.Found(setup)
		}
		return !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, target.Name) })
	}), nil
}
