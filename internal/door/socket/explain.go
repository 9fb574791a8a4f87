package socket

import "github.com/go-json-experiment/json/jsontext"

// A CallToExplain is the body for MethodExplain.
type CallToExplain struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Token names the token whose call it would be. Empty means the caller's own.
	Token string `json:"token,omitzero"`
}

// An Explanation says what the gate would decide on a call, and why.
type Explanation struct {
	Tool      string `json:"tool"`
	Category  string `json:"category"`
	Principal string `json:"principal,omitzero"`
	Project   string `json:"project,omitzero"`
	Decision  string `json:"decision"`
	Reason
	// Grant is the id of the grant that allows a call which the Reason would have asked about.
	Grant      string `json:"grant,omitzero"`
	GrantReach string `json:"grant_reach,omitzero"`
	// Doubt names an argument for which it cannot be told whether the Reason, a rule that denies, applies.
	Doubt string `json:"doubt,omitzero"`
	// Invalid says why the tool would refuse the arguments before policy saw them.
	Invalid    string   `json:"invalid,omitzero"`
	OtherRules []Reason `json:"other_rules,omitempty"`
	// ConfigError is set if the answer comes from the last good settings, and not from the file as it is.
	ConfigError        string   `json:"config_error,omitzero"`
	RulesWithoutEffect []string `json:"rules_without_effect,omitzero"`
}

// A Reason is a setting, with where it is written if it is.
type Reason struct {
	Setting string `json:"setting"`
	File    string `json:"file,omitzero"`
	Line    int    `json:"line,omitzero"`
}
