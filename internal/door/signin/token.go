package signin

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
)

// An oauthError is a refusal in the form of RFC 6749.
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e oauthError) Error() string { return e.Description }

// answerJSON serves an endpoint that clients call. An outage is never invalid_grant, at which they would throw their tokens away.
func answerJSON(status int, serve func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		answer, err := serve(r)
		switch refusal, isRefusal := errors.AsType[oauthError](err); {
		case err == nil:
			sendJSON(w, status, answer)
		case isRefusal:
			sendJSON(w, http.StatusBadRequest, refusal)
		case errors.Is(err, identity.ErrRefused):
			sendJSON(w, http.StatusBadRequest, oauthError{"invalid_grant", "the code or token is wrong, used, expired or revoked; sign in again"})
		default:
			w.Header().Set("Retry-After", "5")
			sendJSON(w, http.StatusServiceUnavailable, oauthError{"temporarily_unavailable", err.Error()})
		}
	}
}

func (s *Server) readForm(r *http.Request) (url.Values, error) {
	if err := r.ParseForm(); err != nil {
		return nil, oauthError{"invalid_request", "send a short form, as application/x-www-form-urlencoded"}
	}
	return r.PostForm, s.checkParameters(r.PostForm)
}

func (s *Server) issueTokens(r *http.Request) (any, error) {
	form, err := s.readForm(r)
	if err != nil {
		return nil, err
	}
	// Some libraries put the id in the Authorization header even when there is no secret.
	inHeader, _, _ := r.BasicAuth()
	inHeader, _ = url.QueryUnescape(inHeader)
	clientID := cmp.Or(form.Get("client_id"), inHeader)
	var pair identity.TokenPair
	switch grant := form.Get("grant_type"); {
	case grant != "authorization_code" && grant != "refresh_token":
		err = oauthError{"unsupported_grant_type", "grant_type must be authorization_code or refresh_token; a bot uses a named token"}
	case clientID == "":
		err = oauthError{"invalid_request", "client_id is missing"}
	case grant == "refresh_token":
		pair, err = s.People.Renew(r.Context(), form.Get("refresh_token"), clientID)
	case form.Get("code_verifier") == "":
		err = identity.ErrRefused
	default:
		pair, err = s.People.Redeem(r.Context(), form.Get("code"), clientID, form.Get("code_verifier"), form.Get("redirect_uri"))
	}
	return map[string]any{"access_token": pair.Access, "refresh_token": pair.Refresh, "token_type": "Bearer", "expires_in": int(identity.AccessTokenAge.Seconds())}, err
}

// revoke follows RFC 7009, so it gives the same answer for a token that it does not know.
func (s *Server) revoke(r *http.Request) (any, error) {
	form, err := s.readForm(r)
	if err != nil {
		return nil, err
	}
	if form.Get("token") == "" {
		return nil, oauthError{"invalid_request", "token is missing"}
	}
	return struct{}{}, s.People.EndByToken(r.Context(), form.Get("token"))
}
