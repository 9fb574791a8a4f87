package mcpserver

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func (inst *instance) command() (*exec.Cmd, error) {
	own, err := inst.Secrets.ExpandAll(inst.settings.Env)
	if err != nil {
		return nil, err
	}
	maps.Copy(own, inst.clientVariables)
	environment := child.BaseEnvironment()
	networkVariables, err := inst.network.Variables()
	if err != nil {
		return nil, err
	}
	for _, variable := range networkVariables {
		// Many programs prefer https_proxy to HTTPS_PROXY, so the server's own variable replaces both.
		name, value, _ := strings.Cut(variable, "=")
		if _, isOwn := own[strings.ToUpper(name)]; value != "" && !isOwn && own[strings.ToLower(name)] == "" {
			environment[name] = value
		}
	}
	for name, value := range own {
		if runtime.GOOS == "windows" {
			name = strings.ToUpper(name)
		}
		environment[name] = value
	}
	for _, name := range inst.settings.UnsetEnv {
		maps.DeleteFunc(environment, func(set, _ string) bool { return config.IsSameVariable(set, name) })
	}
	if inst.settings.Cwd == config.ClientFolder {
		return nil, errors.New(`it has cwd = "client", and this client has no folder here; connect through vantage-mcp --stdio`)
	}
	folder := workingFolder(inst.settings)
	if _, err := os.Stat(folder); err != nil {
		return nil, fmt.Errorf("its cwd cannot be used: %w", err)
	}
	program, err := findProgram(inst.settings.Command, folder, environment["PATH"])
	if err != nil {
		return nil, err
	}
	if _, set := own["PATH"]; !set { // a script such as npx finds its interpreter beside it
		environment["PATH"] = filepath.Dir(program) + string(filepath.ListSeparator) + environment["PATH"]
	}
	command := exec.Command(program)
	command.Dir = folder
	for _, argument := range inst.settings.Args {
		if argument, err = inst.Secrets.Expand(argument); err != nil {
			return nil, err
		}
		command.Args = append(command.Args, argument)
	}
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		command.Env = append(command.Env, name+"="+environment[name])
	}
	return inst.confine(command)
}

func workingFolder(settings config.Server) string {
	folder, _ := os.UserHomeDir()
	if _, err := os.Stat(folder); err != nil {
		folder = os.TempDir()
	}
	return home.Absolute(settings.Cwd, folder)
}

// foldersOf returns where a server may start a relative path: its own folder, and any that it was given.
func foldersOf(settings config.Server, own home.Dir) []string {
	folders := []string{workingFolder(settings)}
	for _, argument := range settings.Args {
		path := home.Absolute(argument, folders[0])
		if info, err := os.Stat(path); err == nil && info.IsDir() && !slices.Contains(folders, path) {
			folders = append(folders, path)
		}
	}
	// A client's roots are not known in advance, so every folder above the hub's home counts as a possible one.
	for folder := string(own); settings.Roots && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		folders = append(folders, filepath.Dir(folder))
	}
	return folders
}

func findProgram(command, folder, searchPath string) (string, error) {
	if strings.ContainsAny(command, `/\`) {
		return exec.LookPath(home.Absolute(command, folder))
	}
	for _, candidate := range filepath.SplitList(searchPath) {
		if program, err := exec.LookPath(filepath.Join(home.Absolute(candidate, folder), command)); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("the command %q is not on the server's PATH; give its full path, with its arguments in args", command)
}
