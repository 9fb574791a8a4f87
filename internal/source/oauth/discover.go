package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	resourceMetadataPath = "/.well-known/oauth-protected-resource"
	initializeRequest    = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"` +
		buildinfo.Name + `","version":"1"}}}`
)

// A discovery is all that is known of how to get a token for a resource.
type discovery struct {
	authorizationServer
	resource   string // the value of the resource parameter; empty to leave it out
	scopes     []string
	client     *http.Client // for the authorization server
	publicOnly bool         // that client refuses private addresses
}

// discover finds the authorization server. The owner's settings go before anything that the resource says.
func (c Client) discover(ctx context.Context, resource Resource) (found discovery, err error) {
	address, err := url.Parse(resource.URL)
	switch {
	case err != nil:
		return found, errors.New("its url is not an address")
	case resource.Header.Get("Authorization") != "":
		return found, errors.New("its headers set Authorization, which a login would replace; remove that header first")
	case !isSafe(resource.URL):
		return found, errors.New("its url is plain http, over which anyone on the network could read the token; use https")
	}
	settings := c.Settings
	found.client = c.newClient(false)
	if api := resource.API; api != nil {
		err = c.discoverAPI(ctx, api, &found)
	} else {
		err = c.discoverServer(ctx, address, resource.Header, &found)
	}
	if err != nil {
		return found, err
	}
	found.authorizationURL, found.tokenURL = cmp.Or(settings.AuthorizationURL, found.authorizationURL), cmp.Or(settings.TokenURL, found.tokenURL)
	if settings.Resource != nil {
		found.resource = *settings.Resource
	}
	if settings.Scopes != nil {
		found.scopes = settings.Scopes
	}
	if found.tokenURL == "" {
		return found, errors.New("it does not say where to get a token; set oauth.issuer, or oauth.token_url and oauth.authorization_url")
	} else if !isSafe(found.tokenURL) {
		return found, fmt.Errorf("its token endpoint, %.200q, is not an https address", found.tokenURL)
	}
	return found, nil
}

func (c Client) newClient(publicOnly bool) *http.Client {
	client := webclient.New(webclient.Options{Network: c.Network, PublicOnly: publicOnly})
	client.Timeout = requestTimeout
	return client
}

func (c Client) discoverAPI(ctx context.Context, api *APIDescription, found *discovery) (err error) {
	found.scopes = api.Scopes
	switch {
	case c.Settings.Issuer != "":
		found.authorizationServer, err = c.findAuthorizationServer(ctx, found.client, c.Settings.Issuer)
	case api.TokenURL == "" && api.DiscoveryURL != "" && c.Settings.TokenURL == "":
		issuer, _, _ := strings.Cut(api.DiscoveryURL, "/.well-known/")
		found.authorizationServer, err = c.findAuthorizationServer(ctx, found.client, issuer, api.DiscoveryURL)
	default:
		found.authorizationURL, found.tokenURL = api.AuthorizationURL, api.TokenURL
	}
	return err
}

// discoverServer follows the MCP specification: the server's refusal leads to its metadata, which names the issuer.
func (c Client) discoverServer(ctx context.Context, server *url.URL, header http.Header, found *discovery) error {
	var isPrivate atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		peer, ok := info.Conn.RemoteAddr().(*net.TCPAddr)
		isPrivate.Store(ok && webclient.IsPrivate(peer.AddrPort().Addr()))
	}})
	refusal, err := requestWithoutToken(traced, found.client, server.String(), header)
	if err != nil {
		return fmt.Errorf("it cannot be reached: %w", err)
	}
	// A public server must not lead this machine to a private address, unless the owner has named that address.
	found.publicOnly = !isPrivate.Load() && c.Settings.Issuer == "" && c.Settings.TokenURL == ""
	found.client = c.newClient(found.publicOnly)
	challenge := bearerChallenge(refusal.Header)
	metadata := resourceMetadata(ctx, found.client, server, challenge["resource_metadata"])
	if found.scopes = strings.Fields(challenge["scope"]); len(found.scopes) == 0 {
		found.scopes = rawjson.StringsOf(metadata.Get("scopes_supported"))
	}
	own := &url.URL{Scheme: server.Scheme, Host: server.Host, Path: server.Path, RawPath: server.RawPath}
	found.resource = cmp.Or(metadata.Get("resource").Str, own.String())
	if named, err := url.Parse(found.resource); c.Settings.Resource == nil && (err != nil || !covers(named, server)) {
		return fmt.Errorf("it asks for a token that is meant for %.200q, which is not its own address; check its url, "+
			"and if you know that this is right, set oauth.resource to that value", found.resource)
	}
	issuer := cmp.Or(metadata.Get("authorization_servers.0").Str, c.Settings.Issuer)
	switch {
	case c.Settings.TokenURL != "" && c.Settings.Issuer == "":
		return nil
	case issuer == "" && refusal.StatusCode != http.StatusUnauthorized && !c.Settings.IsSet():
		return fmt.Errorf("it asks for no login (HTTP %s), and names no authorization server", refusal.Status)
	}
	// Before revision 2025-06-18 a server was its own authorization server.
	found.authorizationServer, err = c.findAuthorizationServer(ctx, found.client, cmp.Or(issuer, originOf(server.String())))
	return err
}

// resourceMetadata returns the first document that names a resource, or nothing.
func resourceMetadata(ctx context.Context, client *http.Client, server *url.URL, named string) gjson.Result {
	wellKnown := originOf(server.String()) + resourceMetadataPath
	for _, address := range []string{named, wellKnown + strings.TrimSuffix(server.EscapedPath(), "/"), wellKnown} {
		if !isSafe(address) {
			continue
		}
		if response, err := send(ctx, client, address, "", nil); err == nil && response.StatusCode == http.StatusOK && response.json.Get("resource").Str != "" {
			return response.json
		}
	}
	return gjson.Result{}
}

// requestWithoutToken looks for a refusal. Some servers let anyone initialize, and one with HTTP+SSE takes only GET here.
func requestWithoutToken(ctx context.Context, client *http.Client, address string, header http.Header) (reply, error) {
	first, err := send(ctx, client, address, initializeRequest, header)
	for _, message := range []string{`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`, ""} {
		if err != nil || first.StatusCode == http.StatusUnauthorized {
			break
		}
		if next, err := send(ctx, client, address, message, header); err == nil && next.StatusCode == http.StatusUnauthorized {
			return next, nil
		}
	}
	return first, err
}

// A reply is a response whose body is closed.
type reply struct {
	*http.Response
	json gjson.Result // the body, if it is JSON
}

// send posts a JSON message or, without one, gets the address.
func send(ctx context.Context, client *http.Client, address, message string, header http.Header) (reply, error) {
	method := http.MethodPost
	if message == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(message))
	if err != nil {
		return reply{}, webclient.Cause(err)
	}
	if header != nil {
		request.Header = header.Clone()
	}
	request.Header.Set("Accept", "application/json, text/event-stream")
	if message != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{}, webclient.Cause(err)
	}
	defer response.Body.Close()
	if strings.Contains(response.Header.Get("Content-Type"), "event-stream") {
		return reply{Response: response}, nil
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if !gjson.ValidBytes(text) {
		text = nil
	}
	return reply{response, gjson.ParseBytes(text)}, err
}

// covers reports whether a token for the resource is one for the server.
func covers(resource, server *url.URL) bool {
	folder := func(address *url.URL) string { return strings.TrimSuffix(address.Path, "/") + "/" }
	return originOf(resource.String()) == originOf(server.String()) && strings.HasPrefix(folder(server), folder(resource))
}

// originOf returns the scheme, host and port of an address in one spelling, or "" if it is no address.
func originOf(text string) string {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		return ""
	}
	host := strings.ToLower(address.Host)
	if address.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	}
	return address.Scheme + "://" + host
}

// isSafe reports whether what is sent to an address is safe from others on the network.
func isSafe(text string) bool {
	address, err := url.Parse(text)
	if err != nil {
		return false
	}
	host, _ := netip.ParseAddr(address.Hostname())
	return address.Scheme == "https" || address.Scheme == "http" && (host.IsLoopback() || address.Hostname() == "localhost")
}
