package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/config/project"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/tomledit"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// explain answers `vantage-mcp explain`.
func (h *hub) explain(ctx context.Context, caller *catalog.Caller, question socket.CallToExplain) (any, error) {
	if question.Token != "" {
		tokens, err := h.owner.Tokens.List()
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(tokens, func(token owner.Token) bool { return strings.EqualFold(token.Name, question.Token) })
		if at < 0 {
			return nil, fmt.Errorf("there is no token named %q; `vantage-mcp token list` lists them", question.Token)
		}
		caller = &catalog.Caller{Only: caller.Only, Principal: tokens[at].Principal}
	}
	found, err := h.gate.Explain(ctx, gate.Request{Caller: caller, Name: question.Name, Arguments: question.Arguments})
	if err != nil {
		return nil, err
	}
	layers := h.layersOf(caller)
	answer := socket.Explanation{
		Tool: found.Tool, Category: string(found.Category), Principal: caller.Principal.Name,
		Decision: string(found.Decision), Reason: reasonFor(found.Verdict, layers), Doubt: found.Doubt,
		ConfigError: h.configProblem(), RulesWithoutEffect: h.gate.RulesWithoutEffect(caller),
	}
	if caller.Project != nil {
		answer.Project = caller.Project.Name
	}
	if !caller.Reaches(strings.Split(found.Tool, catalog.Separator)[0]) {
		answer.Reason = socket.Reason{Setting: "--only leaves its source out"}
	}
	for _, rule := range found.Rules {
		if found.Rule == nil || !rule.Equal(*found.Rule) {
			answer.OtherRules = append(answer.OtherRules, reasonFor(policy.Verdict{Rule: rule}, layers))
		}
	}
	if grant := found.Grant; grant != nil {
		answer.Decision, answer.Grant, answer.GrantReach = string(config.Allow), grant.ID, fmt.Sprintf("%s, for %s: %s", grant.Tools(), grant.Span, grant.Reach())
	}
	switch refusal := found.Refusal; {
	case refusal == nil:
	case refusal.Token == failure.DeniedByPolicy:
		answer.Decision, answer.Reason, answer.Grant, answer.Doubt = string(config.Deny), socket.Reason{Setting: refusal.Message}, "", ""
	default:
		answer.Invalid = refusal.Message
	}
	return answer, nil
}

// layersOf returns the tables that go into the caller's access, the one that outranks first.
func (h *hub) layersOf(caller *catalog.Caller) []config.Layer {
	var text []byte
	if h.configProblem() == "" { // otherwise the file's lines are not those of the settings in force
		text, _ = config.Read(h.Home) // without it, the answer only lacks its line
	}
	layers := h.settings.Load().Layers(h.Home.Path(config.FileName), text, caller.Principal.Role)
	if trust := h.gate.Projects.TrustOf(caller.Project); trust != nil && caller.Principal.IsOwner() {
		file := project.Path(caller.Project.Root)
		if now, _ := project.Read(caller.Project.Root); string(now) != trust.Text {
			file += " as you last trusted it"
		}
		own := config.Layer{File: file, Text: []byte(trust.Text), Table: []string{"policy"}, Policy: &trust.File.Policy, SourcesKey: []string{"sources"}}
		return append([]config.Layer{own}, layers...)
	}
	return layers
}

func reasonFor(verdict policy.Verdict, layers []config.Layer) socket.Reason {
	for _, layer := range layers {
		line, path := layer.Find(verdict.Key, verdict.Rule)
		if line == 0 {
			continue
		}
		reason := socket.Reason{File: layer.File, Line: line, Setting: tomledit.Dotted(path)}
		switch {
		case verdict.Rule != nil:
			reason.Setting = verdict.Rule.String()
		case verdict.Key[0] == "blocked":
			reason.Setting += fmt.Sprintf(" has %q", verdict.Key[1])
		case verdict.Key[0] == "sources":
			reason.Setting += " leaves its source out"
		case verdict.Key[0] == "preset":
			reason.Setting += fmt.Sprintf(" = %q", layer.Preset)
		default:
			reason.Setting += fmt.Sprintf(" = %q", verdict.Decision)
		}
		return reason
	}
	switch {
	case verdict.Rule != nil:
		return socket.Reason{Setting: verdict.Rule.String()}
	case len(verdict.Key) == 0:
		return socket.Reason{Setting: "the tool is always blocked"}
	case verdict.Key[0] == "gate":
		return socket.Reason{Setting: `its source has gate = "remote", so asking is left to the hub there`}
	case verdict.Key[0] == "sources":
		return socket.Reason{Setting: "the token's role is not in " + config.FileName}
	case verdict.Key[0] == "preset" && layers[len(layers)-1].Preset == config.Standard:
		return socket.Reason{Setting: "the default preset, standard"}
	}
	return socket.Reason{Setting: tomledit.Dotted(verdict.Key) + ", of the last settings that were valid"}
}
