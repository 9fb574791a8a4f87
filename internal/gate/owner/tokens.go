package owner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
	"github.com/vantage-mcp/vantage-mcp/internal/system/deadline"
)

// A Token is a named token as the owner sees it.
type Token = identity.Token

// Tokens keeps the named tokens. One person's are in a [TokenFile], and a team's in an [identity.Directory].
type Tokens interface {
	// Check gives [identity.ErrRefused] for a value that opens nothing.
	Check(ctx context.Context, value string) (identity.Access, error)
	List() ([]Token, error)
	Add(token Token, hash string) error
	Revoke(name string) (found bool, err error)
	Expire()
}

// A TokenRequest makes a named token, or names one to revoke.
type TokenRequest struct {
	Passphrase string `json:"passphrase,omitzero"`
	Name       string `json:"name"`
	Role       string `json:"role,omitzero"`
	// Expires is how long it lasts, as in "12h" or "30d". Without it, the token lasts until it is revoked.
	Expires string `json:"expires,omitzero"`
}

// AddToken makes a named token, and returns its value.
func (a *Authenticated) AddToken(request TokenRequest, settings *config.Config) (string, error) {
	if !a.IsAdmin() {
		return "", ErrNotAdmin
	}
	name, role := strings.ToLower(request.Name), strings.ToLower(request.Role)
	if err := config.CheckName(name); err != nil {
		return "", err
	}
	if name == "owner" {
		return "", errors.New("the name owner stands for you in the log; choose another")
	}
	if err := settings.CheckRole(role); err != nil {
		return "", err
	}
	token := Token{Principal: catalog.Principal{Name: name, Role: role}, Created: deadline.WallClock()}
	if request.Expires != "" {
		var length config.Duration
		if err := length.UnmarshalText([]byte(request.Expires)); err != nil {
			return "", fmt.Errorf("%q is not how long a token lasts; write it as in 12h or 30d", request.Expires)
		}
		token.Expires = token.Created.Add(length.Duration)
	}
	value := identity.NewTokenValue()
	if err := a.service.Tokens.Add(token, identity.Hash(value)); err != nil {
		return "", err
	}
	a.service.Audit.WriteLater(audit.Record{Event: audit.Configured, Tool: fmt.Sprintf("token %s added, with the role %s", name, role), By: a.By()})
	return value, nil
}

// RevokeToken ends a named token at once, with its sessions, calls and grants. On a team's hub the name may be a person's.
func (a *Authenticated) RevokeToken(name string) error {
	if !a.IsAdmin() {
		return ErrNotAdmin
	}
	name = strings.ToLower(name)
	if a.service.People != nil && (catalog.Principal{Name: name}).IsPerson() {
		return a.RevokePerson(name)
	}
	switch found, err := a.service.Tokens.Revoke(name); {
	case err != nil:
		return err
	case !found:
		return fmt.Errorf("no token is named %q; `vantage-mcp token list` lists them", name)
	}
	a.service.Audit.WriteLater(audit.Record{Event: audit.Revoked, Tool: "token " + name, By: a.By()})
	return nil
}

// RevokePerson signs a person out everywhere, ends their calls, and refuses their next sign-in.
func (a *Authenticated) RevokePerson(name string) error {
	return a.setRevoked(strings.ToLower(name), true)
}

// Readmit lets a person who was revoked sign in again. The sign-ins that they had stay ended.
func (a *Authenticated) Readmit(name string) error {
	return a.setRevoked(strings.ToLower(name), false)
}

func (a *Authenticated) setRevoked(name string, revoked bool) error {
	if !a.IsAdmin() {
		return ErrNotAdmin
	}
	switch found, err := a.service.People.SetRevoked(context.Background(), name, revoked); {
	case err != nil:
		return err
	case !found:
		return fmt.Errorf("nobody named %q has signed in; `vantage-mcp people list` lists those who have", name)
	}
	record := audit.Record{Event: audit.Revoked, Tool: "person " + name, By: a.By()}
	if !revoked {
		record.Event, record.Tool = audit.Configured, record.Tool+" readmitted"
	}
	a.service.Audit.WriteLater(record)
	return nil
}

// WaitingFor is Waiting as a client with a token may see it. A named token sees only what is its own.
func (s *Service) WaitingFor(principal catalog.Principal) Waiting {
	waiting := s.Waiting()
	if !principal.IsOwner() {
		waiting.Pending = slices.DeleteFunc(waiting.Pending, func(asked approval.Approval) bool { return asked.Principal != principal.Name })
		waiting.Grants = slices.DeleteFunc(waiting.Grants, func(grant approval.Grant) bool { return grant.Principal != principal.Name })
		waiting.Ended = slices.DeleteFunc(waiting.Ended, func(ending approval.Ending) bool { return ending.Principal != principal.Name })
	}
	return waiting
}
