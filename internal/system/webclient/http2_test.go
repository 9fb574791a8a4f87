package webclient

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestHTTP2IsDeclined(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.EnableHTTP2, server.TLS = true, &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	defer server.Close()
	client, trusted := New(), x509.NewCertPool()
	trusted.AddCert(server.Certificate())
	client.Transport.(*http.Transport).TLSClientConfig.RootCAs = trusted
	response, err := client.Post(server.URL, "", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.ProtoMajor != 1 {
		t.Errorf("got %s", response.Proto)
	}
}
