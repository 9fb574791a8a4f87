package signin

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
)

const sessionCookie = "session"

// cookieName has the prefix by which a browser refuses such a cookie from any other host of the domain.
func (s *Server) cookieName(name string) string {
	if s.isSecure() {
		return "__Host-vantage_" + name
	}
	return "vantage_" + name
}

func (s *Server) isSecure() bool { return strings.HasPrefix(s.URL, "https:") }

// setCookie is Lax, not Strict, because the browser arrives by links and redirects from the provider and from clients.
// An empty value deletes the cookie.
func (s *Server) setCookie(w http.ResponseWriter, name, value string, age time.Duration) {
	cookie := &http.Cookie{Name: s.cookieName(name), Value: value, Path: "/", MaxAge: int(age.Seconds()), HttpOnly: true, Secure: s.isSecure(), SameSite: http.SameSiteLaxMode}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

func (s *Server) cookie(r *http.Request, name string) string {
	if cookie, err := r.Cookie(s.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

// Person returns who is signed in in the browser that sent a request. It gives [identity.ErrRefused] if nobody is,
// and for a request that another site made and that is no GET. Any other error means that the hub cannot tell now.
func (s *Server) Person(r *http.Request) (identity.Access, error) {
	if s.crossOrigin.Check(r) != nil {
		return identity.Access{}, identity.ErrRefused
	}
	return s.People.CheckCookie(r.Context(), s.cookie(r, sessionCookie))
}

// RequirePerson is Person for a page. If it returns false, it has answered, as a rule by sending the browser through sign-in and back.
func (s *Server) RequirePerson(w http.ResponseWriter, r *http.Request) (identity.Access, bool) {
	access, err := s.Person(r)
	switch {
	case err == nil:
		return access, true
	case !errors.Is(err, identity.ErrRefused):
		ShowProblem(w, http.StatusServiceUnavailable, "The hub cannot tell who you are", err)
	case r.Method == http.MethodGet:
		s.sendToProvider(w, r, newVisit(r.URL.RequestURI()))
	default:
		showStale(w, r)
	}
	return identity.Access{}, false
}

// showStale answers a form that did not come from a page that the hub showed to the person who is signed in now.
func showStale(w http.ResponseWriter, r *http.Request) {
	ShowPage(w, http.StatusForbidden, Page{
		Title: "Nothing was done", Text: []string{"The page was too old, you have been signed out, or another site sent the answer."},
		Link: Fact{"Start again", r.URL.RequestURI()},
	})
}

// SignOut ends the browser's session on every replica. It leaves the person signed in at the provider.
func (s *Server) SignOut(w http.ResponseWriter, r *http.Request) error {
	if err := s.crossOrigin.Check(r); err != nil {
		return err
	}
	if err := s.People.EndByToken(r.Context(), s.cookie(r, sessionCookie)); err != nil {
		return err
	}
	s.setCookie(w, sessionCookie, "", 0)
	return nil
}

func (s *Server) serveLogout(w http.ResponseWriter, r *http.Request) {
	if err := s.SignOut(w, r); err != nil {
		ShowProblem(w, http.StatusForbidden, "You are still signed in", err)
		return
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
