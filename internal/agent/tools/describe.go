package tools

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

const maxDescribed = 20

type describeArguments struct {
	Names []string `json:"names"`
}

// Described is the answer of describe_tools.
type Described struct {
	Tools   []Description `json:"tools"`
	Unknown []string      `json:"unknown"`
	// Near holds what an unknown name may have meant.
	Near map[string][]string `json:"near,omitempty"`
}

// A Description is a tool in full.
type Description struct {
	Name        string           `json:"name"`
	Description string           `json:"description"`
	Category    catalog.Category `json:"category,omitzero"`
	Decision    config.Decision  `json:"decision"`
	InputSchema jsontext.Value   `json:"inputSchema"`
	// Returns sketches the value that a script gets.
	Returns string `json:"returns,omitzero"`
	Warning string `json:"warning,omitzero"`
	// Rules are those that can decide otherwise, by the arguments.
	Rules []string `json:"rules,omitempty"`
}

func (s *Service) describeTool() *catalog.Tool {
	return catalog.NewTool("describe_tools", catalog.Reads, "Full descriptions and JSON Schemas of up to 20 tools, and whether each needs approval.", s.describe)
}

func (s *Service) describe(ctx context.Context, call *catalog.Call, in describeArguments) (any, error) {
	if len(in.Names) > maxDescribed {
		return nil, failure.New(failure.InvalidArguments, "names: at most %d at a time, not %d", maxDescribed, len(in.Names))
	}
	s.Gate.AwaitLoading(ctx, call.Caller, LoadingPatience)
	view := s.Gate.View(call.Caller)
	described := Described{Near: map[string][]string{}}
	for _, name := range in.Names {
		entry, decision := s.own[name], config.Allow
		var rules []string
		if entry == nil {
			var err error
			if entry, err = view.Resolve(name); err != nil { // a hidden tool is as unknown as any other
				name = display.Shorten(name, 200)
				described.Unknown = append(described.Unknown, name)
				if near := catalog.Near(name, view.Tools(), 3); len(near) > 0 {
					described.Near[name] = near
				}
				continue
			}
			if decision = view.Decision(entry); decision == config.Allow && entry.TeamDecision != "" {
				decision = policy.Stricter(decision, config.Decision(entry.TeamDecision))
			}
			for _, rule := range view.Rules(entry) {
				rules = append(rules, rule.String())
			}
		}
		described.Tools = append(described.Tools, Description{
			entry.Public, entry.Description, entry.Category, decision, entry.InputSchema, s.returns(call.Caller, entry).Full, entry.SchemaProblem(), rules,
		})
	}
	return described, nil
}
