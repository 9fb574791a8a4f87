package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
)

const minRecheck = 2 * time.Second

// OIDC is the [team.oidc] table: the provider through which people sign in.
type OIDC struct {
	Issuer       string `toml:"issuer"`
	ClientID     string `toml:"client_id"`
	ClientSecret string `toml:"client_secret"`
	// Scopes, if set, replace those that the hub would choose.
	Scopes      []string `toml:"scopes"`
	GroupsClaim string   `toml:"groups_claim"`
	Recheck     Duration `toml:"recheck"`
	// ClientDocuments says whether MCP clients may name themselves by the address of a document. If it is not set, the hub decides.
	ClientDocuments *bool `toml:"client_documents"`
}

// GroupsClaimName returns the claim that holds a person's groups.
func (o *OIDC) GroupsClaimName() string { return cmp.Or(o.GroupsClaim, "groups") }

// RecheckEvery returns how long the provider's word on a person is taken.
func (o *OIDC) RecheckEvery() time.Duration { return cmp.Or(o.Recheck.Duration, 10*time.Minute) }

func (o *OIDC) check() (key string, err error) {
	issuer, err := url.Parse(o.Issuer)
	switch {
	case err != nil || !IsPrivateChannel(issuer):
		return "issuer", errors.New(`must be the provider's https address, such as "https://login.example.com"`)
	case o.ClientID == "":
		return "client_id", errors.New("must be the id under which the hub is registered at the provider")
	case o.RecheckEvery() < minRecheck:
		return "recheck", fmt.Errorf("must be at least %s", minRecheck)
	}
	return "", nil
}

// IsPrivateChannel reports whether nobody on the network can read what is sent to an address.
func IsPrivateChannel(address *url.URL) bool {
	return address.Scheme == "https" && address.Hostname() != "" || IsLoopbackHTTP(address)
}

// IsLoopbackHTTP reports whether an address is plain HTTP to the machine that uses it.
func IsLoopbackHTTP(address *url.URL) bool {
	return address.Scheme == "http" && IsLoopback(address.Host)
}

// RolesOf returns the roles that groups give, in the order of the lines of [team.groups].
func (t *Team) RolesOf(groups []string) (roles []string) {
	listed := slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return t.Groups[group] == "" })
	slices.SortFunc(listed, func(a, b string) int { return cmp.Or(t.groupLines[a]-t.groupLines[b], strings.Compare(a, b)) })
	for _, group := range listed {
		if role := strings.ToLower(t.Groups[group]); !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	return roles
}

// noteGroupLines keeps the order of [team.groups], which a map loses.
func (t *Team) noteGroupLines(text []byte) {
	t.groupLines = map[string]int{}
	statements, _ := tomledit.Statements(text) // the text has been decoded, so it is sound
	for _, s := range statements {
		if len(s.Path) == 3 && isGroup(s.Path) {
			t.groupLines[s.Path[2]] = s.Line
		}
	}
}

func isGroup(path []string) bool {
	return strings.EqualFold(path[0], "team") && strings.EqualFold(path[1], "groups")
}
