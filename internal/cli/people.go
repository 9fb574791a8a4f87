package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/hub"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// isTeam reports whether the settings in force have a [team] table.
func (a *app) isTeam() bool {
	settings, err := config.InForce(a.home)
	return err == nil && settings.Team != nil
}

// asOperator works on the tokens and people in a team's database. Whoever can reach that needs no passphrase and no replica.
func (a *app) asOperator(ctx context.Context, work func(*owner.Service) error) error {
	settings, err := config.InForce(a.home)
	if err != nil {
		return err
	}
	if _, err := config.Load(a.home); err != nil {
		note("The last good settings are used, because of this error: %v", err)
	}
	team, err := hub.OpenTeam(ctx, a.home)
	if team == nil {
		return cmp.Or(err, errors.New("config.toml has no [team] table, and only a team's hub has people"))
	}
	defer team.DB.Close()
	log := team.OpenLog(a.home, secrets.New(a.home).Redact)
	defer log.Close()
	people := identity.New(identity.Options{DB: team.DB, Settings: func() *config.Config { return settings }})
	return work(&owner.Service{Tokens: people, People: people, Audit: log, Settings: people.Settings})
}

func (a *app) peopleCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "people", Short: "List the people of a team's hub, or shut one out",
		Example: "  vantage-mcp people list\n  vantage-mcp people revoke ann@example.com", Args: takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	change := func(verb, short, done string, act func(*owner.Authenticated, string) error) *cobra.Command {
		return &cobra.Command{
			Use: verb + " NAME", Short: short, Example: "  vantage-mcp people " + verb + " ann@example.com", Args: takes(1, 1),
			RunE: func(command *cobra.Command, names []string) error {
				err := a.asOperator(command.Context(), func(team *owner.Service) error { return act(team.As(owner.Viewer{}), names[0]) })
				if err == nil {
					say("%s", done)
				}
				return err
			},
		}
	}
	command.AddCommand(a.peopleListCommand(),
		change("revoke", "End a person's sessions and calls, and refuse their next sign-in", "Revoked.", (*owner.Authenticated).RevokePerson),
		change("readmit", "Let a person who was revoked sign in again", "They can sign in again.", (*owner.Authenticated).Readmit))
	return command
}

func (a *app) peopleListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list [TEXT]", Short: "List those who have signed in, or whose name holds a text", Example: "  vantage-mcp people list", Args: takes(0, 1)}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, search []string) error {
		return a.asOperator(command.Context(), func(team *owner.Service) error {
			people, err := team.People.People(command.Context(), strings.Join(search, ""), math.MaxInt)
			switch {
			case err != nil:
				return err
			case *asJSON:
				return sayJSON(map[string]any{"people": people})
			case len(people) == 0:
				say("Nobody was found. People are listed once they have signed in.")
				return nil
			}
			rows := [][]string{{"NAME", "ROLES", "LAST SIGN-IN"}}
			for _, person := range people {
				roles := cmp.Or(strings.Join(person.Roles, ", "), "(none)")
				if person.Revoked {
					roles = "(revoked)"
				}
				rows = append(rows, []string{person.Name, roles, person.LastSignIn.Local().Format(time.DateTime)})
			}
			sayTable(rows)
			return nil
		})
	}
	return command
}
