package network

import (
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// nodeAuthorities adds to the authorities that Node trusts. Each of the bundleVariables replaces them all.
const nodeAuthorities = "NODE_EXTRA_CA_CERTS"

var (
	bundleVariables    = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"}
	authorityVariables = append(slices.Clip(bundleVariables), nodeAuthorities)
	// systemBundles are where Debian, Fedora, openSUSE, and macOS and Alpine keep their authorities in one file.
	systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
)

func authorityFiles(variables map[string]string) string {
	var files []string
	for _, name := range authorityVariables {
		if file := variables[name]; file != "" && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return strings.Join(files, string(filepath.ListSeparator))
}

// certificates returns the route's own authorities in PEM format. Only a bad ca_file is an error, since a
// variable may name a file that is long gone.
func (r Route) certificates() (pem []byte, err error) {
	if r.ownAuthorities != "" {
		if pem, err = os.ReadFile(r.ownAuthorities); err != nil {
			return nil, fmt.Errorf("its ca_file cannot be read: %w", err)
		} else if !x509.NewCertPool().AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("its ca_file, %s, holds no certificate in PEM format", r.ownAuthorities)
		}
	}
	for _, file := range filepath.SplitList(r.authorities) {
		more, _ := os.ReadFile(file)
		pem = slices.Concat(pem, []byte("\n"), more)
	}
	return pem, nil
}

// Authorities returns the system's authorities together with the route's, or nil if it has none of its own.
func (r Route) Authorities() (*x509.CertPool, error) {
	pem, err := r.certificates()
	if len(pem) == 0 {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM(pem)
	return pool, nil
}

// addCAFile makes a child process trust the ca_file. Most programs take only a whole bundle, so it writes one that
// has the system's authorities too. Windows has no such file, and there only Node is told.
func (n Network) addCAFile(variables map[string]string) error {
	route := Route{authorities: authorityFiles(variables), ownAuthorities: expandHome(n.settings.CAFile)}
	pem, err := route.certificates()
	if err != nil {
		return err
	}
	at := slices.IndexFunc(systemBundles, exists)
	if at < 0 || n.store == nil {
		variables[nodeAuthorities] = route.ownAuthorities
		return nil
	}
	system, err := os.ReadFile(systemBundles[at])
	if err != nil {
		return err
	}
	pem = slices.Concat(pem, []byte("\n"), system)
	bundle := n.store.home.Path("cache", "authorities", fmt.Sprintf("%.8x.pem", sha256.Sum256(pem)))
	for _, name := range authorityVariables {
		variables[name] = bundle
	}
	if exists(bundle) {
		return nil
	}
	return home.WriteFile(bundle, pem)
}
