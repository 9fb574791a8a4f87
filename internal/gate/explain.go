package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
)

// An Explanation is what the gate would do with a call.
type Explanation struct {
	Tool     string
	Category catalog.Category
	policy.Verdict
	// Grant is set if policy would ask, and a grant spares the call that.
	Grant *approval.Grant
	// Rules are all those on arguments that name the tool.
	Rules []*config.Rule
	// Refusal is why the call would not get as far as policy.
	Refusal *failure.Error
}

// Explain takes a request through the gate's checks and decisions. It runs nothing, asks nobody and logs nothing.
// It also explains a tool that is hidden from the caller. Without arguments, it explains a call that matches no rule.
func (g *Gate) Explain(ctx context.Context, request Request) (Explanation, error) {
	view, entry, err := g.resolve(ctx, request.Caller, request.Name)
	if found := view.snapshot.Find(request.Name); len(found) == 1 {
		entry = found[0]
	} else if err != nil {
		return Explanation{}, err
	}
	explained := Explanation{Tool: entry.Qualified, Rules: view.Rules(entry)}
	call := &catalog.Call{Caller: request.Caller, Arguments: request.Arguments, Category: entry.Category}
	if explained.Verdict = view.plan(entry, entry.Category).Usual(); request.Arguments != nil {
		// Arguments that the tool would refuse are still decided on, so that the owner need not type those that do not matter.
		if prepared, err := (&pipeline{Gate: g, Request: request}).prepare(ctx, entry); err != nil {
			explained.Refusal = failure.From(err)
		} else {
			call = prepared
		}
		explained.Verdict = view.decide(entry, call)
	}
	explained.Category = call.Category
	if grant, found := g.Approvals.Covering(entry, call); found && explained.Decision == config.Confirm && explained.Doubt == "" {
		explained.Grant = &grant
	}
	return explained, nil
}

// RulesWithoutEffect describes each rule on arguments, of the caller's or of a role, that can match no call where the caller works.
// It names hidden tools, so it is not for agents.
func (g *Gate) RulesWithoutEffect(caller *catalog.Caller) (described []string) {
	snapshot, roles := g.catalog.SnapshotIn(caller.Project), g.settings().Roles
	check := func(prefix string, table config.Policy) {
		for _, rule := range table.Rules {
			if _, problem := policy.Effect(&table, &rule, snapshot); problem != "" {
				described = append(described, fmt.Sprintf("%s%s (%s)", prefix, rule, problem))
			}
		}
	}
	check("", g.AccessOf(caller).Policy)
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		if caller.Principal.IsOwner() { // a token's own role was checked above
			check("for the role "+name+", ", roles[name].Policy)
		}
	}
	return described
}
