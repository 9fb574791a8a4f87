package console

import (
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

const keyHeader = "X-Console-Key"

// cookieName differs between homes, as all ports of a host share their cookies.
func (c *Console) cookieName() string {
	return fmt.Sprintf("vantage_%.4x", sha256.Sum256([]byte(c.Home)))
}

func (c *Console) setCookie(w http.ResponseWriter, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{Name: c.cookieName(), Value: value, Path: "/api/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode})
}

func (c *Console) sessionOf(r *http.Request) owner.Session {
	session := owner.Session{Key: r.Header.Get(keyHeader)}
	if cookie, err := r.Cookie(c.cookieName()); err == nil {
		session.Cookie = cookie.Value
	}
	return session
}

// authenticate fails with [owner.ErrSignedOut], unless it cannot be told whether the browser is signed in.
func (c *Console) authenticate(r *http.Request) (*owner.Authenticated, error) {
	if c.Team == nil {
		return c.Owner.Resume(c.sessionOf(r))
	}
	viewer, err := c.Team.viewerOf(r)
	if err != nil {
		return nil, err
	}
	return c.Owner.As(viewer), nil
}

// welcome is all that someone who has not signed in learns.
func (c *Console) welcome(w http.ResponseWriter, _ *http.Request) {
	if c.Team != nil {
		send(w, http.StatusOK, map[string]bool{"is_team": true, "has_provider": c.Tools.Settings().Team.OIDC != nil})
		return
	}
	send(w, http.StatusOK, map[string]bool{"has_passphrase": c.Owner.Passphrase.IsSet()})
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	var form struct {
		Passphrase string `json:"passphrase"`
		Invitation string `json:"invitation"`
	}
	var auth *owner.Authenticated
	var session owner.Session
	err := json.UnmarshalRead(r.Body, &form)
	if err == nil && form.Invitation != "" {
		auth, err = c.Owner.Accept(form.Invitation, form.Passphrase)
	} else if err == nil {
		auth, err = c.Owner.Unlock(form.Passphrase)
	}
	if err == nil {
		session, err = auth.BeginSession()
	}
	if err != nil {
		refuse(w, http.StatusForbidden, err)
		return
	}
	c.setCookie(w, session.Cookie, int(owner.SessionAge.Seconds()))
	send(w, http.StatusOK, map[string]string{"key": session.Key})
}

func (c *Console) signOut(r request) (any, error) {
	if c.Team != nil {
		return nil, c.Team.SignIn.SignOut(r.response, r.Request)
	}
	c.setCookie(r.response, "", -1)
	defer c.Tools.Catalog.Changed() // ends the session's stream
	return nil, r.auth.EndSession(c.sessionOf(r.Request))
}
