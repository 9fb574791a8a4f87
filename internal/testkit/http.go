package testkit

import (
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// URL starts the hub if none runs, and returns the address of its HTTP door, without a path.
func (p *Product) URL() string {
	p.T.Helper()
	return strings.TrimSpace(p.Run("console", "--no-browser"))
}

// Token returns the bearer token.
func (p *Product) Token() string {
	p.T.Helper()
	return strings.TrimSpace(p.Run("token"))
}

// Bearer is an http.RoundTripper that sends this token.
type Bearer string

func (token Bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}

// A Response is an HTTP response that has been read.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// JSON is the body or, of an event stream, its last event.
func (r Response) JSON() gjson.Result {
	if at := strings.LastIndex("\n"+r.Body, "\ndata: "); at >= 0 {
		return gjson.Parse(r.Body[at+len("data: "):])
	}
	return gjson.Parse(r.Body)
}

// Fetch makes one HTTP request. Each header is written "Name: value".
func Fetch(t T, method, url, body string, headers ...string) Response {
	t.Helper()
	return FetchBy(t, http.DefaultTransport, method, url, body, headers...)
}

// FetchBy is Fetch with a transport, such as one that trusts a test's [Authority].
func FetchBy(t T, transport http.RoundTripper, method, url, body string, headers ...string) Response {
	t.Helper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		t.Fatalf("%v", err)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := (&http.Client{Transport: transport, Timeout: Patience}).Do(request)
	if err != nil {
		t.Fatalf("%v", err)
	}
	defer response.Body.Close()
	read, _ := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(read)}
}

// ConsoleSession sets the passphrase and signs in to the console without a browser. It returns the two headers of the session.
func (p *Product) ConsoleSession() []string {
	p.T.Helper()
	p.RunWith(Passphrase+"\n", "passphrase")
	response := Fetch(p.T, "POST", p.URL()+"/api/sign-in", `{"passphrase":"`+Passphrase+`"}`)
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return []string{"Cookie: " + cookie, "X-Console-Key: " + response.JSON().Get("key").Str}
}
