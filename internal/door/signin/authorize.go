package signin

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
)

const (
	questionField = "question"
	questionAge   = 15 * time.Minute
)

// A question is what a consent page asked. It comes back sealed for one browser's session, so the answer holds for
// exactly what was shown, and no other site or person can make one up.
type question struct {
	identity.Consent
	// State is the client's own value. It need not be text.
	State []byte
	Asked time.Time
}

func questionPurpose(access identity.Access) string { return "consent\x00" + access.SignIn }

// serveAuthorize asks every time, because anyone can register a client under any name.
// A fault is shown and not sent to the client's address, which would let anyone use the hub to redirect people.
func (s *Server) serveAuthorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if isDocument(query.Get("client_id")) { // so that no stranger can make the hub fetch anything
		if _, signedIn := s.RequirePerson(w, r); !signedIn {
			return
		}
	}
	asking, redirect, err := s.checkAuthorization(r.Context(), query)
	if err != nil {
		ShowProblem(w, http.StatusBadRequest, "This client cannot be connected", err)
		return
	}
	access, signedIn := s.RequirePerson(w, r)
	if !signedIn {
		return
	}
	asked := question{State: []byte(query.Get("state")), Asked: time.Now(), Consent: identity.Consent{
		Person: access.Principal.Name, ClientID: asking.ID, ClientName: asking.Name, RedirectURI: redirect.String(), Challenge: query.Get("code_challenge"),
	}}
	page := consentPage(asking, redirect, access)
	page.Hidden = map[string]string{questionField: s.seal(questionPurpose(access), asked)}
	ShowPage(w, http.StatusOK, page)
}

func (s *Server) checkAuthorization(ctx context.Context, query url.Values) (asking client, redirect *url.URL, err error) {
	challenge, err := base64.RawURLEncoding.DecodeString(query.Get("code_challenge"))
	switch {
	case query.Get("response_type") != "code":
		err = errors.New("the client must ask with response_type=code")
	case query.Get("code_challenge_method") != "S256" || len(challenge) != sha256.Size || err != nil:
		err = errors.New("the client must send a PKCE challenge by the method S256")
	default:
		err = s.checkParameters(query)
	}
	if err == nil {
		asking, err = s.findClient(ctx, query.Get("client_id"))
	}
	if err == nil {
		redirect, err = asking.redirectFor(query.Get("redirect_uri"))
	}
	return asking, redirect, err
}

// checkParameters refuses a parameter that is given twice, and a resource other than the hub. The hub's tokens are good
// only here, so a client that names no resource loses nothing.
func (s *Server) checkParameters(values url.Values) error {
	for name, given := range values {
		if len(given) > 1 && name != "resource" {
			return oauthError{"invalid_request", "a parameter is given more than once"}
		}
	}
	for _, resource := range values["resource"] {
		if !strings.EqualFold(strings.TrimSuffix(strings.TrimSuffix(resource, "/"), socket.MCPPath), s.URL) {
			return oauthError{"invalid_target", fmt.Sprintf("the client must use the hub's address, which is %s%s", s.URL, socket.MCPPath)}
		}
	}
	return nil
}

func consentPage(asking client, redirect *url.URL, access identity.Access) Page {
	page := Page{
		Title:   "Connect this client?",
		Text:    []string{"It will use the team's tools as you, and can do all that your role allows."},
		Facts:   []Fact{{"Client", asking.Name}},
		Buttons: []Button{{Label: "Deny", Value: "deny"}, {Label: "Allow", Value: "allow", Primary: true}},
	}
	if document, err := url.Parse(asking.ID); err == nil && isDocument(asking.ID) {
		page.Facts = append(page.Facts, Fact{"Described by", document.Host})
	}
	destination, taker := redirect.Host, "Whoever runs "+redirect.Hostname()+" gets your access"
	if config.IsLoopbackHTTP(redirect) {
		destination, taker = "This computer ("+redirect.Host+")", "Any program on this computer could be asking"
	} else if redirect.Scheme != "https" {
		destination, taker = "The app that opens "+redirect.Scheme+"://"+redirect.Host, "That app gets your access"
	}
	page.Facts = append(page.Facts, Fact{"Access goes to", destination}, Fact{"Signed in as", access.Principal.Name}, Fact{"Role", access.Principal.Role})
	page.Caution = taker + ", and a client chooses its own name. Allow it only if you have just started this yourself."
	return page
}

func (s *Server) takeAnswer(w http.ResponseWriter, r *http.Request) {
	access, signedIn := s.RequirePerson(w, r)
	if !signedIn {
		return
	}
	var asked question
	if !s.unseal(questionPurpose(access), r.PostFormValue(questionField), &asked) || time.Since(asked.Asked) > questionAge {
		showStale(w, r)
		return
	}
	answer := url.Values{"iss": {s.URL}}
	if len(asked.State) > 0 {
		answer.Set("state", string(asked.State))
	}
	if r.PostFormValue("choice") == "allow" {
		code, err := s.People.IssueCode(r.Context(), asked.Consent)
		if err != nil {
			ShowProblem(w, http.StatusServiceUnavailable, "The client was not connected", err)
			return
		}
		answer.Set("code", code)
		s.record(asked.Person, "connected the client "+asked.ClientName)
	} else {
		answer.Set("error", "access_denied")
	}
	separator := "?"
	if strings.Contains(asked.RedirectURI, "?") {
		separator = "&"
	}
	w.Header().Set("Location", asked.RedirectURI+separator+answer.Encode())
	w.WriteHeader(http.StatusSeeOther)
}
