package replicas

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/teamkey"
)

const (
	// linkName is the name in the certificate that all replicas share.
	linkName = "replica.invalid"
	// recipientHeader keeps a replica from taking a request that was meant for an earlier one at its address, or for an earlier term.
	recipientHeader = "Vantage-Replica"
	dialPatience    = 3 * time.Second
)

var (
	// ErrNotTaken means that a replica certainly did nothing with a request.
	ErrNotTaken = errors.New("the replica did not take the request")
	// ErrGone is the ErrNotTaken of a replica that has left or lost its lease.
	ErrGone = fmt.Errorf("%w, because it no longer runs", ErrNotTaken)
)

// A link is HTTP over TLS 1.3, in which both ends prove that they hold the team's key. So nobody else can read, forge
// or replay a request, and no header has to prove anything.
type link struct {
	routes    *http.ServeMux
	server    *http.Server
	transport *http.Transport
}

func newLink(key *teamkey.Key) (*link, error) {
	settings, err := mutualTLS(key)
	if err != nil {
		return nil, err
	}
	l := &link{routes: http.NewServeMux()}
	l.server = &http.Server{
		TLSConfig: settings, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	// Only the sender closes idle connections, since a request that meets a closing one has an unknown outcome.
	l.transport = &http.Transport{
		TLSClientConfig: settings, DialContext: (&net.Dialer{Timeout: dialPatience}).DialContext, TLSHandshakeTimeout: dialPatience,
		MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
	return l, nil
}

// mutualTLS trusts one signing key, which is derived from the team's, and presents a certificate for that same key.
func mutualTLS(key *teamkey.Key) (*tls.Config, error) {
	private := ed25519.NewKeyFromSeed(key.Derive("link between replicas"))
	template := &x509.Certificate{
		DNSNames: []string{linkName}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		SerialNumber: big.NewInt(1),
	}
	// Ed25519 signs without chance, so every replica makes the very same certificate.
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: linkName, RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		Certificates: []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: private}},
	}, nil
}

// listen returns the address at which the others reach this replica. OwnHost stands in for a host that is not given.
func (l *link) listen(wanted, ownHost string) (string, error) {
	host, port, err := net.SplitHostPort(cmp.Or(wanted, ":0"))
	if err != nil {
		return "", err
	}
	listener, err := tls.Listen("tcp", net.JoinHostPort(cmp.Or(host, ownHost), port), l.server.TLSConfig)
	if err != nil {
		return "", err
	}
	go l.server.Serve(listener) //nolint:errcheck // it ends when the link is closed
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = ownHost
	}
	_, port, err = net.SplitHostPort(listener.Addr().String())
	return net.JoinHostPort(host, port), err
}

// close gives the answers that are being written a moment to leave.
func (l *link) close() {
	ctx, cancel := context.WithTimeout(context.Background(), renewEvery)
	defer cancel()
	if l.server.Shutdown(ctx) != nil {
		l.server.Close()
	}
	l.transport.CloseIdleConnections()
}

type termKey struct{}

func (s *Set) receive(w http.ResponseWriter, r *http.Request) {
	term, number := s.lease.currentTerm()
	if r.Header.Get(recipientHeader) != recipient(s.ID, number) {
		Decline(w)
		return
	}
	s.link.routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), termKey{}, term)))
}

// CameByLink reports whether another replica sent a request, and if so, whether the term that it was meant for has since ended.
func CameByLink(r *http.Request) (came, expired bool) {
	term, came := r.Context().Value(termKey{}).(context.Context)
	return came, came && term.Err() != nil
}

// Decline answers a request that came over the link, so that its sender gets [ErrNotTaken].
func Decline(w http.ResponseWriter) { w.WriteHeader(http.StatusMisdirectedRequest) }

// Do sends a request to another replica, once. Any error but [ErrNotTaken] leaves open whether the replica acted on it.
// The request's context must end when the caller is done with the response.
func (s *Set) Do(replica string, request *http.Request) (*http.Response, error) {
	to := s.findPeer(request.Context(), replica)
	if to == nil {
		return nil, ErrGone
	}
	ctx, cancel := context.WithCancel(request.Context())
	stop := context.AfterFunc(to.listed, cancel)
	context.AfterFunc(ctx, func() { stop() })
	var connected atomic.Bool
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	request.URL.Scheme, request.URL.Host, request.RequestURI = "https", to.address, ""
	request.Header.Set(recipientHeader, recipient(replica, to.term))
	request.GetBody = nil // with it, the transport might send the request again
	response, err := s.link.transport.RoundTrip(request)
	switch {
	case err != nil && !connected.Load():
		return nil, fmt.Errorf("%w: %w", ErrNotTaken, err)
	case err == nil && response.StatusCode == http.StatusMisdirectedRequest:
		response.Body.Close()
		return nil, ErrNotTaken
	case err == nil && response.StatusCode == http.StatusSwitchingProtocols: // the transport no longer watches the context
		upgraded := response.Body
		context.AfterFunc(ctx, func() { upgraded.Close() })
	}
	return response, err
}
