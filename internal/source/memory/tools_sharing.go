package memory

import (
	"cmp"
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
)

const (
	maxAgentIDLength = 100
	usualLockSeconds = 3600
	maxLockSeconds   = 24 * 3600
)

func (s *Source) syncTool() *catalog.Tool {
	type arguments struct {
		Direction string `json:"direction,omitzero" enum:"push,pull,both" jsonschema:"default both; a push merges first"`
	}
	t := tool(s, "vant_sync", catalog.Memory, "Sync memory with its git remote: fetch, merge and push. Nothing is discarded: clashing lines are both kept, marked.",
		func(ctx context.Context, b *brain.Brain, call scopedCall, in arguments) (any, error) {
			push := in.Direction != "pull"
			synced, err := b.Sync(ctx, call.Caller, push, call.Category == catalog.Writes)
			note := fmt.Sprintf("Branches pulled: %d. Pushed: %d.", len(synced.Pulled), len(synced.Pushed))
			if len(synced.Conflicts) > 0 {
				note += " The files in conflicts hold both sides between <<<<<<< and >>>>>>> marks: edit them."
			}
			if len(synced.Skipped) > 0 {
				note += " The files in skipped changed in git, and were not written to disk: they are ignored here, or something is in their way."
			}
			if len(synced.HeldBack) > 0 {
				note += " The files in heldBack stay on this machine, each for its reason."
			}
			return struct {
				Done      bool   `json:"synced"`
				Direction string `json:"direction"`
				Note      string `json:"note"`
				brain.Synced
			}{true, cmp.Or(in.Direction, "both"), note, synced}, err
		})
	// Only the remote that the owner set for memory is known to be meant for these notes.
	t.Prepare = func(ctx context.Context, call *catalog.Call) error {
		in, err := catalog.Arguments[arguments](call)
		if err != nil || in.Direction == "pull" || !s.exists(call.Caller) {
			return err
		}
		return s.use(ctx, call.Caller, func(ctx context.Context, b *brain.Brain) error {
			if origin, _ := b.Origin(ctx); origin != "" {
				call.Category, call.Attachment = catalog.Writes, "Pushes to "+origin
			}
			return nil
		})
	}
	return t
}

type lockArguments struct {
	Action  string `json:"action" enum:"acquire,release,status"`
	AgentID string `json:"agentId,omitzero" jsonschema:"the name that others see; default mcp"`
	TTL     int    `json:"ttl,omitzero" jsonschema:"seconds until the lock lapses; default 3600. Acquire again to renew"`
	Force   bool   `json:"force,omitzero" jsonschema:"release another agent's lock; needs the owner's approval"`
}

func (s *Source) lockTool() *catalog.Tool {
	t := tool(s, "vant_lock", catalog.Memory, "Take, renew, release or look at the lock that keeps other agents from writing to memory. Ordinary writes need no lock.", lock)
	t.Prepare = func(_ context.Context, call *catalog.Call) error {
		in, err := catalog.Arguments[lockArguments](call)
		if in.Action == "status" {
			call.Category = catalog.Reads
		} else if in.Action == "release" && in.Force {
			call.Category = catalog.Destructive
		}
		return err
	}
	return t
}

func lock(ctx context.Context, b *brain.Brain, call scopedCall, in lockArguments) (any, error) {
	if utf8.RuneCountInString(in.AgentID) > maxAgentIDLength {
		return nil, failure.New(failure.InvalidArguments, "agentId too long: max %d", maxAgentIDLength)
	}
	if in.TTL < 0 || in.TTL > maxLockSeconds {
		return nil, failure.New(failure.InvalidArguments, "ttl must be from 1 to %d seconds", maxLockSeconds)
	}
	var (
		answer = map[string]any{}
		lease  *brain.Lease
		err    error
	)
	switch in.Action {
	case "acquire":
		lease, answer["acquired"], err = b.Acquire(ctx, call.Caller, cmp.Or(in.AgentID, "mcp"), time.Duration(cmp.Or(in.TTL, usualLockSeconds))*time.Second)
		answer["token"] = answer["acquired"] // as in Vant
	case "release":
		lease, answer["released"], err = b.Release(ctx, call.Caller, in.AgentID, in.Force)
	default:
		lease, answer["yours"], err = b.LockStatus(ctx, call.Caller)
		answer["locked"] = lease != nil
	}
	if lease != nil {
		answer["agentId"], answer["machine"], answer["expires"] = lease.AgentID, lease.Machine, lease.Expires
	}
	return answer, err
}
