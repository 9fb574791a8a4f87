package memory

import (
	"context"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
)

type branchArguments struct {
	Name string `json:"name" jsonschema:"up to 50 ASCII letters, digits, _ and -"`
}

func (s *Source) listBranchesTool() *catalog.Tool {
	return tool(s, "vant_list_branches", catalog.Reads, "List the branches of memory. Yours starts with *.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, _ struct{}) (any, error) {
			branches, err := b.Branches(ctx, call.Caller)
			return map[string]any{"branches": branches}, err
		})
}

func (s *Source) createBranchTool() *catalog.Tool {
	return tool(s, "vant_create_branch", catalog.Memory, "Create a branch of memory from your own; this does not switch to it. To try changes to notes there, call vant_switch_branch.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in branchArguments) (any, error) {
			branch, current, created, err := b.CreateBranch(ctx, call.Caller, in.Name)
			answer := map[string]any{"branch": in.Name, "created": created, "current": current}
			if branch != current {
				answer["next"] = "Your writes still go to " + current + ". To work on " + in.Name + ", call vant_switch_branch."
			}
			return answer, err
		})
}

func (s *Source) switchBranchTool() *catalog.Tool {
	t := tool(s, "vant_switch_branch", catalog.Navigation, "Switch to a branch of memory; a new name starts from main. Other agents stay on theirs.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in branchArguments) (any, error) {
			created, err := b.Switch(ctx, call.Caller, in.Name, call.Category == catalog.Memory)
			return struct {
				Branch   string `json:"branch"`
				Switched bool   `json:"switched"`
				Created  bool   `json:"created,omitzero"`
			}{in.Name, true, created}, err
		})
	t.Prepare = func(ctx context.Context, call *catalog.Call) error {
		in, err := catalog.Arguments[branchArguments](call)
		exists := in.Name == "main"
		if err == nil && s.exists(call.Caller) {
			err = s.use(ctx, call.Caller, func(ctx context.Context, b *brain.Brain) (err error) {
				exists, err = b.HasBranch(ctx, in.Name)
				return err
			})
		}
		if !exists {
			call.Category = catalog.Memory
		}
		return err
	}
	return t
}

func (s *Source) mergeTool() *catalog.Tool {
	type arguments struct {
		Branch   string `json:"branch" jsonschema:"the branch whose changes to take"`
		Into     string `json:"into,omitzero" jsonschema:"default: your own branch, or main if you are on the one to merge"`
		KeepBoth bool   `json:"keep_both,omitzero" jsonschema:"where both changed the same lines, keep both between marks instead of refusing"`
	}
	return tool(s, "vant_merge", catalog.Memory, "Merge one branch of memory into another. Uncommitted notes on both are committed first.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			merged, err := b.Merge(ctx, call.Caller, in.Branch, in.Into, in.KeepBoth)
			var next string
			if len(merged.Conflicts) > 0 {
				next = "The notes in conflicts hold both sides between <<<<<<< and >>>>>>> marks. Read each on " + merged.Into + ", and rewrite it without them."
			} else if merged.Changed == 0 {
				next = "There was nothing to merge: " + merged.Branch + " has no change that " + merged.Into + " lacks. Writes go to a branch only after vant_switch_branch, or with branch."
			}
			return struct {
				Done bool `json:"merged"`
				brain.Merged
				Next string `json:"next,omitzero"`
			}{true, merged, next}, err
		})
}
