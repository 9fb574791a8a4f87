package openapi

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/source/openapi/spec"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

// shortestSession tells the cookies that open a session from those such as zone=Europe/Berlin.
const shortestSession = 16

// An access is where an API is, and what the owner sends with each request.
type access struct {
	specURL  *url.URL // nil for a file
	base     *url.URL // nil until the description is known, unless the owner set it
	pinned   bool     // the owner set base
	server   *url.URL // as the description has it
	header   http.Header
	query    url.Values
	apiKey   string
	hidden   hidden
	shaping  spec.Options
	identity string
}

func newAccess(settings config.API, store *secrets.Store) (*access, error) {
	a := &access{header: http.Header{}, query: url.Values{}, pinned: settings.BaseURL != ""}
	var missing error
	hide := func(value string) {
		store.Learn(value)
		a.hidden.add(value)
	}
	expand := func(name, text string) string {
		value, err := store.Expand(text)
		missing, value = cmp.Or(missing, err), strings.TrimSpace(value)
		for _, secret := range store.CredentialsIn(text) {
			hide(secret)
		}
		store.LearnSetting(name, value)
		for _, part := range secrets.PrivateParts(name, value) {
			if part.Credential {
				hide(part.Value)
			}
		}
		return value
	}
	for name, value := range settings.Headers {
		a.header.Set(name, expand(name, value))
	}
	for _, cookie := range a.cookies() {
		if len(cookie.Value) >= shortestSession {
			hide(cookie.Value)
		}
	}
	for name, value := range settings.Query {
		a.query.Set(name, expand(name, value))
	}
	if settings.Bearer != "" {
		a.header.Set("Authorization", "Bearer "+strings.TrimPrefix(expand("token", settings.Bearer), "Bearer "))
	}
	if settings.Basic != "" {
		pair := expand("", settings.Basic)
		user, password, _ := strings.Cut(pair, ":")
		encoded := base64.StdEncoding.EncodeToString([]byte(pair))
		if hide(password); config.UserIsKey(password) {
			hide(user)
		}
		hide(encoded)
		a.header.Set("Authorization", "Basic "+encoded)
	}
	a.apiKey = expand("key", settings.APIKey)
	var specErr, baseErr error
	if settings.SpecIsURL() {
		a.specURL, specErr = webAddress("spec", expand("", settings.Spec))
	}
	if a.pinned {
		if a.base, baseErr = webAddress("base_url", expand("", settings.BaseURL)); baseErr == nil {
			maps.Copy(a.query, a.base.Query())
		}
	}
	a.shaping = spec.Options{Supplied: a.supplied(), SuppliesKey: a.apiKey != "", ConsentFlag: settings.ConsentFlag}
	a.identity = fmt.Sprintf("%q %q", settings.Spec, settings.BaseURL)
	if err := cmp.Or(missing, specErr, baseErr); err != nil {
		return nil, err
	}
	return a, nil
}

func webAddress(key, text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("its %s is not an address that starts with http:// or https://", key)
	}
	return address, nil
}

func (a *access) cookies() []*http.Cookie { return (&http.Request{Header: a.header}).Cookies() }

func (a *access) supplied() (keys []spec.Key) {
	for _, name := range slices.Sorted(maps.Keys(a.header)) {
		keys = append(keys, spec.Key{In: spec.InHeader, Name: name})
	}
	for _, name := range slices.Sorted(maps.Keys(a.query)) {
		keys = append(keys, spec.Key{In: spec.InQuery, Name: name})
	}
	for _, cookie := range a.cookies() {
		keys = append(keys, spec.Key{In: spec.InCookie, Name: cookie.Name})
	}
	return keys
}

func (a *access) hasCredentials() bool { return len(a.header)+len(a.query)+len(a.apiKey) > 0 }

// completed returns a copy with what the description adds: the server, and the place of the API key.
func (a *access) completed(description *spec.Description) (*access, error) {
	full := *a
	full.header, full.query = a.header.Clone(), maps.Clone(a.query)
	full.server, _ = url.Parse(description.Server)
	if !a.pinned {
		var err error
		if full.base, err = a.resolve(description.Server); err != nil {
			return nil, err
		}
	}
	var servers []string
	for _, operation := range description.Operations {
		if operation.Server != "" {
			servers = append(servers, operation.Name, operation.Server)
		}
	}
	if full.identity = digest(fmt.Appendf(nil, "%s %q %q", a.identity, description.Server, servers)); a.apiKey == "" {
		return &full, nil
	}
	if len(description.Keys) != 1 {
		return nil, fmt.Errorf("api_key needs exactly one place for a key in the description, which has %v; use headers or query instead", description.Keys)
	}
	switch key := description.Keys[0]; key.In {
	case spec.InHeader:
		full.header.Set(key.Name, a.apiKey)
	case spec.InQuery:
		full.query.Set(key.Name, a.apiKey)
	default:
		full.header.Set("Cookie", strings.TrimPrefix(full.header.Get("Cookie")+"; "+key.Name+"="+a.apiKey, "; "))
	}
	return &full, nil
}

// resolve returns a server of the description as an address. One that came over the network may change
// at any time, so it cannot send the credentials to a host that the owner did not name.
func (a *access) resolve(server string) (*url.URL, error) {
	address, err := url.Parse(cmp.Or(server, "/"))
	if err == nil && a.specURL != nil {
		address = a.specURL.ResolveReference(address)
	} else if err == nil && address.Scheme == "" {
		address.Scheme = "https"
	}
	if err != nil || strings.Contains(server, "{") {
		return nil, errors.New("the description's server is not a usable address; set base_url")
	}
	if _, err := webAddress("server", address.String()); err != nil {
		return nil, errors.New("the description does not say on which host the API is; set base_url")
	}
	if a.specURL != nil && a.hasCredentials() && !webclient.SameOrigin(address, a.specURL) {
		return nil, fmt.Errorf("the description names another host than its own; if the credentials may go there, set base_url = %q", address.Redacted())
	}
	return address, nil
}

// baseOf returns the address that the path of an operation follows, given its own server, if any.
func (a *access) baseOf(server string) (*url.URL, error) {
	own, err := url.Parse(server)
	switch {
	case server == "", err != nil && a.pinned:
		return a.base, nil
	case err != nil:
		return nil, errors.New("its server is not a usable address")
	case own.Host == "" || a.server != nil && own.Host == a.server.Host: // only the path differs
		return a.base.ResolveReference(&url.URL{Path: cmp.Or(own.Path, "/")}), nil
	case a.pinned:
		return a.base, nil
	}
	return a.resolve(server)
}

// sign adds what the owner set. It goes last, so that no argument overrides it.
func (a *access) sign(request *http.Request) {
	cookies := request.Header["Cookie"]
	request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), buildinfo.Name+"/"+buildinfo.Version()))
	maps.Copy(request.Header, a.header)
	if own := a.header.Get("Cookie"); own != "" && cookies != nil {
		request.Header.Set("Cookie", own+"; "+cookies[0])
	}
	request.Host = cmp.Or(a.header.Get("Host"), request.Host)
	request.URL.RawQuery = strings.Trim(request.URL.RawQuery+"&"+a.query.Encode(), "&")
}
