// Package config reads, checks and edits config.toml.
package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/system/network"
	"github.com/vantage-mcp/vantage-mcp/internal/system/spool"
)

// FileName is the name of the file in the home.
const FileName = "config.toml"

// A Config is the owner's settings, with defaults filled in. It does not change once it is loaded.
type Config struct {
	Surface   Surface           `toml:"surface"`
	HotSet    bool              `toml:"hot_set"`
	Pinned    []string          `toml:"pinned"`
	Port      int               `toml:"port"`
	Approvals Approvals         `toml:"approvals"`
	Policy    Policy            `toml:"policy"`
	Roles     map[string]Access `toml:"roles"`
	Limits    Limits            `toml:"limits"`
	Network   network.Settings  `toml:"network"`
	Servers   map[string]Server `toml:"servers"`
	Memory    Memory            `toml:"memory"`
	Search    Search            `toml:"search"`
	APIs      map[string]API    `toml:"apis"`
	Scene     Scene             `toml:"scene"`
	Team      *Team             `toml:"team"`

	resolveRoles sync.Once
	access       map[string]*Access // by role
}

// Default returns the settings of a home without a config file.
func Default() *Config {
	return &Config{
		Surface:   Meta,
		Port:      startingPort(),
		Approvals: Approvals{Notify: true, OpenConsole: true},
		Policy:    Policy{Preset: Standard},
		Memory:    Memory{AutoSync: true, Scope: ProjectNotes},
		Search:    defaultSearch(),
		Limits: Limits{
			Wait:        Duration{50 * time.Second},
			ApprovalTTL: Duration{5 * time.Minute},
			CallTimeout: Duration{30 * time.Minute},
			ScriptCPU:   Duration{time.Minute},
			Idle:        Duration{10 * time.Minute},
			ResultBytes: 32 << 10,
			StoredBytes: spool.DefaultCap,
			StoredTTL:   Duration{spool.DefaultLifetime},
		},
	}
}

// Policy is the [policy] table. An empty decision leaves the category to the preset.
type Policy struct {
	Preset      Preset              `toml:"preset"`
	Reads       Decision            `toml:"reads"`
	Navigation  Decision            `toml:"navigation"`
	Memory      Decision            `toml:"memory"`
	Writes      Decision            `toml:"writes"`
	Destructive Decision            `toml:"destructive"`
	Money       Decision            `toml:"money"`
	AIMetered   Decision            `toml:"ai_metered"`
	Blocked     []string            `toml:"blocked"`
	Rules       []Rule              `toml:"rules"`
	Tools       map[string]Decision `toml:"tools"`
}

// Of returns the owner's own decision for a category, if there is one.
func (p *Policy) Of(category catalog.Category) Decision {
	switch category {
	case catalog.Reads:
		return p.Reads
	case catalog.Navigation:
		return p.Navigation
	case catalog.Memory:
		return p.Memory
	case catalog.Destructive:
		return p.Destructive
	case catalog.Money:
		return p.Money
	case catalog.AIMetered:
		return p.AIMetered
	}
	return p.Writes
}

// Limits is the [limits] table.
type Limits struct {
	Wait        Duration `toml:"wait"`
	ApprovalTTL Duration `toml:"approval_ttl"`
	CallTimeout Duration `toml:"call_timeout"`
	ScriptCPU   Duration `toml:"script_cpu"`
	Idle        Duration `toml:"idle"`
	ResultBytes int      `toml:"result_bytes"`
	StoredBytes int64    `toml:"stored_bytes"`
	StoredTTL   Duration `toml:"stored_ttl"`
}

// A Surface decides which tools are listed.
type Surface string

const (
	Meta   Surface = "meta"
	Code   Surface = "code"
	Direct Surface = "direct"
)

// A Preset gives every category a decision.
type Preset string

const (
	ReadOnly Preset = "read-only"
	Standard Preset = "standard"
	Trusted  Preset = "trusted"
)

// A Decision is what policy says of a call.
type Decision string

const (
	Allow   Decision = "allow"
	Confirm Decision = "confirm"
	Deny    Decision = "deny"
)

// Category is a catalog.Category as the owner writes it.
type Category catalog.Category

// Categories has the categories that the owner gives a source's tools, by patterns for their names.
type Categories map[string]Category

// Of returns the category of the closest pattern that matches.
func (c Categories) Of(tool string) (catalog.Category, bool) {
	order := make([]Category, len(catalog.Categories))
	for i, category := range catalog.Categories {
		order[i] = Category(category)
	}
	category, found := Closest(c, tool, order)
	return catalog.Category(category), found
}

func (s *Surface) UnmarshalText(text []byte) error  { return oneOf(s, text, Meta, Code, Direct) }
func (p *Preset) UnmarshalText(text []byte) error   { return oneOf(p, text, ReadOnly, Standard, Trusted) }
func (d *Decision) UnmarshalText(text []byte) error { return oneOf(d, text, Allow, Confirm, Deny) }
func (c *Category) UnmarshalText(text []byte) error {
	return oneOf((*catalog.Category)(c), text, catalog.Categories...)
}

func oneOf[Word ~string](into *Word, text []byte, words ...Word) error {
	word := Word(strings.ToLower(strings.TrimSpace(string(text))))
	if !slices.Contains(words, word) {
		return fmt.Errorf("%q is not one of %q", text, words)
	}
	*into = word
	return nil
}

// A Duration is written as "50s", "5m" or "30d". It is a struct so that a bare number is refused, not read as nanoseconds.
type Duration struct{ time.Duration }

func (d *Duration) UnmarshalText(text []byte) (err error) {
	written := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	d.Duration, err = time.ParseDuration(written)
	if days, daysErr := strconv.ParseUint(strings.TrimSuffix(written, "d"), 10, 16); daysErr == nil && strings.HasSuffix(written, "d") {
		d.Duration, err = time.Duration(days)*24*time.Hour, nil
	}
	if err != nil || d.Duration <= 0 {
		return fmt.Errorf(`%q is not a length of time such as "50s" or "5m"`, text)
	}
	return nil
}

func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
