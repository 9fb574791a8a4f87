package project

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// launchers take code, or settings that choose code, from the folder in which they start or from their arguments.
const launchers = `bash bun bundle bunx cargo cmd dash deno docker dotnet env fish go gradle java just make mise mix mvn nix node npm
	npx pdm perl php pipenv pipx pnpm pnpx podman poetry powershell pwsh py python ruby sh task ts-node tsx uv uvx yarn zsh`

const codeExtensions = ".bat .cjs .cmd .dll .dylib .exe .go .jar .js .lua .mjs .php .pl .ps1 .py .rb .sh .so .ts .wasm"

// CodeRunBy says how a server runs files of its project, or returns "" if it is not seen to.
// No list of programs is complete, so this is a warning for the owner and never a guard.
func CodeRunBy(written config.Server, project *catalog.Project) string {
	if written.Command == "" {
		return ""
	}
	server := written.In(&config.Worktree{Project: project})
	switch server.Cwd {
	case config.ClientFolder:
		server.Cwd = project.Root
	case "":
		server.Cwd = os.TempDir() // it stands for the private cache of a sandbox
	}
	inProject := func(path string) bool { return Holds(project.Root, home.Absolute(path, server.Cwd)) }
	if strings.ContainsAny(server.Command, `/\`) && inProject(server.Command) {
		return fmt.Sprintf("its program, %s, is in the project", written.Command)
	}
	for _, word := range slices.Concat(server.Args, slices.Sorted(maps.Values(server.Env))) {
		path := word[strings.LastIndexAny(word, "=")+1:] // as in --require=hook.js
		if inProject(path) && !strings.Contains(path, "://") && isCode(home.Absolute(path, server.Cwd)) {
			return fmt.Sprintf("it is given %s, which is code in the project", strings.ReplaceAll(path, project.Root, config.ProjectVariable))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(server.Env)) {
		isSearchPath := slices.Contains([]string{"PATH", "PYTHONPATH", "NODE_PATH", "CLASSPATH", "LD_LIBRARY_PATH"}, strings.ToUpper(name))
		if isSearchPath && slices.ContainsFunc(filepath.SplitList(server.Env[name]), inProject) {
			return fmt.Sprintf("its %s has a folder of the project", name)
		}
	}
	program := strings.ToLower(filepath.Base(server.Command))
	program = cmp.Or(strings.TrimRight(strings.TrimSuffix(program, filepath.Ext(program)), "0123456789."), program)
	namesProject := strings.Contains(strings.Join(server.Args, " "), project.Root)
	if slices.Contains(strings.Fields(launchers), program) && (inProject(server.Cwd) || namesProject) {
		return fmt.Sprintf("%s can take code or settings from the project's folder", program)
	}
	return ""
}

func isCode(path string) bool {
	info, err := os.Stat(path)
	return slices.Contains(strings.Fields(codeExtensions), strings.ToLower(filepath.Ext(path))) ||
		err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && runtime.GOOS != "windows"
}
