package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func (a *app) tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Print the hub's bearer token, or manage named tokens for bots",
		Long: `Print the hub's own bearer token. A client that has it counts as one of your agents, and cannot approve anything.

For a bot that should have fewer rights, make a named token with a role.`,
		Example: "  vantage-mcp token --rotate\n  vantage-mcp token add nightly --role ci --expires 30d",
		Args:    takes(0, 0),
	}
	rotate := command.Flags().Bool("rotate", false, "replace the token first")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if a.isTeam() {
			return errors.New("a team's hub has no token of its own; `vantage-mcp token add NAME --role ROLE` makes a named one")
		}
		token, err := secrets.New(a.home).Token(*rotate)
		if err != nil {
			return err
		}
		if *rotate {
			_, err = a.askIfRunning(command.Context(), socket.MethodSync, nil, nil)
		}
		say("%s", token)
		return err
	}
	command.AddCommand(a.tokenAddCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
	return command
}

func (a *app) tokenAddCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "add NAME --role ROLE",
		Short:   "Make a token that has the rights of a role",
		Long:    "Make a token that has the rights of a [roles.ROLE] table in config.toml. It prints the token once, alone on stdout.\nIt takes your passphrase, except on a team's hub.",
		Example: "  vantage-mcp token add nightly --role ci --expires 30d",
		Args:    takes(1, 1),
	}
	var request owner.TokenRequest
	command.Flags().StringVar(&request.Role, "role", "", "the `ROLE`, a table in config.toml")
	command.Flags().StringVar(&request.Expires, "expires", "", "end the token after this `SPAN`, such as 12h or 30d (default: when you revoke it)")
	command.RunE = func(command *cobra.Command, names []string) error {
		if settings, err := config.Load(a.home); err == nil { // a mistake is named before the passphrase is asked for
			if err := settings.CheckRole(request.Role); err != nil {
				return err
			}
		}
		request.Name = names[0]
		token, err := a.addToken(command.Context(), request)
		if err != nil {
			return err
		}
		say("%s", token)
		note("Keep this token now, because it is not shown again.")
		return nil
	}
	return command
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME",
		Short:   "End a named token, with its calls and grants",
		Example: "  vantage-mcp token revoke nightly",
		Args:    takes(1, 1),
		RunE: func(command *cobra.Command, names []string) error {
			if err := a.revokeToken(command.Context(), names[0]); err != nil {
				return err
			}
			say("Revoked.")
			return nil
		},
	}
}

func (a *app) addToken(ctx context.Context, request owner.TokenRequest) (token string, err error) {
	if !a.isTeam() {
		err = a.changeTokens(ctx, socket.MethodAddToken, request, &token)
		return token, err
	}
	err = a.asOperator(ctx, func(team *owner.Service) error {
		token, err = team.As(owner.Viewer{}).AddToken(request, team.Settings())
		return err
	})
	return token, err
}

func (a *app) revokeToken(ctx context.Context, name string) error {
	if !a.isTeam() {
		return a.changeTokens(ctx, socket.MethodRevokeToken, owner.TokenRequest{Name: name}, nil)
	}
	return a.asOperator(ctx, func(team *owner.Service) error { return team.As(owner.Viewer{}).RevokeToken(name) })
}

func (a *app) listTokens(ctx context.Context) (tokens []owner.Token, err error) {
	if !a.isTeam() {
		err = a.hub().Ask(ctx, socket.MethodTokens, nil, &tokens)
		return tokens, err
	}
	err = a.asOperator(ctx, func(team *owner.Service) error {
		tokens, err = team.Tokens.List()
		return err
	})
	return tokens, err
}

func (a *app) changeTokens(ctx context.Context, method socket.Method, request owner.TokenRequest, answer any) (err error) {
	if request.Passphrase, err = a.askPassphrase(); err != nil {
		return err
	}
	return a.hub().Ask(ctx, method, request, answer)
}

func (a *app) tokenListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the named tokens", Example: "  vantage-mcp token list", Args: takes(0, 0)}
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		tokens, err := a.listTokens(command.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return sayJSON(map[string]any{"tokens": tokens})
		}
		if len(tokens) == 0 {
			say("There are no named tokens. `vantage-mcp token add NAME --role ROLE` makes one.")
			return nil
		}
		settings, err := config.Load(a.home)
		rows := [][]string{{"NAME", "ROLE", "MADE", "EXPIRES"}}
		for _, token := range tokens {
			role, expires := token.Role, "never"
			if err == nil && !settings.HasRole(role) {
				role += " (not in config.toml, so it can do nothing)"
			}
			if !token.Expires.IsZero() {
				expires = token.Expires.Local().Format(time.DateTime)
			}
			rows = append(rows, []string{token.Name, role, token.Created.Local().Format(time.DateTime), expires})
		}
		sayTable(rows)
		return nil
	}
	return command
}
