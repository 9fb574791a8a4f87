package brain

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// remoteHistoryRefs holds a remoteHistory for each remote.
const remoteHistoryRefs = "refs/vantage/remotes/"

// A remoteHistory is what a remote is known to have had. It tells history that someone has rewritten
// there, perhaps to remove a key, from commits that were made here and have yet to be pushed.
type remoteHistory struct {
	prefix  string
	merged  map[string]string // each branch's last commit there that was merged or pushed
	dropped []string          // commits whose history was rewritten, until no branch here needs carrying over
}

func (p remoteHistory) mergedRef(branch string) string {
	return p.prefix + "merged/" + url.PathEscape(branch)
}
func (p remoteHistory) droppedRef(commit string) string { return p.prefix + "dropped/" + commit }

// loadRemoteHistory reads what the remote is known to have had. before holds its branches as they were mirrored before the fetch.
func (r *syncRound) loadRemoteHistory(before map[string]string) error {
	address := r.remote.address
	if !r.remote.own {
		address, _ = r.Origin(r.ctx)
	}
	own := Digest(gitrepo.Redact(address)) + "/"
	r.seen = remoteHistory{prefix: remoteHistoryRefs + own, merged: map[string]string{}}
	refs, err := r.repo.Refs(r.ctx, remoteHistoryRefs)
	for name, commit := range refs {
		if escaped, ok := strings.CutPrefix(name, own+"merged/"); ok {
			branch, _ := url.PathUnescape(escaped)
			r.seen.merged[branch] = commit
		} else if strings.HasPrefix(name, own+"dropped/") {
			r.seen.dropped = append(r.seen.dropped, commit)
		}
	}
	if err != nil || len(refs) > 0 {
		return err
	}
	// Before the first sync there is only the mirror. It may be of another remote, so it counts only where the two are related.
	first := map[string]string{}
	for branch, commit := range before {
		if bases, err := r.repo.MergeBases(r.ctx, commit, r.fetched[branch]); err != nil {
			return err
		} else if len(bases) > 0 {
			r.seen.merged[branch], first[r.seen.mergedRef(branch)] = commit, commit
		}
	}
	return r.repo.SetRefs(r.ctx, first)
}

// followRewrites takes out of a branch the commits that the remote once had and has dropped.
func (r *syncRound) followRewrites(m *merge) error {
	theirs := r.fetched[m.branch]
	if merged := r.seen.merged[m.branch]; theirs != "" && theirs != merged {
		base, err := r.lastDropped(m.tip, merged, theirs)
		if base != "" {
			r.seen.dropped = append(r.seen.dropped, base)
			if err = r.repo.SetRefs(r.ctx, map[string]string{r.seen.droppedRef(base): base}); err == nil {
				err = m.rebaseOnto(base, theirs)
			}
		}
		if err != nil {
			return err
		}
	}
	// A branch that was made from dropped commits would bring them back too.
	onto := cmp.Or(theirs, r.fetched[r.trunk(r.ctx)])
	for _, dropped := range r.seen.dropped {
		base, err := r.lastDropped(m.tip, dropped, slices.Collect(maps.Values(r.fetched))...)
		if base != "" && onto != "" {
			err = m.rebaseOnto(base, onto)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lastDropped returns the last commit that ours shares with former, unless it is still in one of current.
func (r *syncRound) lastDropped(ours, former string, current ...string) (string, error) {
	shared, err := r.repo.MergeBases(r.ctx, ours, former)
	if err != nil || len(shared) == 0 {
		return "", err
	}
	if kept, err := r.repo.MergeBases(r.ctx, shared[0], current...); err != nil || slices.Contains(kept, shared[0]) {
		return "", err
	}
	return shared[0], nil
}

func (r *syncRound) forgetDropped() error {
	refs := map[string]string{}
	for _, commit := range r.seen.dropped {
		refs[r.seen.droppedRef(commit)] = ""
	}
	return r.repo.SetRefs(r.ctx, refs)
}

// rebaseOnto makes the branch the commit onto, plus one commit with what has changed here since base.
func (m *merge) rebaseOnto(base, onto string) error {
	if err := m.checkCanMove(); err != nil {
		return err
	}
	m.rewritten = true
	tree, err := m.mergeTrees(base, m.tip, onto)
	if err != nil {
		return err
	}
	changes, err := m.repo.Diff(m.ctx, onto, tree)
	if len(changes) > 0 {
		var names []string
		for _, change := range changes {
			if file, ok := noteAt(change.Path); ok {
				names = append(names, notes.Name(file))
			}
		}
		onto, err = m.repo.CommitTree(m.ctx, tree, commitMessage("Carry changes over to the rewritten "+m.label, names, nil), onto)
	}
	if err != nil {
		return err
	}
	return m.moveTo(onto)
}

// backUpDropped puts the notes that a rewrite changes into the private history, since no commit will hold them.
func (m *merge) backUpDropped(changes []gitrepo.Change) error {
	var files []string
	for _, change := range changes {
		if file, ok := noteAt(change.Path); ok && change.Old.IsFile() {
			files = append(files, file)
		}
	}
	if err := m.loadCommitted(m.tip, files); err != nil && !isNoteError(err) {
		return err
	}
	return m.updateHistory(m.ctx, func(tx *history.Tx) error {
		for _, file := range files {
			n, err := m.noteIn(m.tip, file)
			if err == nil {
				subject := "Keep " + notes.Name(file) + " as it was before the remote was rewritten"
				tx.Add(history.Record{Branch: m.branch, Base: m.tip, File: file, Text: n.id, Subject: subject}, n.content)
			} else if !isNoteError(err) {
				return err
			}
		}
		return nil
	})
}

// withoutDroppedLines takes the lines that a rewrite removed out of the base and our side, so that a
// clash, which keeps both sides, cannot bring them back.
func withoutDroppedLines(base, ours, theirs string) (string, string) {
	dropped := map[string]bool{}
	for line := range strings.Lines(base) {
		dropped[strings.TrimSpace(line)] = true
	}
	for line := range strings.Lines(theirs) {
		delete(dropped, strings.TrimSpace(line))
	}
	without := func(text string) string {
		return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return dropped[strings.TrimSpace(line)] }), "")
	}
	return without(base), without(ours)
}
