package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func projectFlag(command *cobra.Command, usage string) *bool {
	return command.Flags().Bool("project", false, usage)
}

// trustedHere returns this folder's project, which may be nil, and the version of its file that is in force.
func (a *app) trustedHere(ctx context.Context) (*catalog.Project, *config.ProjectFile, error) {
	var trusted socket.TrustedFile
	if err := a.hub().Ask(ctx, socket.MethodTrusted, nil, &trusted); err != nil {
		return nil, nil, err
	}
	file, err := config.ParseProjectFile(config.ProjectFileName, []byte(trusted.Text))
	return trusted.Project, file, err
}

// projectToEdit returns this folder's project. A folder that is in none becomes one by getting a file.
func (a *app) projectToEdit(ctx context.Context) (*catalog.Project, error) {
	found, _, err := a.trustedHere(ctx)
	if found != nil || err != nil {
		return found, err
	}
	folder, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if found = project.Possible(folder); found == nil {
		return nil, errors.New("your home folder cannot be a project; go to the project's folder, or leave out --project")
	}
	return found, nil
}

// forProject has the source's secrets named after its project, since the secrets of all projects share one store.
func (a *app) forProject(ctx context.Context, added *newSource) (err error) {
	if added.project, err = a.projectToEdit(ctx); err != nil {
		return err
	}
	text, _ := project.Read(added.project.Root) // editing the file reports what is wrong with it
	store, inConfig := secrets.New(a.home), added.secrets.InUse
	added.secrets.Source = project.ShortName(added.project) + "." + added.name
	added.secrets.InUse = func(name string) bool {
		return inConfig(name) || slices.Contains(secrets.NamesIn(string(text)), name) || store.Revision(name) != ""
	}
	return nil
}

// portable returns the settings without what add records of this machine: the PATH, the folder and a program's full path.
func (s *newSource) portable() (settings []setting) {
	isSandboxed := slices.ContainsFunc(s.settings, func(given setting) bool { return given.key == "sandbox" })
	for _, given := range s.settings {
		switch value := given.value.(type) {
		case map[string]string:
			if given.key == "env" && value["PATH"] == os.Getenv("PATH") {
				delete(value, "PATH")
			}
			if len(value) == 0 {
				continue
			}
		case []string:
			if len(value) == 0 {
				continue
			}
		case string:
			onPath, _ := exec.LookPath(filepath.Base(value))
			if given.key == "command" && onPath == value && !project.Holds(s.project.Root, value) {
				given.value = strings.TrimSuffix(strings.TrimSuffix(filepath.Base(value), ".exe"), ".cmd")
			}
		}
		given.value = config.ReplaceTexts(given.value, func(text string) string { return project.Portable(text, s.project.Root) })
		// A project's server starts at the project's top anyway, unless it is in a sandbox.
		if given.key != "cwd" || given.value != config.ProjectVariable || isSandboxed {
			settings = append(settings, given)
		}
	}
	return settings
}

func (a *app) addToProject(ctx context.Context, added newSource) error {
	var inKeychain bool
	settings := added.portable()
	err := project.Edit(a.home, added.project.Root, func(current *config.Config, draft *config.Draft) (err error) {
		if current.TableOf(added.name) != nil {
			return fmt.Errorf("the project already has a source named %s; `vantage-mcp remove --project %[1]s` removes it", added.name)
		}
		for _, s := range settings {
			draft.Set([]string{added.table, added.name, s.key}, s.value)
		}
		if err = draft.Err(); err == nil {
			inKeychain, err = secrets.New(a.home).SetAll(added.secrets)
		}
		return err
	})
	if err != nil {
		return err
	}
	path := project.Path(added.project.Root)
	a.record(ctx, audit.Configured, "added the source "+added.name+" to "+path)
	if names := added.secrets.Names(); len(names) > 0 {
		say("Stored in %s, not in the file: %s. Each teammate sets their own.", a.placeOfSecret(inKeychain), strings.Join(names, ", "))
	}
	for _, s := range settings {
		config.ReplaceTexts(s.value, func(text string) string {
			if _, err := os.Stat(text); err == nil && filepath.IsAbs(text) {
				note("%s is a path on this machine, outside the project. A teammate needs it in the same place.", text)
			}
			return text
		})
	}
	say("Added %s to %s. Run `vantage-mcp trust` to put that in force, and commit the file.", added.name, path)
	return nil
}

func (a *app) removeFromProject(ctx context.Context, name string) error {
	found, err := a.projectToEdit(ctx)
	if err != nil {
		return err
	}
	path := project.Path(found.Root)
	err = project.Edit(a.home, found.Root, func(current *config.Config, draft *config.Draft) error {
		table := current.TableOf(name)
		if table == nil {
			return fmt.Errorf("%s has no source named %s", path, name)
		}
		draft.Remove(table)
		return nil
	})
	if err != nil {
		return err
	}
	a.record(ctx, audit.Configured, "removed the source "+name+" from "+path)
	say("Removed %s from %s. Run `vantage-mcp trust` to put that in force, and commit the file.", name, path)
	return nil
}

// settingsHere returns the owner's settings or, if the trusted file of this folder's project has a source of that name,
// settings that hold the project's sources instead.
func (a *app) settingsHere(ctx context.Context, source string) (*config.Config, *catalog.Project, error) {
	settings, err := config.Load(a.home)
	folder, _ := os.Getwd()
	if _, mayBeProject := project.Locate(folder); err != nil || !mayBeProject {
		return settings, nil, err
	}
	found, file, err := a.trustedHere(ctx)
	if err != nil || file.Tables().TableOf(source) == nil {
		return settings, nil, err
	}
	tables, worktree := file.Tables(), &config.Worktree{Project: found}
	for name, server := range tables.Servers {
		tables.Servers[name] = server.In(worktree)
	}
	for name, api := range tables.APIs {
		tables.APIs[name] = api.In(worktree)
	}
	tables.Network = settings.Network
	return tables, found, project.CheckRoot(found.Root)
}
