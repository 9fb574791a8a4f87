package testkit

import (
	"bufio"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
)

// Token makes a named token in the team's database.
func (team *Team) Token(name, role string) string {
	team.T.Helper()
	return strings.TrimSpace(team.Replicas[0].Run("token", "add", name, "--role", role))
}

// A Provider is a real OpenID Connect provider for one team's hub. Its account "ann" is the person ann@example.com.
type Provider struct {
	T      T
	Issuer string
	// Hub is the hub's address, as its config has it.
	Hub string
	// Transport carries the requests of browsers and clients. A test behind TLS sets one that trusts its certificate.
	Transport http.RoundTripper
}

// StartProvider starts a provider that ends with the test.
func StartProvider(t T, hub string) *Provider {
	t.Helper()
	process := NewProduct(t).Command(Need(t, "node/bin/node"), filepath.Join(Root(), "e2e", "testdata", "identity-provider.mjs"),
		Need(t, "protocol/node_modules/oidc-provider/lib/index.js"), hub+"/login/callback")
	out, _ := process.StdoutPipe()
	process.Stderr = os.Stderr
	if err := process.Start(); err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	issuer, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("the provider did not start: %v", err)
	}
	return &Provider{T: t, Issuer: strings.TrimSpace(issuer), Hub: hub, Transport: http.DefaultTransport}
}

// Config returns the table [team.oidc], to which more keys may be added.
func (p *Provider) Config() string {
	return fmt.Sprintf("[team.oidc]\nissuer = %q\nclient_id = \"hub\"\nclient_secret = \"hub-secret\"\n", p.Issuer)
}

// Control posts to one of the test routes in identity-provider.mjs, and returns the provider's counts.
func (p *Provider) Control(route string, value any) gjson.Result {
	p.T.Helper()
	return Fetch(p.T, "POST", p.Issuer+"/test/"+route, JSON([]any{value})).JSON()
}

// SetGroups makes or changes an account.
func (p *Provider) SetGroups(account string, groups ...string) {
	p.SetClaims(account, "id_token", map[string]any{"email": account + "@example.com", "groups": append([]string{}, groups...)})
}

// SetClaims makes or changes an account whose claims are given only in the "id_token" or only by "userinfo".
func (p *Provider) SetClaims(account, use string, claims map[string]any) {
	p.Control("account", map[string]any{"id": account, "use": use, "claims": claims})
}

// Next says as whom a real browser signs in. The provider shows it no page.
func (p *Provider) Next(account string) { p.Control("next", account) }

type asAccount struct {
	*Provider
	account string
}

func (a asAccount) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("X-Account", a.account)
	return a.Transport.RoundTrip(request)
}

// NewBrowser returns a client that keeps cookies, and that signs in with the account when it is sent to the provider.
func (p *Provider) NewBrowser(account string) *http.Client {
	jar, _ := cookiejar.New(nil)
	return &http.Client{Jar: jar, Transport: asAccount{p, account}, Timeout: Patience, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		if len(via) > 30 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// Browser is NewBrowser, signed in to the console.
func (p *Provider) Browser(account string) *http.Client {
	p.T.Helper()
	browser := p.NewBrowser(account)
	if page := p.Visit(browser, p.Hub+"/login", nil); page.Status != http.StatusOK {
		p.T.Fatalf("%s cannot sign in: %d %s", account, page.Status, page.Body)
	}
	return browser
}

// Cookie signs in to the console, and returns the header of the session.
func (p *Provider) Cookie(account string) string {
	p.T.Helper()
	hub, _ := url.Parse(p.Hub)
	for _, cookie := range p.Browser(account).Jar.Cookies(hub) {
		if strings.HasSuffix(cookie.Name, "vantage_session") {
			return "Cookie: " + cookie.String()
		}
	}
	p.T.Fatalf("the hub set no cookie")
	return ""
}

// Visit opens an address in a browser. With a form, it posts that and follows no redirect.
func (p *Provider) Visit(browser *http.Client, address string, form url.Values) Response {
	p.T.Helper()
	if form == nil {
		return p.read(browser.Get(address))
	}
	staying := *browser
	staying.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return p.read(staying.PostForm(address, form))
}

func (p *Provider) read(response *http.Response, err error) Response {
	p.T.Helper()
	if err != nil {
		p.T.Fatalf("%v", err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(body)}
}

var consentQuestion = regexp.MustCompile(`name="question" value="([^"]+)"`)

// ConsentForm opens a client's authorization address, and returns the form that the button Allow would post.
func (p *Provider) ConsentForm(browser *http.Client, address string) url.Values {
	p.T.Helper()
	page := p.Visit(browser, address, nil)
	question := consentQuestion.FindStringSubmatch(page.Body)
	if question == nil {
		p.T.Fatalf("there is no consent page: %d %s", page.Status, page.Body)
	}
	return url.Values{"question": {html.UnescapeString(question[1])}, "choice": {"allow"}}
}

// Consent allows a client, and returns the address to which the hub sends the browser with the code.
func (p *Provider) Consent(browser *http.Client, address string) *url.URL {
	p.T.Helper()
	answer := p.Visit(browser, address, p.ConsentForm(browser, address))
	back, err := url.Parse(answer.Header.Get("Location"))
	if err != nil || !back.Query().Has("code") {
		p.T.Fatalf("the hub gave no code: %d %s", answer.Status, answer.Body)
	}
	return back
}

// An OAuthClient is an MCP client that has registered with the hub.
type OAuthClient struct {
	*Provider
	ID, Redirect, Verifier string
}

// Register registers a client, which will use the first of the redirect addresses.
func (p *Provider) Register(name string, redirects ...string) *OAuthClient {
	p.T.Helper()
	answer := p.read(p.NewBrowser("").Post(p.Hub+"/oauth/register", "application/json", strings.NewReader(JSON(map[string]any{"client_name": name, "redirect_uris": redirects}))))
	if answer.Status != http.StatusCreated {
		p.T.Fatalf("the client cannot register: %d %s", answer.Status, answer.Body)
	}
	return &OAuthClient{p, answer.JSON().Get("client_id").Str, redirects[0], oauth2.GenerateVerifier()}
}

// Address returns what the client would open in a browser. Changes are pairs of a parameter and its value.
func (c *OAuthClient) Address(changes ...string) string {
	return c.Hub + "/oauth/authorize?" + c.form(append([]string{"response_type", "code", "redirect_uri", c.Redirect, "state", "the client's state",
		"code_challenge_method", "S256", "code_challenge", oauth2.S256ChallengeFromVerifier(c.Verifier)}, changes...)).Encode()
}

func (c *OAuthClient) form(pairs []string) url.Values {
	form := url.Values{"client_id": {c.ID}, "resource": {c.Hub + "/mcp"}}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return form
}

// Post sends pairs of a parameter and its value to the endpoint "token" or "revoke".
func (c *OAuthClient) Post(endpoint string, pairs ...string) Response {
	c.T.Helper()
	return c.Visit(c.NewBrowser(""), c.Hub+"/oauth/"+endpoint, c.form(pairs))
}

// Redeem asks for the tokens of a code, with changes as for Address.
func (c *OAuthClient) Redeem(code string, changes ...string) Response {
	c.T.Helper()
	return c.Post("token", append([]string{"grant_type", "authorization_code", "code", code, "code_verifier", c.Verifier, "redirect_uri", c.Redirect}, changes...)...)
}

// SignIn goes the whole way for the person who uses the browser, and returns the client's tokens.
func (c *OAuthClient) SignIn(browser *http.Client) (access, refresh string) {
	c.T.Helper()
	answer := c.Redeem(c.Consent(browser, c.Address()).Query().Get("code"))
	if answer.Status != http.StatusOK {
		c.T.Fatalf("the client got no token: %d %s", answer.Status, answer.Body)
	}
	return answer.JSON().Get("access_token").Str, answer.JSON().Get("refresh_token").Str
}

// Bearer signs a new client in as the account's person, and returns its access token.
func (p *Provider) Bearer(account string) string {
	p.T.Helper()
	access, _ := p.Register("test", "http://127.0.0.1/callback").SignIn(p.NewBrowser(account))
	return access
}
