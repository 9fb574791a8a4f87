// Package webclient is the HTTP client of the sources that send the owner's credentials.
package webclient

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"time"
)

// New returns a client with connections of its own, which follows no redirect to another origin.
func New() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Over HTTP/2, net/http repeats even a POST for as long as the server answers it with a protocol error.
	transport.Protocols, transport.TLSClientConfig = new(http.Protocols), &tls.Config{MinVersion: tls.VersionTLS12}
	transport.Protocols.SetHTTP1(true)
	transport.MaxIdleConnsPerHost = 64
	// Shorter than the 5 s after which Node closes a connection, as a call sent on one that is closing is lost.
	transport.IdleConnTimeout = 4 * time.Second
	return &http.Client{Transport: transport, CheckRedirect: stayOnOrigin}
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
