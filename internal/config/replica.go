package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

// TLS is the [team.tls] table: the PEM files with which a replica speaks HTTPS itself.
type TLS struct {
	Certificate string `toml:"certificate"`
	Key         string `toml:"key"`
}

// TeamLimits is the [team.limits] table. Each limit is for one principal, and zero stands for the default.
type TeamLimits struct {
	RequestsPerMinute int `toml:"requests_per_minute"`
	// OpenRequests counts those that wait for an answer, and Sessions also bounds the open streams.
	OpenRequests int `toml:"open_requests"`
	Sessions     int `toml:"sessions"`
	// Processes counts those of one server that is not shared.
	Processes int      `toml:"processes"`
	Idle      Duration `toml:"idle"`
}

// WithDefaults returns the limits that are in force.
func (l TeamLimits) WithDefaults() TeamLimits {
	return TeamLimits{
		RequestsPerMinute: cmp.Or(l.RequestsPerMinute, 30_000), OpenRequests: cmp.Or(l.OpenRequests, 200), Sessions: cmp.Or(l.Sessions, 100),
		Processes: cmp.Or(l.Processes, 8), Idle: Duration{cmp.Or(l.Idle.Duration, 24*time.Hour)},
	}
}

// ListenAddress returns where the replica's web server listens.
func (t *Team) ListenAddress() string { return cmp.Or(t.Listen, "127.0.0.1:8788") }

// DrainTime returns how long a replica that is told to stop waits for its calls. The default is above that of limits.wait.
func (t *Team) DrainTime() time.Duration { return cmp.Or(t.Drain.Duration, time.Minute) }

// Origin returns team.url as a browser sends it: in lower case, and without a final slash or the scheme's own port.
func (t *Team) Origin() string {
	origin := strings.TrimSuffix(strings.ToLower(t.URL), "/")
	if strings.HasPrefix(origin, "https:") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}

// Hostname returns the host in team.url, without its port.
func (t *Team) Hostname() string {
	_, host, _ := strings.Cut(t.Origin(), "://")
	return (&url.URL{Host: host}).Hostname()
}

// IsLoopback reports whether a host, with or without a port, is one of this machine's names for itself.
func IsLoopback(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	return name == "127.0.0.1" || name == "localhost" || name == "::1"
}

// checkReplica checks the keys of [team] that say where a replica is and what it takes on.
func (t *Team) checkReplica() (key []string, err error) {
	address, err := url.Parse(t.URL)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http":
		return []string{"url"}, errors.New(`must be the address at which clients reach the hub, such as "https://hub.example.com"`)
	case !strings.EqualFold(strings.TrimSuffix(t.URL, "/"), address.Scheme+"://"+address.Host):
		return []string{"url"}, errors.New(`must end after the host or the port, as "https://hub.example.com" does; the hub cannot be served under a path`)
	case address.Scheme == "http" && !IsLoopback(address.Host):
		return []string{"url"}, errors.New(`must start with https://, or tokens would cross the network in the clear; let a proxy do the TLS, or set [team.tls]`)
	case t.TLS != nil && address.Scheme == "http":
		return []string{"url"}, errors.New(`must start with https://, since [team.tls] is set`)
	case t.TLS != nil && (!filepath.IsAbs(t.TLS.Certificate) || !filepath.IsAbs(t.TLS.Key)):
		return []string{"tls"}, errors.New("needs certificate and key, each the full path of a PEM file")
	}
	if _, _, err := net.SplitHostPort(t.ListenAddress()); err != nil {
		return []string{"listen"}, errors.New(`must be a host and a port, such as "127.0.0.1:8788"`)
	}
	if _, _, err := net.SplitHostPort(t.Link); t.Link != "" && err != nil {
		return []string{"link"}, errors.New(`must be a port, or a host and a port, such as ":8789" or "10.0.0.5:8789"`)
	}
	if l := t.Limits; min(l.RequestsPerMinute, l.OpenRequests, l.Sessions, l.Processes) < 0 {
		return []string{"limits"}, errors.New("cannot hold a number below zero")
	}
	return nil, nil
}
