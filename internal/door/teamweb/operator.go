package teamweb

import (
	"fmt"
	"net/http"
	"net/netip"
)

// operatorRoutes take any Host, because probes and Prometheus call a replica by its own address.
func (s *Server) operatorRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if !isFromInside(r) {
			http.Error(w, "metrics are served only to private addresses, and not through a proxy; ask each replica itself", http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		s.Metrics(w)
	})
	return routes
}

// isFromInside reports whether a request came straight from this machine or its private network.
func isFromInside(r *http.Request) bool {
	from, err := netip.ParseAddrPort(r.RemoteAddr)
	proxied := r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != ""
	return err == nil && !proxied && (from.Addr().IsLoopback() || from.Addr().IsPrivate())
}
