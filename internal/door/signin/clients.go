package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
)

const (
	clientPurpose = "client id"
	maxClientName = 80
	// maxRedirectBytes bounds a registration's redirect addresses together, since they travel in the client's id.
	maxRedirectBytes = 1000
)

var grantTypes = []string{"authorization_code", "refresh_token"}

// A client is what an MCP client says of itself, in a registration or in its document. Every client is public: it has
// no secret, and proves by PKCE that a code is its own.
type client struct {
	ID           string   `json:"client_id,omitzero"`
	Name         string   `json:"client_name,omitzero"`
	RedirectURIs []string `json:"redirect_uris"`
}

// isDocument tells the address of a document from a sealed registration, which has no colon.
func isDocument(clientID string) bool { return strings.Contains(clientID, ":") }

// register follows RFC 7591. It stores nothing, because the id that it gives is the sealed registration.
func (s *Server) register(r *http.Request) (any, error) {
	var asked client
	if err := json.UnmarshalRead(r.Body, &asked); err != nil {
		return nil, oauthError{"invalid_client_metadata", fmt.Sprintf("send a JSON object of up to %d KiB, with client_name and redirect_uris", maxBody>>10)}
	}
	if size := len(strings.Join(asked.RedirectURIs, `","`)); size == 0 || size > maxRedirectBytes {
		return nil, oauthError{"invalid_redirect_uri", fmt.Sprintf("redirect_uris must have at least one address, and at most %d bytes in all", maxRedirectBytes)}
	}
	for _, address := range asked.RedirectURIs {
		if _, err := parseRedirect(address); err != nil {
			return nil, oauthError{"invalid_redirect_uri", err.Error()}
		}
	}
	registered := client{Name: display.Shorten(asked.Name, maxClientName), RedirectURIs: asked.RedirectURIs}
	return map[string]any{
		"client_id": s.seal(clientPurpose, registered), "client_id_issued_at": time.Now().Unix(),
		"client_name": registered.Name, "redirect_uris": registered.RedirectURIs,
		"token_endpoint_auth_method": "none", "grant_types": grantTypes, "response_types": []string{"code"},
	}, nil
}

// findClient returns the client that an id stands for.
func (s *Server) findClient(ctx context.Context, id string) (found client, err error) {
	switch {
	case isDocument(id) && s.refusesDocuments():
		err = errors.New("this hub reads no client's document; have the client register itself instead")
	case isDocument(id):
		found, err = s.documents.get(ctx, id)
	case !s.unseal(clientPurpose, id, &found):
		err = errors.New("the client is not registered with this hub; remove the hub from the client, and add it again")
	}
	found.ID, found.Name = id, cmp.Or(strings.TrimSpace(display.Shorten(found.Name, maxClientName)), "A client without a name")
	return found, err
}

// browserSchemes are those that a browser handles itself, or that carry a code over the network in the clear.
var browserSchemes = []string{"", "http", "https", "javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "view-source", "ftp", "ws", "wss"}

// parseRedirect accepts https, http to the person's own machine, and a scheme of an app, such as cursor://.
func parseRedirect(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	// The host is checked by itself too, because parsing has decoded it, and the consent page shows it.
	isWellFormed := err == nil && isPlain(text) && isPlain(address.Host) && !strings.Contains(text, "#") && address.User == nil && address.Opaque == ""
	if !isWellFormed || !config.IsPrivateChannel(address) && slices.Contains(browserSchemes, address.Scheme) {
		return nil, errors.New("a redirect address must be https, http://localhost, http://127.0.0.1 or an app's own scheme, in ASCII, with no user name and no #")
	}
	return address, nil
}

// redirectFor returns the address that a request names, if the client has registered it. As RFC 8252 asks, any port
// of the person's own machine will do, because a client takes whichever is free.
func (c *client) redirectFor(asked string) (*url.URL, error) {
	if asked == "" && len(c.RedirectURIs) == 1 {
		asked = c.RedirectURIs[0]
	}
	address, err := parseRedirect(asked)
	if err != nil {
		return nil, err
	}
	for _, text := range c.RedirectURIs {
		registered, err := parseRedirect(text)
		if text == asked || err == nil && config.IsLoopbackHTTP(registered) && withoutPort(*registered) == withoutPort(*address) {
			return address, nil
		}
	}
	return nil, errors.New("the client asked for its access to be sent to an address that it has not registered")
}

func withoutPort(address url.URL) string {
	address.Host = address.Hostname()
	return address.String()
}
