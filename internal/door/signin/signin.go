// Package signin is how people and their MCP clients get into a team's hub.
//
// A browser signs in at the team's provider (login.go). For MCP clients the hub is itself the OAuth authorization server:
// a client says who it is (clients.go), its person consents (authorize.go), and it gets tokens (token.go).
// What is stored is in gate/identity. Nothing is stored for someone who has not signed in: a registration is sealed
// into the client's id, and a sign-in under way into a cookie. So no flood can fill the database or push anyone out.
package signin

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/identity"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
)

// CallbackPath is where the provider sends a browser back.
const CallbackPath = "/login/callback"

const (
	loginPath     = "/login"
	authorizePath = "/oauth/authorize"
	tokenPath     = "/oauth/token"
	registerPath  = "/oauth/register"
	revokePath    = "/oauth/revoke"
	resourcePath  = "/.well-known/oauth-protected-resource"

	maxBody = 64 << 10
)

// Options is what sign-in stands on.
type Options struct {
	// URL is the hub's address, without a slash at its end.
	URL    string
	People *identity.Directory
	Audit  *audit.Log
	// Network returns the network under the config as it is now.
	Network func() network.Network
}

// A Server has the routes of sign-in.
type Server struct {
	Options
	crossOrigin http.CrossOriginProtection
	documents   documents
	isPublic    func() bool
}

// New returns the sign-in of a replica.
func New(options Options) *Server {
	s := &Server{Options: options}
	s.documents.client = s.documentClient
	s.isPublic = sync.OnceValue(func() bool { return hasPublicAddress(s.URL) })
	s.crossOrigin.AddTrustedOrigin(s.URL) //nolint:errcheck // without it, the Host header still tells the hub's own pages
	return s
}

// Routes returns the handlers, by the patterns of [http.ServeMux].
func (s *Server) Routes() map[string]http.Handler {
	routes := map[string]http.Handler{"GET " + stylePath: http.HandlerFunc(serveStyle)}
	for pattern, serve := range map[string]http.HandlerFunc{
		"GET " + loginPath:                            s.serveLogin,
		"GET " + CallbackPath:                         s.serveCallback,
		"POST /logout":                                s.serveLogout,
		"GET " + resourcePath:                         s.describeResource,
		"GET " + resourcePath + socket.MCPPath:        s.describeResource,
		"GET /.well-known/oauth-authorization-server": s.describeServer,
		"POST " + registerPath:                        answerJSON(http.StatusCreated, s.register),
		"GET " + authorizePath:                        s.serveAuthorize,
		"POST " + authorizePath:                       s.takeAnswer,
		"POST " + tokenPath:                           answerJSON(http.StatusOK, s.issueTokens),
		"POST " + revokePath:                          answerJSON(http.StatusOK, s.revoke),
	} {
		routes[pattern] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			if !s.HasProvider() {
				ShowProblem(w, http.StatusNotFound, "There is no sign-in here", identity.ErrNoProvider)
				return
			}
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			serve(w, r)
		})
	}
	return routes
}

// HasProvider reports whether people can sign in.
func (s *Server) HasProvider() bool { return s.People.Team().OIDC != nil }

// Challenge returns the parameter of WWW-Authenticate that leads a client to sign-in.
func (s *Server) Challenge() string {
	return fmt.Sprintf("resource_metadata=%q", s.URL+resourcePath+socket.MCPPath)
}

// describeResource follows RFC 9728, by which the resource is the one that the document's own address names.
func (s *Server) describeResource(w http.ResponseWriter, r *http.Request) {
	sendJSON(w, http.StatusOK, map[string]any{
		"resource": s.URL + strings.TrimPrefix(r.URL.Path, resourcePath), "resource_name": "Vantage",
		"authorization_servers": []string{s.URL}, "bearer_methods_supported": []string{"header"},
	})
}

// describeServer follows RFC 8414. There are no scopes, since a person's role says what their clients may do.
func (s *Server) describeServer(w http.ResponseWriter, _ *http.Request) {
	sendJSON(w, http.StatusOK, map[string]any{
		"issuer":                                         s.URL,
		"authorization_endpoint":                         s.URL + authorizePath,
		"token_endpoint":                                 s.URL + tokenPath,
		"registration_endpoint":                          s.URL + registerPath,
		"revocation_endpoint":                            s.URL + revokePath,
		"response_types_supported":                       []string{"code"},
		"response_modes_supported":                       []string{"query"},
		"grant_types_supported":                          grantTypes,
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          []string{"none"},
		"revocation_endpoint_auth_methods_supported":     []string{"none"},
		"authorization_response_iss_parameter_supported": true,
		"client_id_metadata_document_supported":          s.offersDocuments(),
	})
}

func sendJSON(w http.ResponseWriter, status int, answer any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.MarshalWrite(w, answer, json.Deterministic(true)) //nolint:errcheck // the client has left
}

// seal returns a value as text that only the team's replicas can read or make.
func (s *Server) seal(purpose string, value any) string {
	plain, _ := json.Marshal(value) // every value that is sealed has been checked to be text
	return base64.RawURLEncoding.EncodeToString(s.People.Key.Seal(purpose, plain))
}

// unseal reports whether seal made the text for this purpose.
func (s *Server) unseal(purpose, text string, into any) bool {
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil {
		return false
	}
	plain, err := s.People.Key.Open(purpose, sealed)
	return err == nil && json.Unmarshal(plain, into) == nil
}
