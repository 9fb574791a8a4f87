package spec

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

// maxScopes keeps a description from making the address of a login endless.
const maxScopes = 200

// A Login is what a description says about OAuth. Its addresses may be relative to the server.
type Login struct {
	// ByUser is the authorization code flow, and ByClient the client credentials flow.
	ByUser   Flow `json:"by_user,omitzero"`
	ByClient Flow `json:"by_client,omitzero"`
	// DiscoveryURL leads to the metadata of the authorization server.
	DiscoveryURL string `json:"discovery_url,omitzero"`
}

// A Flow is one way to get a token.
type Flow struct {
	AuthorizationURL string `json:"authorization_url,omitzero"`
	TokenURL         string `json:"token_url,omitzero"`
	// Scopes are those that the operations need, which may be fewer than the app knows.
	Scopes []string `json:"scopes,omitzero"`
}

func (d *document) securitySchemes() gjson.Result {
	schemes := d.root["securityDefinitions"]
	if found, err := d.resolve("#/components/securitySchemes"); err == nil && !d.swagger {
		schemes, _ = d.target(found.value)
	}
	return schemes
}

// keys returns the places where the API takes an API key.
func (d *document) keys() (keys []Key) {
	for _, value := range d.securitySchemes().ForEach {
		scheme, _ := d.follow(value)
		key := Key{Place(scheme["in"].Str), scheme["name"].Str}
		if scheme["type"].Str == "apiKey" && slices.Contains([]Place{InHeader, InQuery, InCookie}, key.In) && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// noteScopes adds the scopes of one operation. Where a scheme is listed in several alternatives, the first is enough.
func (c *converter) noteScopes(security gjson.Result) {
	seen := map[string]bool{}
	for _, alternative := range security.ForEach {
		for scheme, scopes := range alternative.ForEach {
			if seen[scheme.Str] {
				continue
			}
			if seen[scheme.Str] = true; c.scopes[scheme.Str] == nil {
				c.scopes[scheme.Str] = map[string]bool{}
			}
			for _, scope := range rawjson.StringsOf(scopes) {
				if len(c.scopes[scheme.Str]) < maxScopes {
					c.scopes[scheme.Str][scope] = true
				}
			}
		}
	}
}

// login returns the first flow of each kind.
func (c *converter) login() (login Login) {
	for name, value := range c.securitySchemes().ForEach {
		scheme, _ := c.follow(value)
		scopes := slices.Sorted(maps.Keys(c.scopes[name.Str]))
		discovery := cmp.Or(scheme["openIdConnectUrl"].Str, scheme["oauth2MetadataUrl"].Str)
		for _, kind := range []struct {
			into            *Flow
			name, inSwagger string
		}{{&login.ByUser, "authorizationCode", "accessCode"}, {&login.ByClient, "clientCredentials", "application"}} {
			flow := jsonObject(scheme["flows"].Get(kind.name).Map())
			if scheme["flow"].Str == kind.inSwagger {
				flow = scheme
			}
			if kind.into.TokenURL == "" && (flow["tokenUrl"].Str != "" || discovery != "") {
				*kind.into = Flow{flow["authorizationUrl"].Str, flow["tokenUrl"].Str, scopes}
			}
		}
		login.DiscoveryURL = cmp.Or(login.DiscoveryURL, discovery)
	}
	return login
}
