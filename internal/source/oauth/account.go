package oauth

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// An Account is where one login of one source is stored.
type Account struct {
	Home    home.Dir
	Secrets *secrets.Store
	Name    string // of the source
	// Project is nil unless the server is a project's own.
	Project *catalog.Project

	// The rest is set only on a team's hub. Login is the source's setting, and Person says whose login it is if that is "each".
	Team   *TeamLogins
	Login  config.Login
	Person string
}

// A store keeps the login of one account as text, which is empty if there is none.
type store interface {
	// revision is quick, and may be asked for each call.
	revision() string
	read(ctx context.Context) (string, error)
	// replace stores a new login.
	replace(ctx context.Context, text string) error
	forget(ctx context.Context) (existed bool, err error)
	// change keeps every other process from changing the login while edit runs. So no refresh token is spent twice,
	// which ends the whole grant at many servers.
	change(ctx context.Context, edit func(text string, save func(text string) error) error) error
}

func (a Account) store() store {
	if a.Team != nil {
		return teamStore{a.Team, a.Person, a.key()}
	}
	return homeStore{a}
}

func (a Account) key() string { return strings.ToLower(catalog.SourceKey(a.Name, a.Project)) }

// Of returns the account that a principal's calls use.
func (a Account) Of(principal catalog.Principal) Account {
	if a.Person = ""; a.Login == config.EachLogin && principal.IsPerson() {
		a.Person = principal.Name
	}
	return a
}

// CanLogIn is false on a team's hub for a source without a login key, and for a named token where each person has their own.
func (a Account) CanLogIn() bool {
	return a.Team == nil || a.Login == config.SharedLogin || a.Login == config.EachLogin && a.Person != ""
}

// Revision is empty without a login. It changes with each new one, but not when tokens are renewed.
func (a Account) Revision() string {
	if !a.CanLogIn() {
		return ""
	}
	return a.store().revision()
}

// Forget deletes the login, and reports whether there was one.
func (a Account) Forget(ctx context.Context) (existed bool, err error) { return a.store().forget(ctx) }

// decode returns the login in a stored text, which is empty unless it is for that address.
func (a Account) decode(text, server string) (stored storedLogin, err error) {
	if text == "" {
		return storedLogin{}, nil
	}
	if json.Unmarshal([]byte(text), &stored) != nil || stored.Version != loginVersion {
		return storedLogin{}, a.LoginNeeded("the stored login cannot be read by this version")
	}
	if stored.URL != server {
		return storedLogin{}, nil
	}
	a.learn(stored)
	return stored, nil
}

func (a Account) learn(g storedLogin) {
	for _, secret := range []string{g.AccessToken, g.RefreshToken, g.ClientSecret} {
		a.learnSecret("login", secret)
	}
}

// learnSecret keeps only a person's latest secrets of each kind, since people come, go and log in again without end.
func (a Account) learnSecret(kind, secret string) {
	if a.Person == "" {
		a.Secrets.Learn(secret)
	} else {
		a.Secrets.LearnRecent(kind+" "+a.key()+" "+a.Person, secret)
	}
}

// LoginNeeded returns an error that wraps [ErrLoginNeeded], and says how to log in. The reason may be empty.
func (a Account) LoginNeeded(why string) error {
	if why != "" {
		why = " (" + why + ")"
	}
	return fmt.Errorf("%w%s: %s", ErrLoginNeeded, why, a.remedy())
}

func (a Account) remedy() string {
	switch {
	case a.Team == nil:
		return fmt.Sprintf("run `vantage-mcp login %s`", a.Name)
	case a.Login == config.SharedLogin:
		return "an admin must open " + a.Link()
	case a.CanLogIn():
		return "open " + a.Link()
	case a.Login == config.EachLogin:
		return "it acts as each person who calls it, and a named token is no person"
	}
	return `the hub's operator must give it login = "each" or login = "shared"`
}

// Advice is the next step for whoever reads the status of a source that needs a login.
func (a Account) Advice() string {
	switch {
	case a.Team == nil:
		return fmt.Sprintf("Run `vantage-mcp login %s` in your own terminal.", a.Name)
	case a.Login == config.SharedLogin:
		return "Have an admin open " + a.Link() + " in a browser."
	case a.CanLogIn():
		return "Open " + a.Link() + " in your browser."
	}
	return "Tell the hub's operator."
}

// Refusal is the failure of a call that did not run for want of a login. What names the source, as in "the server files".
func (a Account) Refusal(what, cause string) *failure.Error {
	refusal := failure.New(failure.SourceUnavailable, "%s is not available: %s", what, cause)
	switch {
	case a.Team == nil:
		return refusal.WithNext("It did not run. Ask the user to run `vantage-mcp login %s` in their own terminal.", a.Name)
	case a.CanLogIn():
		return refusal.WithNext("It did not run. Give the user the link, and try again once the login is made.").WithEvidence(map[string]string{"link": a.Link()})
	}
	return refusal.WithNext("Do not retry. Tell the user, who can ask the hub's operator.")
}
