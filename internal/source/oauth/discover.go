package oauth

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

const (
	wellKnown         = "/.well-known/oauth-protected-resource"
	initializeRequest = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"` +
		buildinfo.Name + `","version":"1"}}}`
)

// A discovery is what a server says of its login when it is asked without one.
type discovery struct {
	resource    *url.URL
	metadataURL string
	scope       string
	client      *http.Client // for the authorization server
}

// challenge is the refusal from which the SDK starts.
func (d discovery) challenge() *http.Response {
	header := http.Header{}
	header.Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="mcp"%s%s`, parameter("resource_metadata", d.metadataURL), parameter("scope", d.scope)))
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: header, Body: http.NoBody}
}

func parameter(name, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(", %s=%q", name, value)
}

func discover(ctx context.Context, server *url.URL, header http.Header) (discovery, error) {
	found := discovery{resource: &url.URL{Scheme: server.Scheme, Host: server.Host, Path: server.Path, RawPath: server.RawPath}, client: &http.Client{Timeout: requestTimeout}}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		// The SDK follows a server to no private address, unless it is given a transport. One that is private itself may lead there.
		if peer, ok := info.Conn.RemoteAddr().(*net.TCPAddr); ok && !peer.IP.IsLoopback() && isPrivate(peer.AddrPort().Addr()) {
			found.client.Transport = http.DefaultTransport
		}
	}})
	refusal, err := requestWithoutToken(ctx, server.String(), header)
	if err != nil {
		return found, fmt.Errorf("it cannot be reached: %w", err)
	}
	challenge := bearerChallenge(refusal.Header)
	found.metadataURL, found.scope = challenge["resource_metadata"], challenge["scope"]

	// The SDK wants the metadata to name the server's exact address, but many name its origin or add a slash.
	origin := server.Scheme + "://" + server.Host
	for _, address := range []string{found.metadataURL, origin + wellKnown + strings.TrimSuffix(server.EscapedPath(), "/"), origin + wellKnown} {
		if address == "" {
			continue
		} else if !strings.HasPrefix(address, origin+"/") {
			return found, nil // the SDK decides whether to go there
		}
		response, err := ask(ctx, address, "", nil)
		named := gjson.GetBytes(response.json, "resource").Str
		if err != nil || response.StatusCode != http.StatusOK || named == "" {
			continue
		}
		if found.resource, err = url.Parse(named); err != nil || !covers(found.resource, server) {
			return found, fmt.Errorf("it asks for a token that is meant for %.200q, which is not its own address; check its url", named)
		}
		found.metadataURL = address
		return found, nil
	}
	if refusal.StatusCode != http.StatusUnauthorized {
		return found, fmt.Errorf("it asks for no login (HTTP %s), and names no authorization server", refusal.Status)
	}
	return found, nil
}

// requestWithoutToken looks for a refusal: some servers let anyone shake hands, and one with HTTP+SSE takes only GET here.
func requestWithoutToken(ctx context.Context, address string, header http.Header) (reply, error) {
	first, err := ask(ctx, address, initializeRequest, header)
	for _, message := range []string{`{"jsonrpc":"2.0","id":2,"method":"tools/list"}`, ""} {
		if err != nil || first.StatusCode == http.StatusUnauthorized {
			break
		}
		if next, err := ask(ctx, address, message, header); err == nil && next.StatusCode == http.StatusUnauthorized {
			return next, nil
		}
	}
	return first, err
}

// A reply is a response whose body is closed.
type reply struct {
	*http.Response
	json []byte // the body, if it is JSON
}

// ask posts the message or, without one, gets the address. It follows redirects within the origin only.
func ask(ctx context.Context, address, message string, header http.Header) (reply, error) {
	method := http.MethodPost
	if message == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(message))
	if err != nil {
		return reply{}, err
	}
	if header != nil {
		request.Header = header.Clone()
	}
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Content-Type", "application/json")
	client := webclient.New()
	client.Timeout = requestTimeout
	response, err := client.Do(request)
	if err != nil {
		return reply{}, webclient.Cause(err)
	}
	defer response.Body.Close()
	if !strings.Contains(response.Header.Get("Content-Type"), "json") {
		return reply{response, nil}, nil
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	return reply{response, text}, err
}

// covers reports whether a token for the resource is one for the server.
func covers(resource, server *url.URL) bool {
	folder := func(address *url.URL) string { return strings.TrimSuffix(address.Path, "/") + "/" }
	return resource.Scheme == server.Scheme && strings.EqualFold(resource.Host, server.Host) && strings.HasPrefix(folder(server), folder(resource))
}

func isSafe(address *url.URL) bool {
	host, _ := netip.ParseAddr(address.Hostname())
	return address.Scheme == "https" || address.Scheme == "http" && (host.IsLoopback() || address.Hostname() == "localhost")
}

// isPrivate includes the shared range that overlay networks use.
func isPrivate(address netip.Addr) bool {
	return address.IsPrivate() || netip.MustParsePrefix("100.64.0.0/10").Contains(address.Unmap())
}
