package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// An Authority signs certificates for 127.0.0.1 in one test.
type Authority struct {
	// Transport trusts it, and so do the product and the real clients if they have the variables in Env.
	Transport *http.Transport
	Env       []string

	t           T
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes an authority that nothing trusts by itself.
func NewAuthority(t T) *Authority {
	t.Helper()
	a, file := &Authority{t: t}, filepath.Join(t.TempDir(), "authority.pem")
	a.certificate, a.key = a.sign(file, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	trusted := x509.NewCertPool()
	trusted.AddCert(a.certificate)
	a.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, MaxIdleConnsPerHost: 64}
	a.Env = []string{"SSL_CERT_FILE=" + file, "NODE_EXTRA_CA_CERTS=" + file, "CODEX_CA_CERTIFICATE=" + file}
	return a
}

// Issue writes a new certificate and its key, and returns the certificate.
func (a *Authority) Issue(certificateFile, keyFile string) *x509.Certificate {
	a.t.Helper()
	certificate, key := a.sign(certificateFile, &x509.Certificate{
		Subject: pkix.Name{CommonName: "hub"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	encoded, _ := x509.MarshalPKCS8PrivateKey(key)
	a.write(keyFile, "PRIVATE KEY", encoded)
	return certificate
}

// sign gives the template a new key. The first certificate signs itself.
func (a *Authority) sign(file string, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := a.certificate, a.key
	if parent == nil {
		parent, signer = template, key
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		a.t.Fatalf("%v", err)
	}
	a.write(file, "CERTIFICATE", encoded)
	certificate, _ := x509.ParseCertificate(encoded)
	return certificate, key
}

func (a *Authority) write(file, kind string, content []byte) {
	if err := home.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})); err != nil {
		a.t.Fatalf("%v", err)
	}
}
