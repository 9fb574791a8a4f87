package signin

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
)

const (
	visitCookie = "visit_"
	visitAge    = 15 * time.Minute
	// maxNext keeps a visit within the 4 KiB that a browser stores in one cookie.
	maxNext = 2600
	// maxVisitBytes keeps abandoned visits from growing a browser's requests past what a proxy takes.
	maxVisitBytes = 4096
)

// A visit is a browser's trip to the provider. It is sealed in a cookie, so that only that browser can finish it, on any replica.
type visit struct {
	identity.Attempt
	// Next is the path of the hub at which the browser ends up.
	Next  string
	Began time.Time
}

func newVisit(next string) visit {
	return visit{Attempt: identity.NewAttempt(), Next: localPath(next), Began: time.Now()}
}

// localPath returns the path if it cannot lead away from the hub, and else that of the console.
func localPath(path string) string {
	if strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") && isPlain(path) {
		return path
	}
	return "/"
}

// isPlain reports whether a browser reads an address as it is written. It would drop spaces and control characters,
// take a backslash for a slash, and change letters outside ASCII.
func isPlain(address string) bool {
	return !strings.ContainsFunc(address, func(r rune) bool { return r <= ' ' || r > '~' || r == '\\' })
}

func (s *Server) serveLogin(w http.ResponseWriter, r *http.Request) {
	s.sendToProvider(w, r, newVisit(r.URL.Query().Get("next")))
}

func (s *Server) sendToProvider(w http.ResponseWriter, r *http.Request, trip visit) {
	if len(trip.Next) > maxNext {
		ShowPage(w, http.StatusRequestURITooLong, Page{Title: "Sign in first", Text: []string{"This address is too long to come back to. Sign in, and then open it again."}, Link: Fact{"Sign in", loginPath}})
		return
	}
	address, err := s.People.Provider.Begin(r.Context(), trip.Attempt)
	if err != nil {
		s.showFailure(w, trip, identity.Account{}, err)
		return
	}
	sealed := s.seal(visitCookie+trip.State, trip)
	size := len(sealed)
	for _, cookie := range slices.Backward(r.Cookies()) { // a browser sends the oldest first
		if state, isVisit := strings.CutPrefix(cookie.Name, s.cookieName(visitCookie)); isVisit {
			if size += len(cookie.Value); size > maxVisitBytes {
				s.setCookie(w, visitCookie+state, "", 0)
			}
		}
	}
	s.setCookie(w, visitCookie+trip.State, sealed, visitAge)
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (s *Server) serveCallback(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	name := visitCookie + query.Get("state")
	var trip visit
	if !s.unseal(name, s.cookie(r, name), &trip) || time.Since(trip.Began) > visitAge {
		ShowPage(w, http.StatusBadRequest, Page{
			Title: "This sign-in cannot be finished", Link: Fact{"Sign in again", loginPath},
			Text: []string{fmt.Sprintf("It was begun in another browser or more than %.0f minutes ago, or it has been finished already. The hub needs cookies.", visitAge.Minutes())},
		})
		return
	}
	s.setCookie(w, name, "", 0)
	if refusal := query.Get("error"); refusal != "" {
		ShowPage(w, http.StatusForbidden, Page{
			Title: "The provider did not sign you in", Link: trip.again(),
			Facts: []Fact{{"Its answer", display.Shorten(strings.TrimSpace(refusal+" "+query.Get("error_description")), 500)}},
		})
		return
	}
	account, err := s.People.Provider.Finish(r.Context(), trip.Attempt, query.Get("code"))
	if err == nil && account.RefreshToken == "" && account.AskedOffline && !trip.AskConsent && len(s.People.Team().RolesOf(account.Groups)) > 0 {
		trip = newVisit(trip.Next)
		trip.AskConsent = true
		s.sendToProvider(w, r, trip)
		return
	}
	if err == nil {
		err = s.beginSession(w, r, account)
	}
	if err != nil {
		s.showFailure(w, trip, account, err)
		return
	}
	http.Redirect(w, r, s.URL+trip.Next, http.StatusSeeOther)
}

func (s *Server) beginSession(w http.ResponseWriter, r *http.Request, account identity.Account) error {
	person, err := s.People.Admit(r.Context(), account)
	if err != nil {
		return err
	}
	if account.RefreshToken == "" {
		slog.Warn("the provider gave no refresh token, so this sign-in lasts only for team.oidc.recheck; allow the hub the scope offline_access there", "person", person)
	}
	cookie, err := s.People.BeginSession(r.Context(), person)
	if err != nil {
		return err
	}
	if earlier := s.cookie(r, sessionCookie); earlier != "" {
		s.People.EndByToken(r.Context(), earlier) //nolint:errcheck // the browser forgets it, and it expires
	}
	s.setCookie(w, sessionCookie, cookie, identity.SessionAge)
	s.record(person, "signed in with a browser")
	return nil
}

func (s *Server) record(person, what string) {
	s.Audit.WriteLater(audit.Record{Event: audit.Configured, Tool: what, Principal: person, By: person})
}

func (trip visit) again() Fact {
	return Fact{"Try again", loginPath + "?next=" + url.QueryEscape(trip.Next)}
}

// showFailure tells a person why they are not in, and what they or their admin can do.
func (s *Server) showFailure(w http.ResponseWriter, trip visit, account identity.Account, err error) {
	slog.Warn("a sign-in failed", "subject", account.Subject, "groups", account.Groups, "error", err)
	status, page := http.StatusForbidden, Page{Title: "You have no access to this hub", Text: []string{sentence(err)}, Link: trip.again()}
	switch {
	case errors.Is(err, identity.ErrNoGroup):
		page.Text = append(page.Text, "Ask an admin to add you to a group that is listed under [team.groups], or to list one of yours. Letter case counts.")
		groups := display.Shorten(strings.Join(account.Groups, ", "), 1000)
		if groups == "" {
			groups = "The provider named none. The hub's groups_claim or scopes may be wrong."
		}
		page.Facts = []Fact{{"Account", account.Label()}, {"Groups", groups}}
	case errors.Is(err, identity.ErrTooManyGroups):
		page.Text = append(page.Text, `In Microsoft Entra, an admin mends this by limiting the groups claim to "Groups assigned to the application", or by using app roles with groups_claim = "roles".`)
	case errors.Is(err, identity.ErrRevoked):
		page.Text = append(page.Text, "An admin can let you in again.")
	case errors.Is(err, identity.ErrDatabase), errors.Is(err, identity.ErrNoProvider):
		status, page.Title = http.StatusServiceUnavailable, "The hub cannot sign you in now"
	default:
		status, page.Title = http.StatusBadGateway, "The hub cannot sign you in now"
		page.Text = []string{"The team's sign-in provider did not answer, or its answer could not be accepted. The hub's log has the cause."}
	}
	ShowPage(w, status, page)
}
