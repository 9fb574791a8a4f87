package where

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	"golang.org/x/net/idna"

	"github.com/vantage-mcp/vantage-mcp/internal/system/realpath"
)

var usualPorts = map[string]string{"http": "80", "https": "443", "ws": "80", "wss": "443", "ssh": "22", "ftp": "21"}

// hostlessSchemes go to no host, whatever follows their slashes. In javascript://example.com/%0Acode, the host is a comment.
var hostlessSchemes = []string{"file", "javascript", "vbscript", "data"}

// A urlPattern matches a URL part by part. The scheme, host and port may each be *, and the host *.DOMAIN.
type urlPattern struct {
	scheme, host string
	port         string // empty if it names none
	path         glob
}

func parseURL(text string) (*urlPattern, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	authority, below, hasPath := strings.Cut(rest, "/")
	p := &urlPattern{scheme: strings.ToLower(scheme)}
	if strings.ContainsAny(text, "?#") || strings.Contains(authority, "@") {
		return nil, errors.New("a URL is matched by its scheme, host, port and path alone")
	}
	if scheme != "*" && HasWildcard(scheme) {
		return nil, errors.New("write a whole scheme, or * for any")
	}
	authority, anyPort := strings.CutSuffix(authority, ":*")
	authority, anyBelow := strings.CutPrefix(authority, "*.")
	parsed, err := url.Parse("any://" + authority)
	if err == nil {
		p.host, p.port = canonicalHost(parsed.Hostname()), canonicalPort(parsed.Port())
	}
	switch {
	case err == nil && strings.Trim(parsed.Hostname(), "*") == "" && authority != "" && !anyBelow:
		p.host = "*"
	case p.host == "" || HasWildcard(p.host):
		return nil, errors.New("write a host such as example.com, *.example.com for those below it, or * for any; for files, write a path")
	case anyBelow:
		p.host = "*." + p.host
	}
	if anyPort {
		p.port = "*"
	}
	if !hasPath {
		below = "**"
	}
	if below, err = url.PathUnescape(below); err != nil {
		return nil, err
	}
	p.path, err = newGlob(below)
	return p, err
}

func (p *urlPattern) hasHost(host string) bool {
	domain, isWildcard := strings.CutPrefix(p.host, "*")
	return host == p.host || isWildcard && strings.HasSuffix(host, domain)
}

func (p *urlPattern) allows(_ *Call, v *value) bool {
	u := v.asURL()
	return u.host != "" && !u.hasUser && p.hasHost(u.host) &&
		(p.scheme == "*" || p.scheme == u.scheme) &&
		(p.port == "*" || cmp.Or(p.port, usualPorts[u.scheme]) == u.port) &&
		(p.path.exact == "**" || u.isPathSure && p.path.matches(u.path))
}

// restricts is wider than allows: without a port it means any, and https stands for http too.
func (p *urlPattern) restricts(_ *Call, v *value) Match {
	switch u := v.asURL(); {
	case u.host == "":
		return Unsure
	case !p.hasHost(u.host),
		p.scheme != "*" && p.scheme != u.scheme && p.scheme != u.scheme+"s",
		p.port != "*" && p.port != "" && p.port != u.port:
		return No
	default:
		return orUnsure(matchIf(p.path.contains(fold(u.path))), u.isPathSure)
	}
}

// A urlValue is an argument taken as a URL. Its host is empty if it is none, or if parsers would disagree on it.
type urlValue struct {
	scheme, host, port, path string
	hasUser, isPathSure      bool
}

func (v *value) asURL() *urlValue {
	if v.url == nil {
		v.url = new(urlValue)
		if v.Type == gjson.String {
			v.url = readURL(v.Str)
		}
	}
	return v.url
}

func readURL(text string) *urlValue {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme == "" || slices.Contains(hostlessSchemes, parsed.Scheme) {
		return new(urlValue)
	}
	u := &urlValue{
		scheme: parsed.Scheme, host: canonicalHost(parsed.Hostname()), port: cmp.Or(canonicalPort(parsed.Port()), usualPorts[parsed.Scheme]),
		hasUser: parsed.User != nil,
	}
	if len(parsed.Path) <= realpath.MaxLength {
		u.path = path.Clean("/" + parsed.Path)[1:]
		// Servers differ on an escaped slash, a backslash, a second escape, a parameter, and .. after an empty name.
		u.isPathSure = !strings.ContainsAny(parsed.Path, `\%;`) && !strings.Contains(strings.ToLower(parsed.RawPath), "%2f") &&
			(!strings.Contains(parsed.Path, "//") || !strings.Contains(parsed.Path, "..")) && parsed.Path == strings.TrimSpace(parsed.Path)
	}
	return u
}

// canonicalHost returns the one spelling of a host, as a browser would look it up, or "" if that is in doubt.
func canonicalHost(host string) string {
	if strings.ContainsFunc(host, func(letter rune) bool { return letter > unicode.MaxASCII }) {
		ascii, err := idna.Lookup.ToASCII(host)
		if err != nil {
			return ""
		}
		host = ascii
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if address, err := netip.ParseAddr(host); err == nil {
		return address.Unmap().String()
	}
	// A name that ends in a number is another way to write an address, as 0x7f.1 and 2130706433 are.
	last := host[strings.LastIndexByte(host, '.')+1:]
	if strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return ""
	}
	return host
}

func canonicalPort(port string) string {
	if number, err := strconv.Atoi(port); err == nil {
		return strconv.Itoa(number)
	}
	return port
}
