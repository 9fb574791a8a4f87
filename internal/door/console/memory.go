package console

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

const maxMatches = 50

// withBrain serves a route from the default brain, on the request's branch or else the checked-out one.
// Without a brain the answer is null.
func (c *Console) withBrain(serve func(context.Context, *brain.Brain, request) (any, error)) route {
	return func(r request) (answer any, err error) {
		src := c.Tools.Catalog.Snapshot().Source(memory.Name)
		if src == nil {
			return nil, errors.New("this hub has no memory")
		}
		err = src.Source.(*memory.Source).Browse(r.Context(), caller(), func(ctx context.Context, b *brain.Brain) (err error) {
			if r.branch() != "" {
				_, err = b.Switch(ctx, r.reader(), r.branch(), false)
			}
			if err == nil {
				answer, err = serve(ctx, b, r)
			}
			return err
		})
		return answer, err
	}
}

func (r request) branch() string { return r.URL.Query().Get("branch") }

// reader is the owner as memory's caller. Each branch has one of its own, so that two tabs can show different ones.
// The request's scope is "shared" or a project's folder. Without one, it reaches every note.
func (r request) reader() brain.Caller {
	reader := brain.Caller{Caller: caller(), Scope: notes.Everything}
	if r.branch() != "" {
		reader.Agent += ":" + r.branch()
	}
	if scope := r.URL.Query().Get("scope"); scope == notes.SharedScope {
		reader.Scope.NoProject = true
	} else if scope != "" {
		reader.Scope = notes.Scope{Project: scope, NoShared: true, Chosen: true}
	}
	return reader
}

// rows is how many notes or versions the page shows. It has no upper bound, so that each can be reached.
func (r request) rows() int {
	rows, _ := strconv.ParseInt(r.FormValue("limit"), 10, 32)
	return max(int(rows), 1)
}

// listBranches gives this machine's branches. The checked-out one starts with "* ".
func listBranches(ctx context.Context, b *brain.Brain, _ request) (any, error) {
	branches, err := b.Branches(ctx, brain.Caller{Caller: caller()})
	return slices.DeleteFunc(branches, func(name string) bool { return strings.HasPrefix(name, "remotes/") }), err
}

func listNotes(ctx context.Context, b *brain.Brain, r request) (any, error) {
	var list struct {
		brain.Overview
		Matches  []brain.Match `json:"matches"`
		Deleted  []string      `json:"deleted"`
		Projects []string      `json:"projects"` // their folders
		Scripts  []string      `json:"scripts"`  // the notes that are saved scripts, however long ago they were written
	}
	var err error
	if list.Overview, err = b.Overview(ctx, r.reader(), r.rows()); err != nil {
		return nil, err
	}
	if query := r.FormValue("query"); query != "" {
		if list.Matches, err = b.Search(ctx, r.reader(), display.Shorten(query, 1000), maxMatches); err != nil {
			return nil, err
		}
	}
	if list.Projects, err = b.Projects(ctx, brain.Caller{Caller: r.reader().Caller, Scope: notes.Everything}); err != nil {
		return nil, err
	}
	if list.Scripts, err = b.Names(ctx, r.reader()); err != nil {
		return nil, err
	}
	list.Scripts = slices.DeleteFunc(list.Scripts, func(name string) bool { return notes.ScriptName(name) == "" })
	list.Deleted, err = b.Deleted(ctx, r.reader())
	return list, err
}

// showNote gives a note with its history or, without a name, the history of all.
func showNote(ctx context.Context, b *brain.Brain, r request) (any, error) {
	name := r.FormValue("name")
	_, revisions, err := b.History(ctx, r.reader(), name, r.rows())
	answer := map[string]any{"revisions": revisions}
	if name != "" && err == nil {
		var found []brain.Note
		if found, err = b.Read(ctx, r.reader(), []string{name}); len(found) > 0 {
			answer["text"] = found[0].Text
		}
	}
	return answer, err
}

func showNoteDiff(ctx context.Context, b *brain.Brain, r request) (any, error) {
	return b.Diff(ctx, r.reader(), r.FormValue("name"), r.FormValue("from"), r.FormValue("to"))
}

// restoreNote brings back a revision of a note, or without one its last version.
func (c *Console) restoreNote(ctx context.Context, b *brain.Brain, r request) (any, error) {
	var form struct {
		Name     string `json:"name"`
		Revision string `json:"revision"`
	}
	if err := json.UnmarshalRead(r.Body, &form); err != nil {
		return nil, err
	}
	written, err := b.Restore(ctx, r.reader(), brain.Target{Name: form.Name}, form.Revision)
	if err == nil {
		what := notes.Name(strings.TrimPrefix(written.File, notes.Prefix)) + " on " + written.Branch + " to " + cmp.Or(form.Revision, "its last version")
		c.Owner.Audit.WriteLater(audit.Record{Event: audit.Restored, Tool: what, By: "owner"})
	}
	return written, err
}
