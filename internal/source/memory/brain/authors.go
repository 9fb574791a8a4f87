package brain

import (
	"fmt"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// A saved script runs as whoever calls it, so it matters who wrote it. Unless that is the owner, a comment at its end
// says so. As part of the text it follows the script through branches, history, sync and replicas. Each write through
// the hub replaces the comment, so no caller can choose it.
const (
	authorMark = "# Last changed through vantage-mcp by "
	authorLine = authorMark + "%q in the role %q"
)

// Author returns who last changed the script.
func (s Script) Author() catalog.Principal { return authorOf(s.Text) }

func authorOf(text string) (author catalog.Principal) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, authorMark) {
			_, _ = fmt.Sscanf(line, authorLine, &author.Name, &author.Role) // Without its role, an author has no rights.
		}
	}
	return author
}

func withAuthor(n note, author catalog.Principal) note {
	if !n.exists() || author.IsOwner() && !strings.Contains(n.text(), authorMark) {
		return n
	}
	var code strings.Builder
	for line := range strings.Lines(n.text()) {
		if !strings.HasPrefix(line, authorMark) {
			code.WriteString(line)
		}
	}
	if n = newNote(n.file, []byte(code.String())); author.IsOwner() {
		return n
	}
	return appended(n, fmt.Sprintf(authorLine+"\n", author.Name, author.Role))
}

// signScript refuses the write of a script that is not the caller's to change, and otherwise names its author in it.
func (v *view) signScript(caller Caller, plan edit) (edit, error) {
	if notes.ScriptName(plan.new.file) == "" {
		return plan, nil
	}
	if plan.restores { // It is again the code of whoever wrote it then.
		return plan, v.checkMayChangeScript(caller, plan.new.file, plan.old, plan.new)
	}
	if err := v.checkMayChangeScript(caller, plan.new.file, plan.old); err != nil {
		return edit{}, err
	}
	// Otherwise another's lines, which the caller may never have seen, would pass for the caller's.
	if author := authorOf(plan.old.text()); (plan.merged || plan.appends) && !author.IsOwner() && author.Name != caller.Principal.Name {
		return edit{}, failure.New(failure.Conflict, "%s last changed the script %s, so your text cannot be joined with it, and nothing was written", author.Name, notes.ScriptName(plan.new.file)).
			WithNext("Read it again, and save it whole. It is then yours.")
	}
	if plan.new = withAuthor(plan.new, caller.Principal); plan.nextBase != nil {
		plan.nextBase = new(withAuthor(*plan.nextBase, caller.Principal))
	}
	return plan, nil
}

// checkMayChangeScript wants some versions of a script, and the shared script that it would hide, to be the caller's own.
func (v *view) checkMayChangeScript(caller Caller, file string, versions ...note) error {
	for _, running := range caller.Script.SavedChain() {
		if running.Saved.IsForeignTo(caller.Principal) {
			return failure.New(failure.DeniedByPolicy, "%s, which %s last changed, may not change saved scripts in your name", running.Saved.Name, running.Saved.Author.Name).WithNext("Tell the user.")
		}
	}
	if caller.Principal.IsOwner() || v.options.Team != nil && strings.EqualFold(caller.Principal.Role, config.AdminRole) {
		return nil
	}
	if project, sharedFile := notes.Split(file); project != "" {
		shared, err := v.note(sharedFile)
		if err != nil {
			return err
		}
		versions = append(versions, shared)
	}
	for _, version := range versions {
		if author := authorOf(version.text()); version.exists() && author.Name != caller.Principal.Name {
			if author.IsOwner() {
				author.Name = "whoever runs the hub"
			}
			return failure.New(failure.DeniedByPolicy, "the script %s belongs to %s, so you may not replace, hide, delete or restore it", notes.ScriptName(file), author.Name).
				WithNext("Save your version under another name, or tell the user what should change.")
		}
	}
	return nil
}

// checkScripts refuses an agent's merge that would change a script which the agent could not write itself.
func (m *merge) checkScripts(changes []gitrepo.Change) error {
	for _, change := range changes {
		file, isNote := noteAt(change.Path)
		if m.askedBy == nil || !isNote || notes.ScriptName(file) == "" {
			continue
		}
		current, err := m.note(file)
		if err == nil {
			err = m.checkMayChangeScript(*m.askedBy, file, current)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// haveTwoAuthors reports whether two versions of a file are scripts of different principals. A merge of their lines would name only one.
func haveTwoAuthors(path string, ours, theirs note) bool {
	return notes.ScriptName(strings.TrimPrefix(path, notes.Prefix)) != "" && authorOf(ours.text()).Name != authorOf(theirs.text()).Name
}
