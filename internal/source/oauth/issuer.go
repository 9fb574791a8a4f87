package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/webclient"
)

// An authorizationServer is what the hub uses of an authorization server's metadata (RFC 8414).
type authorizationServer struct {
	issuer                                      string
	authorizationURL, tokenURL, registrationURL string
	sendsIssuer                                 bool // each answer to the browser names the issuer (RFC 9207)
	offersOfflineAccess                         bool
	authStyle                                   oauth2.AuthStyle
}

// findAuthorizationServer reads an issuer's metadata from the given addresses, or else from the well-known ones.
func (c Client) findAuthorizationServer(ctx context.Context, client *http.Client, issuer string, addresses ...string) (authorizationServer, error) {
	if !isSafe(issuer) {
		return authorizationServer{}, fmt.Errorf("its authorization server, %.200q, is not an https address", issuer)
	}
	// The metadata is public and no credentials go with the request, so it may have moved to another host.
	redirecting := *client
	redirecting.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if len(via) > 5 || next.URL.Scheme != "https" && !webclient.SameOrigin(next.URL, via[0].URL) {
			return http.ErrUseLastResponse
		}
		return nil
	}
	var outage error
	for _, address := range append(addresses, metadataAddresses(issuer)...) {
		response, err := send(ctx, &redirecting, address, "", nil)
		switch {
		case errors.Is(err, webclient.ErrPrivate):
			return authorizationServer{}, fmt.Errorf("its authorization server is not trusted, as %w; if it is yours, set oauth.issuer = %.200q", err, issuer)
		case err != nil:
			return authorizationServer{}, fmt.Errorf("its authorization server cannot be reached: %w", err)
		case response.StatusCode == http.StatusOK && response.json.Get("token_endpoint").Str != "":
			found, err := c.readMetadata(response, issuer)
			// Anyone's metadata can have the name of the owner's issuer. Only that issuer says where its endpoints are.
			if wanted := c.Settings.Issuer; err == nil && wanted != "" && !isSameIssuer(wanted, issuer) {
				return c.findAuthorizationServer(ctx, client, wanted)
			}
			return found, err
		case response.StatusCode >= http.StatusInternalServerError:
			outage = fmt.Errorf("its authorization server answers HTTP %s", response.Status)
		}
	}
	if c.Settings.Issuer != "" && !isSameIssuer(c.Settings.Issuer, issuer) {
		return c.findAuthorizationServer(ctx, client, c.Settings.Issuer)
	}
	base := strings.TrimSuffix(issuer, "/") // revision 2025-03-26 names these paths for a server without metadata
	return authorizationServer{issuer: issuer, authorizationURL: base + "/authorize", tokenURL: base + "/token", registrationURL: base + "/register"}, outage
}

func metadataAddresses(issuer string) []string {
	const oauthPath, openIDPath = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	address, _ := url.Parse(issuer)
	origin, path := originOf(issuer), strings.TrimSuffix(address.EscapedPath(), "/")
	if path == "" {
		return []string{origin + oauthPath, origin + openIDPath}
	}
	// The last is in no specification, but some servers have only that.
	return []string{origin + oauthPath + path, origin + openIDPath + path, origin + path + openIDPath, origin + path + oauthPath}
}

func (c Client) readMetadata(response reply, expectedIssuer string) (authorizationServer, error) {
	metadata := response.json
	found := authorizationServer{
		issuer:              metadata.Get("issuer").Str,
		authorizationURL:    metadata.Get("authorization_endpoint").Str,
		tokenURL:            metadata.Get("token_endpoint").Str,
		registrationURL:     metadata.Get("registration_endpoint").Str,
		sendsIssuer:         metadata.Get("authorization_response_iss_parameter_supported").Bool(),
		offersOfflineAccess: slices.Contains(rawjson.StringsOf(metadata.Get("scopes_supported")), offlineAccess),
		authStyle:           authStyleOf(rawjson.StringsOf(metadata.Get("token_endpoint_auth_methods_supported"))...),
	}
	// Entra and Cognito support S256 and list no methods. Only a list that lacks it shows that it would be ignored.
	if methods := rawjson.StringsOf(metadata.Get("code_challenge_methods_supported")); len(methods) > 0 && !slices.Contains(methods, "S256") {
		return found, errors.New("its authorization server does not support PKCE with S256, without which a login can be stolen")
	}
	if wanted := c.Settings.Issuer; wanted != "" {
		if isSameIssuer(found.issuer, wanted) || isSameIssuer(expectedIssuer, wanted) {
			return found, nil
		}
		return found, fmt.Errorf("its authorization server is %.200q, and not the one in oauth.issuer", found.issuer)
	}
	// Metadata that names another issuer could send that issuer's code to a thief's token endpoint. That cannot happen
	// if the token endpoint is the named issuer's own, as it is at Atlassian, Slack and Entra, or if the named
	// issuer's host has served the metadata itself, and has not just redirected to it.
	origin, servedBy := originOf(found.issuer), originOf(response.Request.URL.String())
	if !isSameIssuer(found.issuer, expectedIssuer) && origin != servedBy && origin != originOf(found.tokenURL) {
		return found, fmt.Errorf("the metadata of its authorization server, %.200q, names another issuer, %.200q; "+
			"if you know that this is right, set oauth.issuer = %[1]q", expectedIssuer, found.issuer)
	}
	return found, nil
}

func isSameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// authStyleOf picks how the client's secret is sent. Where nothing is known, the library tries both ways.
func authStyleOf(methods ...string) oauth2.AuthStyle {
	switch {
	case slices.Contains(methods, "client_secret_post"):
		return oauth2.AuthStyleInParams
	case slices.Contains(methods, "client_secret_basic"):
		return oauth2.AuthStyleInHeader
	}
	return oauth2.AuthStyleAutoDetect
}

// checkIssuer makes sure that the answer in the browser came from this authorization server (RFC 9207).
func (s authorizationServer) checkIssuer(answered string) error {
	switch {
	case answered == "" && s.sendsIssuer:
		return errors.New("the answer of its authorization server does not name the issuer, though its metadata says that it will")
	case answered != "" && s.issuer != "" && answered != s.issuer:
		return fmt.Errorf("the answer came from the issuer %.200q, and not from %.200q", answered, s.issuer)
	}
	return nil
}
