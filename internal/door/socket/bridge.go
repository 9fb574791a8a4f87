package socket

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	// URLVariable and TokenVariable send a forwarder to a hub's HTTP door instead of the socket.
	URLVariable   = "VANTAGE_BRIDGE_URL"
	TokenVariable = "VANTAGE_BRIDGE_TOKEN"

	MCPPath = "/mcp"
	// BridgeProtocol is the Upgrade after which a connection to MCPPath carries a request for MethodMCP.
	BridgeProtocol = "vantage-mcp"

	// bridgePatience leaves a team's hub the time to replace a replica that has died.
	bridgePatience = 25 * time.Second
)

// A Bridge is a forwarder's way to a hub by HTTP, in place of the socket. It has nothing to do with Blender's bridge add-on.
type Bridge struct {
	url   *url.URL
	token string
}

// BridgeFromEnvironment returns nil if neither variable is set.
func BridgeFromEnvironment() (*Bridge, error) {
	address, token := strings.TrimSpace(os.Getenv(URLVariable)), strings.TrimSpace(os.Getenv(TokenVariable))
	switch {
	case address == "" && token == "":
		return nil, nil
	case token == "":
		return nil, fmt.Errorf("%s is set but %s is not; `vantage-mcp token` prints the hub's token", URLVariable, TokenVariable)
	case address == "":
		return nil, fmt.Errorf("%s is set but %s is not; `vantage-mcp status` shows the hub's address, usually http://127.0.0.1:8788", TokenVariable, URLVariable)
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, fmt.Errorf("%s must be an address such as http://127.0.0.1:8788", URLVariable)
	}
	parsed.Path = strings.TrimSuffix(strings.TrimRight(parsed.Path, "/"), MCPPath) + MCPPath
	return &Bridge{parsed, token}, nil
}

func (b *Bridge) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, bridgePatience)
	defer cancel()
	dial, port := new(net.Dialer).DialContext, b.url.Port()
	if b.url.Scheme == "https" {
		dial = new(tls.Dialer).DialContext
	}
	if port == "" {
		port = b.url.Scheme
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(b.url.Hostname(), port))
	if err != nil {
		return nil, b.unreachable(err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := b.upgrade(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (b *Bridge) upgrade(conn net.Conn) error {
	request := &http.Request{URL: b.url, Header: http.Header{
		"Authorization": {"Bearer " + b.token}, "Connection": {"Upgrade"}, "Upgrade": {BridgeProtocol},
	}}
	if err := request.Write(conn); err != nil {
		return b.unreachable(err)
	}
	// The hub sends nothing more until it has the Hello, so the buffer holds only the response.
	response, err := http.ReadResponse(bufio.NewReader(conn), request) //nolint:bodyclose // it ends with conn
	if err != nil {
		return b.unreachable(err)
	}
	switch response.StatusCode {
	case http.StatusSwitchingProtocols:
		return nil
	case http.StatusUnauthorized:
		return fmt.Errorf("token rejected by the hub at %s: %s is wrong, or has been rotated; `vantage-mcp token` prints the current one",
			b.url.Host, TokenVariable)
	}
	said, _ := io.ReadAll(io.LimitReader(response.Body, 200))
	return b.unreachable(errors.New("what listens there answered " + response.Status + ": " + strings.TrimSpace(string(said))))
}

func (b *Bridge) unreachable(cause error) error {
	return fmt.Errorf("the hub at %s is not reachable (%w); start it with `vantage-mcp hub`, and check %s against `vantage-mcp status`",
		b.url.Host, cause, URLVariable)
}
