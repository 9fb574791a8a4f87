package brain

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
)

const (
	idleAfter         = time.Minute      // an agent that has not written for this long gets its writes committed
	lastCommitTimeout = 10 * time.Second // how long closing the brain waits for that commit
)

// An agentWrite is the latest write to a note, while it awaits a commit.
type agentWrite struct {
	agent, author string
	text          history.ID
	time          time.Time
}

func (b *Brain) markUncommitted(key readKey, write agentWrite) {
	if len(b.uncommitted) == 0 {
		_ = os.WriteFile(b.repo.StatePath(uncommittedMarker), nil, 0o666) // If this fails, the write is still committed unless this process is killed.
	}
	b.uncommitted[key] = write
}

// markCommitted records that a commit has dealt with some notes of a branch.
func (b *Brain) markCommitted(branch string, done selection) {
	if len(b.uncommitted) == 0 {
		return
	}
	maps.DeleteFunc(b.uncommitted, func(key readKey, _ agentWrite) bool { return key.branch == branch && done(key.file) })
	if len(b.uncommitted) == 0 {
		b.commitError = ""
		os.Remove(b.repo.StatePath(uncommittedMarker))
	}
}

// loadUncommittedWrites takes over the writes that an earlier process may have left uncommitted.
func (b *Brain) loadUncommittedWrites(ctx context.Context) error {
	mark, err := os.Stat(b.repo.StatePath(uncommittedMarker))
	if err != nil {
		return nil
	}
	return b.readHistory(ctx, func(tx *history.Tx) error {
		for r := range tx.Records() {
			if r.Time.Before(mark.ModTime().Add(-time.Minute)) { // The marker was made just after the first uncommitted write.
				break
			}
			key := readKey{r.Branch, r.File}
			if _, later := b.uncommitted[key]; !later && r.Agent != "" {
				b.uncommitted[key] = agentWrite{r.Agent, r.Author, r.Text, r.Time}
			}
		}
		return nil
	})
}

// CommitWritesOf commits what an agent wrote, because it is leaving.
func (b *Brain) CommitWritesOf(ctx context.Context, caller Caller) {
	agent := Digest(caller.Agent)
	b.commitWrites(ctx, func(write agentWrite) bool { return write.agent == agent })
}

func (b *Brain) commitIdleWrites(ctx context.Context) {
	var active map[string]bool
	b.commitWrites(ctx, func(write agentWrite) bool {
		if active == nil {
			active = map[string]bool{}
			for _, other := range b.uncommitted {
				active[other.agent] = active[other.agent] || within(other.time, idleAfter)
			}
		}
		return !active[write.agent]
	})
}

// commitWrites commits the agents' writes that are due. With a remote it does nothing: a sync
// commits them, once it knows the ignore rules of the other machines.
func (b *Brain) commitWrites(ctx context.Context, due func(agentWrite) bool) {
	if b.options.Remote != "" {
		return
	}
	_ = b.mutex.do(ctx, func() error { // it fails only if the brain is closing, which commits them too
		byBranch := map[string][]string{}
		for key, write := range b.uncommitted {
			if due(write) {
				byBranch[key.branch] = append(byBranch[key.branch], key.file)
			}
		}
		for branch, files := range byBranch {
			err := b.commitWritten(ctx, branch, files)
			if err == nil {
				b.markCommitted(branch, only(files...))
			} else if b.commitError != err.Error() && ctx.Err() == nil {
				b.commitError = err.Error()
				b.options.Log.Warn("cannot commit what agents wrote", "error", err)
			}
		}
		return nil
	})
}

// commitWritten commits notes that agents wrote. It leaves out those that a person has edited since, and may not have finished.
func (b *Brain) commitWritten(ctx context.Context, branch string, files []string) error {
	if exists, err := b.hasBranch(ctx, branch); !exists || !gitrepo.Exists(b.options.Folder) {
		return err
	}
	return b.changeBranch(ctx, branch, func(v *view) error {
		untouched := slices.DeleteFunc(slices.Clone(files), func(file string) bool {
			if !v.checkedOut {
				return false
			}
			n, err := v.note(file)
			return err != nil || n.id != b.uncommitted[readKey{branch, file}].text
		})
		if len(untouched) == 0 {
			return nil
		}
		_, err := v.commit(only(untouched...), "", "")
		return err
	})
}
