// Package console is the web page of the owner, or of a team's people, and the announcements that lead to it.
//
// The page is in web/: plain modules, with a file per page in web/pages. It talks to the routes in
// [Console.routes], each of which says who may use it. The Host and Origin checks are the HTTP door's.
//
// On a team's hub every replica serves the console for all of them. follow.go keeps a board of the calls that wait
// anywhere, and replicas.go takes a decision to the replica that has the call.
package console

import (
	"context"
	"embed"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/tools"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/lifetime"
)

//go:embed web
var web embed.FS

const (
	maxRequest = 1 << 20
	// Trusted types make the browser refuse any string that is used as HTML.
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// Options is what a console stands on.
type Options struct {
	Life     context.Context
	Home     home.Dir
	Owner    *owner.Service
	Tools    *tools.Service
	Lifetime *lifetime.Lifetime
	// Team is nil on one person's hub.
	Team *Team
}

// A Console serves the page and its routes.
type Console struct {
	Options
	handler    func() http.Handler
	lastPolicy atomic.Pointer[policyView]
	board      *board
	ask        questions
	work       teamWork
	// watched is set whenever a signed-in console arrives.
	watched atomic.Bool
	// loaded is when a page last fetched the state. It begins to watch a moment later.
	loaded atomic.Pointer[time.Time]
}

// New returns the console of a hub.
func New(options Options) *Console {
	c := &Console{Options: options, board: newBoard()}
	c.prepareQuestions()
	c.handler = sync.OnceValue(c.routes)
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Frame-Options": "DENY", "Referrer-Policy": "same-origin", "Cache-Control": "no-store",
		"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
	} {
		w.Header().Set(name, value)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxRequest)
	c.handler().ServeHTTP(w, r)
}

// serveFile has its own table of types, as the system's may call a script plain text.
func serveFile(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path
	if name == "/" {
		name = "/index.html"
	}
	content, err := fs.ReadFile(web, "web"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	kind := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}[path.Ext(name)]
	w.Header().Set("Content-Type", mime.FormatMediaType(kind, map[string]string{"charset": "utf-8"}))
	w.Write(content) //nolint:errcheck // the browser has left
}

// A request is one by someone who has signed in.
type request struct {
	*http.Request
	response http.ResponseWriter
	auth     *owner.Authenticated
}

// A route returns what is sent as JSON, or else answered if it has written the response itself.
type route func(request) (any, error)

type answered struct{}

func bodyOf[Body any](r request) (body Body, err error) {
	err = json.UnmarshalRead(r.Body, &body)
	return body, err
}

func withBody[Body any](serve func(*owner.Authenticated, Body) (any, error)) route {
	return func(r request) (any, error) {
		body, err := bodyOf[Body](r)
		if err != nil {
			return nil, err
		}
		return serve(r.auth, body)
	}
}

func send(w http.ResponseWriter, status int, answer any) {
	encoded, err := rawjson.Marshal(answer)
	if err != nil {
		refuse(w, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	w.Write(encoded) //nolint:errcheck // the browser has left
}

func refuse(w http.ResponseWriter, status int, err error) {
	send(w, status, map[string]string{"error": err.Error()})
}

// caller is who the console is to a source.
func caller() *catalog.Caller { return &catalog.Caller{Agent: "console", Client: "console"} }
