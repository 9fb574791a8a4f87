package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/hub"
	"github.com/vantage-mcp/vantage-mcp/internal/source"
	"github.com/vantage-mcp/vantage-mcp/internal/source/mcpserver"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi"
	"github.com/vantage-mcp/vantage-mcp/internal/system/desktop"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

const loginPatience = 10 * time.Minute

func (a *app) loginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to a hosted MCP server or an OpenAPI app",
		Long: `Log in to a server or an API with OAuth, in your browser. The tokens go to the secret store, and the hub
renews them. If the browser is on another machine, paste here the address at which it ends.`,
		Example: "  vantage-mcp add tracker --url https://mcp.example.com/mcp\n  vantage-mcp login tracker",
		Args:    takes(1, 1),
	}
	noBrowser := command.Flags().Bool("no-browser", false, "only print the address to open")
	forget := command.Flags().Bool("forget", false, "delete the stored login instead")
	command.RunE = func(command *cobra.Command, names []string) error {
		settings, project, err := a.settingsHere(command.Context(), names[0])
		if err != nil {
			return err
		}
		a.sourceProject = project
		table := settings.TableOf(names[0])
		if table == nil {
			return fmt.Errorf("%s has no server or API named %s; `vantage-mcp add %[2]s --url URL` adds one", config.FileName, names[0])
		}
		if settings.Team != nil {
			return a.loginForTeam(command.Context(), table[1], settings, !*noBrowser, *forget)
		} else if *forget {
			return a.forgetLogin(command.Context(), table[1])
		}
		return a.login(command.Context(), table[1], settings, !*noBrowser)
	}
	return command
}

func (a *app) account(name string) oauth.Account {
	return oauth.Account{Home: a.home, Secrets: secrets.New(a.home), Name: name, Project: a.sourceProject}
}

// loginTarget returns who logs in, and to what.
func (a *app) loginTarget(ctx context.Context, name string, settings *config.Config, logins *oauth.TeamLogins) (oauth.Client, oauth.Resource, error) {
	store := secrets.New(a.home)
	options := source.Options{Home: a.home, Secrets: store, Network: a.rememberNetwork(store).With(settings.Network), Work: new(sync.WaitGroup), Logins: logins}
	if a.sourceProject != nil {
		options.Worktree = &config.Worktree{Project: a.sourceProject}
	}
	if api, isAPI := settings.APIs[name]; isAPI {
		return openapi.LoginTarget(ctx, name, api, options)
	}
	return mcpserver.LoginTarget(name, settings.Servers[name], options)
}

// rememberNetwork makes the proxy, authorities and SSH agent of the owner's terminal those that the hub uses.
func (a *app) rememberNetwork(store *secrets.Store) network.Network {
	remembered := network.New(a.home, store)
	if err := remembered.Replace(os.Environ()); err != nil {
		note("The hub may not get this terminal's proxy and certificate authorities: %v", err)
	}
	return remembered
}

// leadLogin returns once the login is stored: in the team's logins or, if those are nil, in the home.
func (a *app) leadLogin(ctx context.Context, name string, settings *config.Config, logins *oauth.TeamLogins, withBrowser bool) error {
	client, resource, err := a.loginTarget(ctx, name, settings, logins)
	if err != nil {
		return fmt.Errorf("cannot log in to %s: %w", name, err)
	}
	login := oauth.Login{Client: client, Resource: resource, Advise: func(advice string) { note("%s", advice) }, Pasted: stdin(), Show: func(page string) {
		say("To log in to %s, open:\n\n  %s\n", name, page)
		note("Waiting. If the browser is on another machine, paste here the address at which it ends.")
		if withBrowser {
			go openPage(page)
		}
	}, Mispasted: func(callback string) {
		note("That is not the address at which this login ends. Paste the whole one that begins with %s", callback)
	}}
	patient, cancel := context.WithTimeoutCause(ctx, loginPatience, errors.New("the browser did not come back in time; run the command again"))
	defer cancel()
	if err := login.Run(patient); err != nil {
		return fmt.Errorf("cannot log in to %s: %s", name, login.Secrets.Redact(err.Error()))
	}
	return nil
}

// loginForTeam is for the operator, who can make or delete only the hub's own login.
func (a *app) loginForTeam(ctx context.Context, name string, settings *config.Config, withBrowser, forget bool) error {
	if settings.LoginOf(name) != config.SharedLogin {
		return fmt.Errorf(`on a team's hub this command is for a source with login = "shared"; with login = "each", people log in to %s in the console`, name)
	}
	team, err := hub.OpenTeam(ctx, a.home)
	if err != nil {
		return err
	}
	defer team.DB.Close()
	if err := team.LoadKey(ctx); err != nil {
		return err
	}
	logins, err := team.Logins(ctx)
	if err != nil {
		return err
	}
	if forget {
		if _, err = (oauth.Account{Name: name, Team: logins, Login: config.SharedLogin}).Forget(ctx); err == nil {
			say("%s has no login now.", name)
		}
	} else if err = a.leadLogin(ctx, name, settings, logins, withBrowser); err == nil {
		say("Logged in to %s for everybody. The login is sealed in the team's database.", name)
	}
	return err
}

func (a *app) login(ctx context.Context, name string, settings *config.Config, withBrowser bool) error {
	if err := a.leadLogin(ctx, name, settings, nil, withBrowser); err != nil {
		return err
	}
	say("The login is stored in %s.", a.placeOfSecret(a.account(name).InKeychain()))
	mcpserver.Forget(a.home, catalog.SourceKey(name, a.sourceProject)) // another account may have other tools
	var tools int
	if err := a.hub().Ask(ctx, socket.MethodReady, name, &tools); err != nil {
		return fmt.Errorf("the login is stored, but %w", err)
	}
	say("Logged in to %s, which has %d tools.", name, tools)
	return nil
}

func (a *app) forgetLogin(ctx context.Context, name string) error {
	if existed, err := a.account(name).Forget(ctx); err != nil {
		return err
	} else if !existed {
		say("%s has no login.", name)
		return nil
	}
	mcpserver.Forget(a.home, catalog.SourceKey(name, a.sourceProject))
	say("Forgot the login of %s.", name)
	_, err := a.askIfRunning(ctx, socket.MethodSync, nil, nil)
	return err
}

// openPage says nothing of a failure, as the address is on the screen.
func openPage(address string) {
	if program := os.Getenv("BROWSER"); program != "" && exec.Command(program, address).Run() == nil {
		return
	}
	desktop.Open(address) //nolint:errcheck // see above
}
