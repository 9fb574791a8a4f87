// Package teamweb is the web server of one replica of a team's hub, which a balancer or a proxy stands in front of.
//
// Other packages mount their routes with [Server.Handle]. Every request for them meets the Host and Origin checks in
// [Server.ServeHTTP]. The operator's routes are in operator.go.
package teamweb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
)

const partingPatience = 2 * time.Second

// Options is what the server needs.
type Options struct {
	Settings *config.Team
	// Ready returns why the replica should get no requests, or nil.
	Ready func() error
	// Metrics writes the replica's metrics in the text format of Prometheus.
	Metrics func(io.Writer)
	// Answered is told the status of each answer, except on the operator's routes.
	Answered func(status int)
}

// A Server is closed until [Server.Listen].
type Server struct {
	Options
	routes, operator *http.ServeMux
	server           *http.Server
	listener         net.Listener
	leaving          atomic.Bool
}

// New returns the server of a replica.
func New(options Options) *Server {
	s := &Server{Options: options, routes: http.NewServeMux()}
	s.operator = s.operatorRoutes()
	s.server = &http.Server{
		Handler: s, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	return s
}

// Handle mounts a route, with a pattern as for [http.ServeMux].
func (s *Server) Handle(pattern string, handler http.Handler) { s.routes.Handle(pattern, handler) }

// Listen takes the address, so that a replica that cannot have it fails before it joins the others. Requests wait for [Server.Serve].
func (s *Server) Listen() error {
	listener, err := net.Listen("tcp", s.Settings.ListenAddress())
	if err != nil {
		return fmt.Errorf("%w; choose another address with team.listen or --listen", err)
	}
	if files := s.Settings.TLS; files != nil {
		certificate := &certificateFiles{files: *files}
		if _, err := certificate.current(nil); err != nil {
			listener.Close()
			return fmt.Errorf("cannot use the files under [team.tls]: %w", err)
		}
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate.current})
	}
	s.listener = listener
	return nil
}

// Serve starts to answer requests.
func (s *Server) Serve() {
	slog.Info("the HTTP door is open", "address", s.listener.Addr(), "url", s.Settings.Origin())
	go s.server.Serve(s.listener) //nolint:errcheck // it ends when the listener is closed
}

// BeginDrain ends each connection after its next answer. A proxy then holds none that could be closed under a request.
func (s *Server) BeginDrain() { s.leaving.Store(true) }

// StopListening refuses new connections, which a balancer can safely take to another replica.
func (s *Server) StopListening() { s.listener.Close() }

// Close gives the answers that are being written a moment to leave, and then ends every connection.
func (s *Server) Close() {
	s.StopListening()
	ctx, cancel := context.WithTimeout(context.Background(), partingPatience)
	defer cancel()
	if errors.Is(s.server.Shutdown(ctx), context.DeadlineExceeded) {
		s.server.Close()
	}
}

// ServeHTTP refuses what a web page sent, unless the page is the hub's own. A name that only resolves to the hub is how
// a page makes itself the same origin, so the Host must be that of team.url, or one by which the machine calls itself.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if s.leaving.Load() {
		w.Header().Set("Connection", "close")
	}
	if handler, pattern := s.operator.Handler(r); pattern != "" {
		handler.ServeHTTP(w, r)
		return
	}
	w = &statusWriter{ResponseWriter: w, report: s.Answered}
	origin := s.Settings.Origin()
	switch host := (&url.URL{Host: r.Host}).Hostname(); {
	case !strings.EqualFold(host, s.Settings.Hostname()) && !config.IsLoopback(r.Host):
		http.Error(w, "this hub is at "+origin+"; a proxy in front of it must pass the Host header on", http.StatusForbidden)
	case len(r.Header["Origin"]) > 0 && !s.isOwnOrigin(r):
		http.Error(w, "requests from other origins are refused", http.StatusForbidden)
	default:
		s.routes.ServeHTTP(w, r)
	}
}

// isOwnOrigin also accepts a page that was loaded straight from this replica, on its own machine.
func (s *Server) isOwnOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return strings.EqualFold(origin, s.Settings.Origin()) || config.IsLoopback(r.Host) && strings.EqualFold(origin, "http://"+r.Host)
}

// A statusWriter reports the status of an answer when it is sent.
type statusWriter struct {
	http.ResponseWriter
	report func(status int)
	sent   bool
}

func (w *statusWriter) WriteHeader(status int) {
	if !w.sent {
		w.sent = true
		w.report(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWriter) Write(body []byte) (int, error) {
	if !w.sent {
		w.WriteHeader(http.StatusOK)
	}
	return w.ResponseWriter.Write(body)
}

func (w *statusWriter) Flush() {
	if !w.sent {
		w.WriteHeader(http.StatusOK)
	}
	http.NewResponseController(w.ResponseWriter).Flush() // the next write meets any error
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
