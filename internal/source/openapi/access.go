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

// minSessionCookie is the length from which a cookie's value counts as a credential. Shorter ones tend to be
// preferences, such as zone=Europe/Berlin.
const minSessionCookie = 16

// An access holds an API's address and the credentials that the owner sends with each request.
type access struct {
	specURL          *url.URL // nil for a file
	base             *url.URL // nil until the description is known, unless the owner set it
	baseIsConfigured bool     // the owner set base_url
	server           *url.URL // as the description has it
	header           http.Header
	query            url.Values
	usesLogin        bool // the Authorization header comes from OAuth
	apiKey           string
	redactor         redactor
	convertOptions   spec.Options
	identity         string
}

func newAccess(settings config.API, store *secrets.Store, usesLogin bool) (*access, error) {
	a := &access{header: http.Header{}, query: url.Values{}, baseIsConfigured: settings.BaseURL != "", usesLogin: usesLogin}
	var missing error
	conceal := func(value string) {
		store.Learn(value)
		a.redactor.add(value)
	}
	expand := func(name, text string) string {
		value, err := store.Expand(text)
		missing, value = cmp.Or(missing, err), strings.TrimSpace(value)
		for _, secret := range store.CredentialsIn(text) {
			conceal(secret)
		}
		store.LearnSetting(name, value)
		for _, part := range secrets.PrivateParts(name, value) {
			if part.Credential {
				conceal(part.Value)
			}
		}
		return value
	}
	for name, value := range settings.Headers {
		a.header.Set(name, expand(name, value))
	}
	for _, cookie := range a.cookies() {
		if len(cookie.Value) >= minSessionCookie {
			conceal(cookie.Value)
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
		if conceal(password); config.UserIsKey(password) {
			conceal(user)
		}
		conceal(encoded)
		a.header.Set("Authorization", "Basic "+encoded)
	}
	a.apiKey = expand("key", settings.APIKey)
	var specErr, baseErr error
	if settings.SpecIsURL() {
		a.specURL, specErr = webAddress("spec", expand("", settings.Spec))
	}
	if a.baseIsConfigured {
		if a.base, baseErr = webAddress("base_url", expand("", settings.BaseURL)); baseErr == nil {
			maps.Copy(a.query, a.base.Query())
		}
	}
	a.convertOptions = spec.Options{Supplied: a.supplied(), SuppliesKey: a.apiKey != "", HasCredentials: a.hasCredentials(), ConsentFlag: settings.ConsentFlag}
	a.identity = fmt.Sprintf("%q %q", settings.Spec, settings.BaseURL)
	if err := cmp.Or(missing, specErr, baseErr); err != nil {
		return nil, err
	}
	return a, nil
}

func webAddress(key, text string) (*url.URL, error) {
	address, err := config.ParseAddress(text)
	if err != nil {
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

func (a *access) hasCredentials() bool {
	return len(a.header)+len(a.query)+len(a.apiKey) > 0 || a.usesLogin
}

// withDescription returns a copy that also has what only the description tells: the server's address, and where the API
// key goes.
func (a *access) withDescription(description *spec.Description) (*access, error) {
	full := *a
	full.header, full.query = a.header.Clone(), maps.Clone(a.query)
	full.server, _ = url.Parse(description.Server)
	if !a.baseIsConfigured {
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

// resolve turns one of the description's servers into an absolute address. A description that is fetched from a URL may
// change at any time, so it is not allowed to send the credentials to a host that the owner did not name.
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

// baseOf returns the base address of an operation. The argument is the operation's own server, or empty if it has none.
func (a *access) baseOf(server string) (*url.URL, error) {
	own, err := url.Parse(server)
	switch {
	case server == "", err != nil && a.baseIsConfigured:
		return a.base, nil
	case err != nil:
		return nil, errors.New("its server is not a usable address")
	case own.Host == "" || a.server != nil && own.Host == a.server.Host: // only the path differs
		return a.base.ResolveReference(&url.URL{Path: cmp.Or(own.Path, "/")}), nil
	case a.baseIsConfigured:
		return a.base, nil
	}
	address, err := a.resolve(server)
	if err == nil && a.usesLogin && !webclient.SameOrigin(address, a.base) {
		return nil, errors.New("its server is another host than the one that the login is for")
	}
	return address, err
}

// addCredentials adds the owner's headers and query parameters. It is the last step in building a request, so that no
// argument overrides them.
func (a *access) addCredentials(request *http.Request) {
	cookies := request.Header["Cookie"]
	request.Header.Set("User-Agent", cmp.Or(request.Header.Get("User-Agent"), buildinfo.Name+"/"+buildinfo.Version()))
	maps.Copy(request.Header, a.header)
	if own := a.header.Get("Cookie"); own != "" && cookies != nil {
		request.Header.Set("Cookie", own+"; "+cookies[0])
	}
	request.Host = cmp.Or(a.header.Get("Host"), request.Host)
	request.URL.RawQuery = strings.Trim(request.URL.RawQuery+"&"+a.query.Encode(), "&")
}
