// Package console is the owner's web page, and the announcements that lead to it.
//
// The page is in web/: plain modules, with a file per page in web/pages. It talks to the routes in
// [Console.routes], each of which needs a signed-in owner. The Host and Origin checks are the HTTP door's.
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
}

// A Console serves the page and its routes.
type Console struct {
	Options
	handler    func() http.Handler
	lastPolicy atomic.Pointer[policyView]
	// watchers counts the open consoles that are signed in; watched is set whenever one arrives.
	watchers atomic.Int32
	watched  atomic.Bool
	// loaded is when a page last fetched the state. It begins to watch a moment later.
	loaded atomic.Pointer[time.Time]
}

// New returns the console of a hub.
func New(options Options) *Console {
	c := &Console{Options: options}
	c.handler = sync.OnceValue(c.routes)
	return c
}

func (c *Console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", serveFile)
	mux.HandleFunc("GET /api/welcome", c.welcome)
	mux.HandleFunc("POST /api/sign-in", c.signIn)
	for pattern, serve := range map[string]route{
		"POST /api/sign-out":      c.signOut,
		"GET /api/state":          c.showState,
		"GET /api/events":         c.streamState,
		"GET /api/approvals/{id}": c.showApproval,
		"POST /api/decide":        withBody(decide),
		"POST /api/revoke":        withBody(revoke),
		"POST /api/configure":     withBody(c.configure),
		"POST /api/preview":       withBody(c.preview),
		"POST /api/retry":         withBody(c.retrySource),
		"GET /api/projects":       c.showProjects,
		"GET /api/project":        c.showReview,
		"POST /api/trust":         withBody(c.decideTrust),
		"GET /api/changes":        c.showChanges,
		"POST /api/changes":       withBody(c.acceptChanges),
		"POST /api/token":         withBody(showToken),
		"POST /api/tokens":        withBody(c.addToken),
		"POST /api/tokens/revoke": withBody(c.revokeToken),
		"GET /api/targets":        c.showTargets,
		"POST /api/targets":       withBody(c.changeTarget),
		"GET /api/add-on":         c.showAddOn,
		"GET /api/tools":          c.searchTools,
		"GET /api/tool":           c.showTool,
		"GET /api/hosts":          c.showHosts,
		"GET /api/renders":        c.showRenders,
		"GET /api/frame":          c.showFrame,
		"GET /api/picture":        c.showPicture,
		"POST /api/picture":       c.takePicture,
		"GET /api/activity":       c.showActivity,
		"GET /api/script":         c.showScript,
		"GET /api/running":        c.showRunning,
		"POST /api/cancel":        withBody(c.cancelWork),
		"GET /api/plot":           c.showPlot,
		"GET /api/notes":          c.withBrain(listNotes),
		"GET /api/note":           c.withBrain(showNote),
		"GET /api/note/diff":      c.withBrain(showNoteDiff),
		"GET /api/note/branches":  c.withBrain(listBranches),
		"POST /api/note/restore":  c.withBrain(c.restoreNote),
	} {
		mux.HandleFunc(pattern, c.asOwner(serve))
	}
	return mux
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

// A request is one by the signed-in owner.
type request struct {
	*http.Request
	response http.ResponseWriter
	auth     *owner.Authenticated
}

// A route returns what is sent as JSON, or else answered if it has written the response itself.
type route func(request) (any, error)

type answered struct{}

func (c *Console) asOwner(serve route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		auth, err := c.Owner.Resume(c.sessionOf(r))
		if err != nil {
			refuse(w, http.StatusUnauthorized, err)
			return
		}
		defer c.Lifetime.Connect()()
		answer, err := serve(request{r, w, auth})
		if err != nil {
			refuse(w, http.StatusBadRequest, err)
		} else if _, done := answer.(answered); !done {
			send(w, http.StatusOK, answer)
		}
	}
}

func withBody[Body any](serve func(*owner.Authenticated, Body) (any, error)) route {
	return func(r request) (any, error) {
		var body Body
		if err := json.UnmarshalRead(r.Body, &body); err != nil {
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
