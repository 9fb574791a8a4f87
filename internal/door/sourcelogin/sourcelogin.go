// Package sourcelogin serves the pages of a team's hub at which a person logs in to a server or an API.
//
// A link holds no secret. It begins a login only for a person who is signed in to the hub, and that login ends only
// in the same browser. So a link that is sent to someone else can neither give them a login nor take theirs.
package sourcelogin

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/signin"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/source/oauth"
)

// Pages is what the pages need.
type Pages struct {
	SignIn   *signin.Server
	Logins   *oauth.TeamLogins
	Audit    *audit.Log
	Settings func() *config.Config
	// Target returns the hub as the OAuth client of a source, and what its tokens are for.
	Target func(ctx context.Context, settings *config.Config, source string) (oauth.Client, oauth.Resource, error)
}

// A visit is one request of a person who may make the source's login.
type visit struct {
	oauth.TeamLogin
	http.ResponseWriter
	request   *http.Request
	resource  oauth.Resource
	principal catalog.Principal
}

// Routes returns the handlers by their patterns.
func (p Pages) Routes() map[string]http.Handler {
	return map[string]http.Handler{
		"GET /logins/{source}": p.page(begin), "POST /logins/{source}": p.page(begin), "GET /logins/{source}/callback": p.page(p.finish),
	}
}

func (p Pages) page(serve func(visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		access, signedIn := p.SignIn.RequirePerson(w, r)
		if !signedIn {
			return
		}
		settings, name := p.Settings(), r.PathValue("source")
		account, err := p.Logins.AccountFor(settings, access.Principal, name)
		if meant := r.URL.Query().Get("as"); err == nil && meant != "" && meant != access.Principal.Name {
			err = fmt.Errorf("this link is for someone else, and you are signed in as %s; your own links are in the console", access.Principal.Name)
		}
		if err != nil {
			signin.ShowProblem(w, http.StatusForbidden, "No login was made", err)
			return
		}
		client, resource, err := p.Target(r.Context(), settings, name)
		if client.Person = account.Person; err == nil {
			err = serve(visit{oauth.TeamLogin{Client: client, Visitor: access.Principal.Name, Session: access.SignIn}, w, r, resource, access.Principal})
		}
		if errors.Is(err, oauth.ErrNoFlow) {
			signin.ShowProblem(w, http.StatusBadRequest, "No login was made", fmt.Errorf("%w. Open your link again", err))
		} else if err != nil {
			signin.ShowProblem(w, http.StatusBadGateway, "No login was made", fmt.Errorf("cannot log in to %s: %s", name, client.Secrets.Redact(err.Error())))
		}
	}
}

// begin asks before it makes a shared login, or else a mere link could lend an admin's account to everybody.
func begin(v visit) error {
	if v.Login == config.SharedLogin && v.request.Method != http.MethodPost {
		signin.ShowPage(v, http.StatusOK, signin.Page{
			Title: "Log the whole team in to " + v.Name, Buttons: []signin.Button{{Label: "Log in for everybody", Value: "login", Primary: true}},
			Caution: "Everybody who may use " + v.Name + " will act as the account with which you log in. It replaces any earlier login.",
		})
		return nil
	}
	page, err := v.Begin(v.request.Context(), v.resource)
	if err == nil {
		v.redirect(page)
	}
	return err
}

func (p Pages) finish(v visit) error {
	page, err := v.Continue(v.request.Context(), v.request.URL.Query())
	if err != nil {
		return err
	} else if page != "" {
		v.redirect(page)
		return nil
	}
	record := audit.ForCall("", &catalog.Caller{Principal: v.principal})
	record.Event, record.Tool, record.By = audit.Configured, "logged in to "+v.Name, v.principal.Name
	p.Audit.WriteLater(record)
	signin.ShowPage(v, http.StatusOK, signin.Page{
		Title: "Logged in to " + v.Name, Text: []string{"You can close this page, and tell your agent to go on."},
		Link: signin.Fact{Name: "Open the console", Value: "/"},
	})
	return nil
}

func (v visit) redirect(page string) {
	v.Header().Set("Cache-Control", "no-store")
	v.Header().Set("Referrer-Policy", "no-referrer")
	http.Redirect(v, v.request, page, http.StatusSeeOther)
}
