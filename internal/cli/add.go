package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// A setting is one key of the table that add writes.
type setting struct {
	key   string
	value any
}

func (a *app) addCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "add NAME (-- COMMAND... | --url URL | --openapi SPEC)",
		Short: "Add an MCP server or an OpenAPI app",
		Long: `Add an MCP server or an OpenAPI app to config.toml, and check that it answers.

A command is recorded with its full path, this folder and this PATH, so it runs the same whichever
client starts the hub. It gets no other variable of yours unless --env names it. A value goes to the
secret store, not into the file, unless it is plainly not private.

Each agent gets its own process or session of a server. Use --shared for a server that keeps its
state in one file or profile, which two processes must not open.`,
		Example: `  vantage-mcp add files -- npx -y @modelcontextprotocol/server-filesystem /data
  vantage-mcp add manuals --sandbox -- npx -y @modelcontextprotocol/server-filesystem /usr/share/doc
  vantage-mcp add tracker --env API_TOKEN -- tracker-mcp
  vantage-mcp add remote --url https://example.com/mcp --header 'Authorization: Bearer ${secret:remote}'
  vantage-mcp add gitea --openapi https://git.example.com/swagger.v1.json --bearer '${secret:gitea}'`,
		Args: takes(1, -1),
	}
	address := command.Flags().String("url", "", "the `URL` of a hosted server")
	variables := command.Flags().StringArrayP("env", "e", nil, "give the command a variable: `NAME=VALUE`, or NAME for its value here")
	headers := command.Flags().StringArrayP("header", "H", nil, "send a header to the URL: `'NAME: VALUE'`")
	shared := command.Flags().Bool("shared", false, "let all agents share one process or session of the server")
	gate := command.Flags().String("gate", string(config.LocalGate), "`WHO` asks for approval: local, or remote for a team's hub, which asks by itself")
	toProject := projectFlag(command, "add it to this project's "+config.ProjectFileName+", for every teammate, instead")
	api, confinement := newAPIFlags(command), newSandboxFlags(command)
	command.RunE = func(command *cobra.Command, words []string) error {
		name, program := words[0], words[1:]
		if err := catalog.CheckSourceName(name); err != nil {
			return err
		}
		existing, err := config.Read(a.home)
		if err != nil {
			return err
		}
		mentions := string(existing) + strings.Join(os.Args, " ")
		added := newSource{name: name, table: "servers", secrets: &secrets.Concealer{Source: name, InUse: func(secret string) bool {
			return strings.Contains(mentions, "${secret:"+secret+"}")
		}}}
		if *toProject {
			if err := a.forProject(command.Context(), &added); err != nil {
				return err
			}
		}
		switch {
		case api.given() && *shared:
			err = errors.New("--shared is for servers; an OpenAPI app has no process or session to share")
		case api.spec != "" && *address == "" && len(program) == 0 && len(*variables) == 0:
			err = added.fromDescription(api, *headers)
		case api.given():
			err = fmt.Errorf("--openapi and its flags go without a command, --env and --url:\n%s", command.Example)
		case *address != "" && len(program) == 0 && len(*variables) == 0:
			err = added.fromURL(*address, *headers)
		case *address == "" && len(program) > 0 && len(*headers) == 0:
			err = added.fromCommand(program, *variables)
		default:
			err = fmt.Errorf("give either a command, with any --env, or --url or --openapi, with any --header:\n%s", command.Example)
		}
		if err == nil {
			if settings, _ := config.Parse(a.home, existing); settings != nil && settings.Team != nil && len(program) > 0 {
				confinement.wanted = true
			}
			err = confinement.addTo(&added, program)
		}
		if err == nil {
			err = a.addGate(&added, *gate, *address != "")
		}
		if err != nil {
			return err
		}
		if *shared {
			added.settings = append(added.settings, setting{"scope", config.Shared})
		}
		if strings.EqualFold(name, catalog.SavedSource) {
			note("Warning: saved scripts are off wherever a source is named %s, since their tools need that name. To have both, remove it and add it under another name.", name)
		}
		if *toProject {
			return a.addToProject(command.Context(), added)
		}
		return a.add(command.Context(), added)
	}
	return command
}

// A newSource is a table to be written, with the secrets that it refers to.
type newSource struct {
	name     string
	table    string // servers or apis
	settings []setting
	secrets  *secrets.Concealer
	project  *catalog.Project // nil unless it goes in a project's file
}

func (s *newSource) fromURL(address string, lines []string) error {
	s.settings = append(s.settings, setting{"url", s.secrets.Setting("url", address)})
	return s.addHeaders(lines)
}

func (s *newSource) addHeaders(lines []string) error {
	headers := map[string]string{}
	for _, line := range lines {
		end := strings.IndexAny(line, ":=")
		if end <= 0 {
			return errors.New("--header takes 'NAME: VALUE'")
		}
		name := strings.TrimSpace(line[:end])
		headers[name] = s.secrets.Setting(name, strings.TrimSpace(line[end+1:]))
	}
	if len(headers) > 0 {
		s.settings = append(s.settings, setting{"headers", headers})
	}
	return nil
}

func (s *newSource) fromCommand(words, variables []string) error {
	program, err := exec.LookPath(words[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return fmt.Errorf("%w; write the command and its arguments as separate words after --", err)
	}
	if program, err = filepath.Abs(program); err != nil {
		return err
	}
	folder, err := os.Getwd()
	if err != nil {
		return err
	}
	environment := map[string]string{"PATH": os.Getenv("PATH")}
	for _, variable := range variables {
		name, value, given := strings.Cut(variable, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given {
				return fmt.Errorf("--env %s: it is not set here; write %s=VALUE", name, name)
			}
		}
		environment[name] = s.secrets.Setting(name, value)
	}
	s.settings = []setting{{"command", program}, {"args", s.secrets.Arguments(words[1:])}, {"cwd", folder}, {"env", environment}}
	return nil
}

func (a *app) add(ctx context.Context, added newSource) error {
	var inKeychain bool
	err := config.Edit(a.home, func(current *config.Config, draft *config.Draft) (err error) {
		if current.TableOf(added.name) != nil {
			return fmt.Errorf("there is already a source named %s; `vantage-mcp remove %[1]s` removes it", added.name)
		}
		for _, s := range added.settings {
			draft.Set([]string{added.table, added.name, s.key}, s.value)
		}
		if err := draft.Err(); err != nil {
			return err
		}
		mcpserver.Forget(a.home, added.name)
		openapi.Forget(a.home, added.name)
		inKeychain, err = secrets.New(a.home).SetAll(added.secrets)
		return err
	})
	if err != nil {
		return err
	}
	a.rememberNetwork(secrets.New(a.home))
	a.record(ctx, audit.Configured, "added the source "+added.name)
	if names := added.secrets.Names(); len(names) > 0 {
		say("Stored in %s, not in the config: %s.", a.placeOfSecret(inKeychain), strings.Join(names, ", "))
	}
	var tools int
	client := a.hub()
	client.Start = !a.isTeam()
	if err := client.Ask(ctx, socket.MethodReady, added.name, &tools); errors.Is(err, socket.ErrNoHub) {
		say("Added %s. It was not tried, because no replica runs on this home.", added.name)
		return nil
	} else if err != nil {
		if strings.Contains(err.Error(), oauth.ErrLoginNeeded.Error()) {
			say("Added %s, which needs a login: run `vantage-mcp login %[1]s`. If it takes a key instead, add it with --header.", added.name)
			return nil
		}
		return fmt.Errorf("%s was added, but %w\nMend it in %s, or run `vantage-mcp remove %[1]s`", added.name, err, a.home.Path(config.FileName))
	}
	say("Added %s with %d tools.", added.name, tools)
	return nil
}
