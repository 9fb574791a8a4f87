// Package vant serves the HTTP API of Vant, so that its clients work unchanged. It runs in the
// --server process, and passes each call to the hub, whose gate decides on it like on any other.
package vant

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
)

// Options configures Serve.
type Options struct {
	Settings
	Hub socket.Client
	// Token returns the hub's token as it is now.
	Token func() (string, error)
	// Listening is called once, with the server's URL and the brain's folder.
	Listening func(url, brain string)
}

type server struct {
	Options
	hub     *hubPool
	schemas map[string]schema
	*protection
}

// Serve serves on loopback until ctx ends, and then lets running calls finish.
func Serve(ctx context.Context, options Options) error {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(options.Port)))
	if err != nil {
		return fmt.Errorf("%w; choose another port with --port", err)
	}
	defer listener.Close()
	s := &server{Options: options, hub: &hubPool{client: options.Hub}, schemas: schemas(), protection: newProtection(options.Settings)}
	defer s.hub.close()
	if err := s.hub.connect(ctx); err != nil {
		return err
	}
	web := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	failed := make(chan error, 2)
	go func() { failed <- web.Serve(listener) }()
	// Some clients take localhost to be ::1 and try nothing else.
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	if second, err := net.Listen("tcp", net.JoinHostPort("::1", port)); err == nil {
		go func() { failed <- web.Serve(second) }()
	}
	options.Listening("http://"+listener.Addr().String(), s.hub.brainFolder())
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	shutdown, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if web.Shutdown(shutdown) != nil {
		return errors.Join(err, web.Close())
	}
	return err
}

// ServeHTTP is the one entrance. It refuses a request whose Host is not loopback (a rebound
// name), whose Origin is not (a page on the web), or that lacks the key.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !config.IsLoopback(r.Host) {
		refuse(w, http.StatusForbidden, "Forbidden - the Host must be localhost or 127.0.0.1")
		return
	}
	if origin := r.Header.Get("Origin"); origin != "" {
		if page, err := url.Parse(origin); err != nil || !config.IsLoopback(page.Host) {
			refuse(w, http.StatusForbidden, "Forbidden - the Origin must be localhost or 127.0.0.1")
			return
		}
		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Allow-Methods", "GET, POST, OPTIONS")
		w.Header().Set("Access-Control-Allow-Headers", "Content-Type, X-API-Key, X-Agent-Id")
		w.Header().Set("Vary", "Origin")
	}
	switch route := r.Method + " " + r.URL.RequestURI(); {
	case r.Method == http.MethodOptions:
		w.WriteHeader(http.StatusNoContent)
	case route == "GET /health":
		reply(w, http.StatusOK, encode(memory.LayoutOf(s.hub.brainFolder())))
	case !s.hasKey(r):
		refuse(w, http.StatusUnauthorized, "Unauthorized - provide X-API-Key header")
	case route == "GET /tools":
		if tools, err := s.hub.ask(r.Context(), socket.VantCall{List: true}); err != nil {
			refuse(w, http.StatusServiceUnavailable, err.Error())
		} else {
			reply(w, http.StatusOK, tools)
		}
	case route == "POST /call":
		s.serveCall(w, r)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (s *server) hasKey(r *http.Request) bool {
	if s.Open {
		return true
	}
	key := s.Key
	if key == "" {
		key, _ = s.Token()
	}
	given := sha256.Sum256([]byte(r.Header.Get("X-API-Key")))
	matches := func(key string) bool {
		wanted := sha256.Sum256([]byte(key))
		return key != "" && subtle.ConstantTimeCompare(wanted[:], given[:]) == 1
	}
	// Vant takes quotes and a comment as part of the key, and people mean them not to be.
	return matches(key) || matches(bare(key))
}

func encode(value any) []byte {
	encoded, _ := rawjson.Marshal(value) // only types that encode are passed
	return encoded
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, encode(map[string]string{"error": message}))
}

func reply(w http.ResponseWriter, status int, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(length))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	for _, part := range parts {
		_, _ = w.Write(part) // the client may have left
	}
}
