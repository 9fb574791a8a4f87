package memory

import (
	"cmp"
	"context"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
)

const maxMessageBytes = 100_000

func (s *Source) commitTool() *catalog.Tool {
	type arguments struct {
		Message string `json:"message" jsonschema:"what changed, and why"`
		Branch  string `json:"branch,omitzero" jsonschema:"switch to this branch first"`
	}
	return tool(s, "vant_commit", catalog.Memory, "Commit all changed notes on your memory branch.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			if len(in.Message) > maxMessageBytes {
				return nil, failure.New(failure.TooLarge, "the message has %d bytes, and may have %d", len(in.Message), maxMessageBytes)
			}
			committed, err := b.Commit(ctx, call.Caller, in.Branch, cmp.Or(strings.TrimSpace(in.Message), "Agent update"))
			return struct {
				Done    bool   `json:"committed"`
				Message string `json:"message"`
				brain.Committed
			}{true, in.Message, committed}, err
		})
}

func (s *Source) historyTool() *catalog.Tool {
	type arguments struct {
		File  string `json:"file,omitzero" jsonschema:"the note's name; default: all notes"`
		Limit int    `json:"limit,omitzero" jsonschema:"how many revisions; default 20, at most 1000"`
		readScope
	}
	return tool(s, "vant_history", catalog.Reads, "List the earlier versions of a note in memory, or the latest changes to all notes, committed or not. Newest first.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			branch, revisions, err := b.History(ctx, call.Caller, in.File, limitOr(in.Limit, 20, 1000))
			var next string
			if err == nil && len(revisions) == 0 && in.File != "" {
				next, err = ifMissing(ctx, b, call.Caller, in.File)
			}
			return struct {
				Branch    string           `json:"branch"`
				Revisions []brain.Revision `json:"revisions"`
				Next      string           `json:"next,omitzero"`
			}{branch, revisions, next}, err
		})
}

func (s *Source) diffTool() *catalog.Tool {
	type arguments struct {
		File string `json:"file,omitzero" jsonschema:"the note's name; default: all notes"`
		From string `json:"from,omitzero" jsonschema:"a revision or branch; default: with file alone its previous version, else your branch's last commit"`
		To   string `json:"to,omitzero" jsonschema:"a revision or branch; default: your notes as they are now"`
		readScope
	}
	return tool(s, "vant_diff", catalog.Reads, "Compare versions or branches of the notes in memory. By default it shows a file's latest change, or without one all that is uncommitted.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			var answer struct {
				brain.Difference
				Next string `json:"next,omitzero"`
			}
			var err error
			if in.File != "" && in.From == "" && in.To == "" {
				answer.Difference, err = b.LatestChange(ctx, call.Caller, in.File)
			} else {
				answer.Difference, err = b.Diff(ctx, call.Caller, in.File, in.From, in.To)
			}
			if err == nil && len(answer.Files) == 0 && in.File != "" {
				answer.Next, err = ifMissing(ctx, b, call.Caller, in.File)
			}
			return answer, err
		})
}

func (s *Source) restoreTool() *catalog.Tool {
	type arguments struct {
		File     string `json:"file" jsonschema:"the note's name"`
		Revision string `json:"revision,omitzero" jsonschema:"from vant_history or a write's replaced, or a branch; default: the version before this one"`
		Commit   bool   `json:"commit,omitzero" jsonschema:"also commit this note"`
		writeScope
	}
	return tool(s, "vant_restore", catalog.Memory, "Undo a change to a note in memory, or bring back a deleted one. What this replaces stays in history too.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			written, err := b.Restore(ctx, call.Caller, brain.Target{Name: in.File, Commit: in.Commit}, in.Revision)
			return struct {
				Done bool `json:"restored"`
				brain.Written
			}{true, written}, err
		})
}
