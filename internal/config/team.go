package config

import (
	"fmt"
	"maps"
	"slices"
)

// These roles exist on a team's hub even without a table of their own.
const (
	AdminRole  = "admin"
	MemberRole = "member"
)

// Team is the [team] table. With it, the home is one replica of a team's hub.
type Team struct {
	Database string `toml:"database"`
	// URL is the hub's address as clients reach it.
	URL    string `toml:"url"`
	Listen string `toml:"listen"`
	// Link is where the replica listens for the other replicas.
	Link string `toml:"link"`
	// TLS is nil if a proxy does it.
	TLS    *TLS       `toml:"tls"`
	Drain  Duration   `toml:"drain"`
	Limits TeamLimits `toml:"limits"`
	// KeepLog is how long the log's records are kept. Zero keeps them for ever.
	KeepLog Duration `toml:"keep_log"`
	// OIDC is nil if only named tokens get in.
	OIDC *OIDC `toml:"oidc"`
	// Groups gives a role to each of the provider's groups.
	Groups map[string]string `toml:"groups"`

	groupLines map[string]int
}

func (c *Config) checkTeam() (key []string, err error) {
	team := c.Team
	if team == nil {
		return nil, nil
	}
	if key, err := team.checkReplica(); err != nil {
		return key, err
	}
	if team.OIDC != nil {
		if key, err := team.OIDC.check(); err != nil {
			return []string{"oidc", key}, err
		}
	}
	for _, group := range slices.Sorted(maps.Keys(team.Groups)) {
		if !c.HasRole(team.Groups[group]) {
			return []string{"groups", group}, fmt.Errorf("there is no role %q; use one of %q, or describe it in [roles.%[1]s]", team.Groups[group], c.roleNames())
		}
	}
	return nil, nil
}
