package config

import (
	"fmt"
	"testing"
)

func TestATeamsURLIsAnOriginThatKeepsTokensSafe(t *testing.T) {
	for url, origin := range map[string]string{
		"https://Hub.Example.com:443/": "https://hub.example.com", "https://hub.example.com:8443": "https://hub.example.com:8443",
		"http://localhost:80": "http://localhost", "http://[::1]:8788": "http://[::1]:8788", "http://127.0.0.1:8080": "http://127.0.0.1:8080",
		"http://hub.example.com": "", "http://10.0.0.5": "", "http://localhost.example.com": "", "hub.example.com": "", "https://": "",
		"https://hub.example.com/mcp": "", "https://hub.example.com?x": "", "https://ann@hub.example.com": "",
	} {
		settings, err := Parse("", fmt.Appendf(nil, "[team]\nurl = %q\n", url))
		if (err != nil) != (origin == "") || err == nil && settings.Team.Origin() != origin {
			t.Errorf("%s should give %q: %v", url, origin, err)
		}
	}
}
