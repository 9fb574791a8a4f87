// Package webclient is the HTTP client of the sources that send the owner's credentials.
package webclient

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"syscall"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
)

// Options say how a client connects.
type Options struct {
	Network network.Network
	// NoReuse opens a new connection for each request.
	NoReuse bool
	// PublicOnly refuses to connect to a private network, for addresses that a stranger has named.
	PublicOnly bool
	// NoLoopback makes PublicOnly refuse this machine too.
	NoLoopback bool
}

// ErrPrivate is how a client with PublicOnly refuses.
var ErrPrivate = errors.New("it is on a private network")

// New returns a client with connections of its own, which follows no redirect to another origin.
func New(options Options) *http.Client {
	return &http.Client{Transport: &transport{Options: options}, CheckRedirect: stayOnOrigin}
}

// A transport follows the network's proxy and authorities, which can change while the hub runs.
type transport struct {
	Options

	mu      sync.Mutex
	route   network.Route
	current *http.Transport
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	current, err := t.forCurrentRoute()
	if err == nil && t.PublicOnly { // a proxy would connect to any address that it is given
		if address, _ := netip.ParseAddr(request.URL.Hostname()); address.IsValid() && t.refuses(address) {
			err = ErrPrivate
		}
	}
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	if host := request.Header.Get("Host"); host != "" { // net/http would ignore it among the headers
		request = request.Clone(request.Context())
		request.Host = host
	}
	return current.RoundTrip(request)
}

func (t *transport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil {
		t.current.CloseIdleConnections()
	}
}

func (t *transport) forCurrentRoute() (*http.Transport, error) {
	route, err := t.Network.Route()
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != nil && route == t.route {
		return t.current, nil
	}
	authorities, err := route.Authorities()
	if err != nil {
		return nil, err
	}
	proxyFor := route.Proxy.ProxyFunc()
	next := http.DefaultTransport.(*http.Transport).Clone()
	next.Proxy = func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) }
	// Over HTTP/2, net/http repeats even a POST for as long as the server answers it with a protocol error.
	next.Protocols, next.TLSClientConfig = new(http.Protocols), &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities}
	next.Protocols.SetHTTP1(true)
	next.MaxIdleConnsPerHost, next.DisableKeepAlives = 64, t.NoReuse
	// Shorter than the 5 s after which Node closes a connection, as a call sent on one that is closing is lost.
	next.IdleConnTimeout = 4 * time.Second
	if t.PublicOnly && route.Proxy.HTTPSProxy == "" { // the proxy itself is likely to be on a private network
		next.DialContext = (&net.Dialer{Timeout: 30 * time.Second, Control: t.checkPeer}).DialContext
	}
	t.route, t.current = route, next
	return next, nil
}

func (o Options) refuses(address netip.Addr) bool {
	return IsPrivate(address) || o.NoLoopback && !address.IsGlobalUnicast()
}

func (o Options) checkPeer(_, address string, _ syscall.RawConn) error {
	if peer, err := netip.ParseAddrPort(address); err != nil || o.refuses(peer.Addr()) {
		return ErrPrivate
	}
	return nil
}

// IsPrivate includes link-local addresses and the shared range that overlay networks use, but not this machine.
func IsPrivate(address netip.Addr) bool {
	address = address.Unmap()
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // a NAT64 gateway passes it on to the IPv4 address at its end
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsPrivate() || address.IsLinkLocalUnicast() || address.IsUnspecified() || netip.MustParsePrefix("100.64.0.0/10").Contains(address)
}

// Advice says which network setting may mend an error. It is empty if none would.
func Advice(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return `If its certificate comes from your own authority, name that authority's file under [network] in config.toml: ca_file = "/path/to/ca.pem".`
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && (failed.Op == "proxyconnect" || failed.Op == "socks connect") {
		return `The proxy cannot be reached. Set proxy under [network] in config.toml, to its address or to "none".`
	}
	return ""
}

// stayOnOrigin keeps the owner's headers from reaching another host.
func stayOnOrigin(next *http.Request, via []*http.Request) error {
	if first := via[0]; len(via) > 5 || !SameOrigin(next.URL, first.URL) || next.Method != first.Method {
		return http.ErrUseLastResponse
	}
	return nil
}

// SameOrigin reports whether two addresses have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// Cause returns the error of a request without the address, which may hold a key.
func Cause(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
