package brain

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/history"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

// Forgotten says what Forget erased, and where the note still is.
type Forgotten struct {
	Versions int      `json:"versions"`
	Scope    string   `json:"scope,omitzero"`
	Folder   string   `json:"folder"`
	OnDisk   []string `json:"onDisk,omitempty"`
	// Branches have commits with the note at one of Paths. Those of a remote start with "remotes/".
	Branches []string `json:"branches,omitempty"`
	Paths    []string `json:"paths,omitempty"`
	// Loose means that git may have the text in objects that no branch holds.
	Loose bool `json:"loose,omitzero"`
	// Unknown says why the branches could not be looked at.
	Unknown string `json:"unknown,omitzero"`
}

// Forget erases every version of a note from the private history, and its uncommitted writes on other branches.
// In a project, the name means the project's note if there ever was one.
func (b *Brain) Forget(ctx context.Context, caller Caller, name string) (forgotten Forgotten, err error) {
	var files, elsewhere []string
	err = b.asReader(ctx, caller, func(v *view, _ *agent) (err error) {
		if files, err = v.scope.Candidates(name); err != nil {
			return err
		}
		return b.withStore(ctx, func(store *history.Store) error {
			if files, err = v.projectsIfAny(files); err != nil {
				return err
			}
			if elsewhere, err = v.inOtherProjects(files); err != nil {
				return err
			}
			forgotten.Folder, forgotten.Scope = b.options.Folder, v.scopeOf(files)
			drafts, err := b.drafts()
			for _, d := range drafts {
				maps.DeleteFunc(d.Notes, func(file string, _ draftedNote) bool { return slices.Contains(files, file) })
				err = errors.Join(err, b.saveDraft(d))
			}
			if err != nil {
				return err
			}
			err = store.Update(func(tx *history.Tx) error {
				for r := range tx.Records() {
					forgotten.Loose = forgotten.Loose || r.Migrated && slices.Contains(files, r.File)
				}
				forgotten.Versions = tx.Forget(files)
				return nil
			})
			b.cache, b.store = cache{}, nil
			return errors.Join(err, store.CloseCompacted(), b.forgetVectors(ctx))
		})
	})
	if err != nil {
		return forgotten, err
	}
	if err := errors.Join(b.removeOldRefs(ctx), b.findRemains(ctx, files, &forgotten)); err != nil {
		forgotten.Unknown, _, _ = strings.Cut(err.Error(), "\n")
	}
	if forgotten.Versions+len(forgotten.OnDisk)+len(forgotten.Branches) > 0 {
		return forgotten, nil
	}
	missing := failure.New(failure.InvalidArguments, "no note %q was found here, on disk or in any history, so nothing was erased", name)
	if len(elsewhere) > 0 {
		return forgotten, failure.New(failure.InvalidArguments, "%s. These projects have one: %s. Run this command in that project, or outside any with the name %sPROJECT/%s",
			missing.Message, strings.Join(elsewhere, ", "), notes.ProjectsFolder, name)
	}
	return forgotten, missing
}

// inOtherProjects returns the projects that have a note of the same name as some files, on disk or in the private history.
func (v *view) inOtherProjects(files []string) (projects []string, err error) {
	check := func(file string) {
		folder, rest := notes.Split(file)
		if folder != "" && slices.ContainsFunc(files, func(wanted string) bool { _, name := notes.Split(wanted); return name == rest }) {
			projects = append(projects, path.Base(folder))
		}
	}
	v.notes.Refresh(true)
	for _, file := range v.notes.Sorted() {
		check(file)
	}
	err = v.readHistory(v.ctx, func(tx *history.Tx) error {
		for r := range tx.Records() {
			check(r.File)
		}
		return nil
	})
	return sortedAndCapped(projects), err
}

// projectsIfAny returns the project's among some files if one of those is on disk or has history on any branch, and else the others.
func (v *view) projectsIfAny(files []string) ([]string, error) {
	if len(v.scope.Folders()) == 1 {
		return files, nil
	}
	isProjects := func(file string) bool { return strings.HasPrefix(file, v.scope.Project) }
	found := !slices.ContainsFunc(files, func(file string) bool { return !isProjects(file) }) ||
		slices.ContainsFunc(files, func(file string) bool { info, _ := v.notes.Stat(file); return info != nil && isProjects(file) })
	err := v.readHistory(v.ctx, func(tx *history.Tx) error {
		for r := range tx.Records() {
			found = found || isProjects(r.File) && slices.Contains(files, r.File)
		}
		return nil
	})
	return slices.DeleteFunc(files, func(file string) bool { return isProjects(file) != found }), err
}

func (b *Brain) findRemains(ctx context.Context, files []string, forgotten *Forgotten) error {
	for _, path := range pathsOf(files) {
		if _, err := os.Lstat(b.repo.AbsPath(path)); err == nil {
			forgotten.OnDisk = append(forgotten.OnDisk, path)
		}
	}
	refs, err := b.repo.Refs(ctx, "refs/")
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		if !strings.HasPrefix(ref, "heads/") && !strings.HasPrefix(ref, "remotes/") {
			continue
		}
		for commit, err := range b.repo.Log(ctx, refs[ref], pathsOf(files)) {
			if err != nil {
				return err
			}
			for _, path := range pathsOf(files) {
				if _, changed := commit.Files[path]; changed {
					forgotten.Branches = sortedAndCapped(append(forgotten.Branches, strings.TrimPrefix(ref, "heads/")))
					forgotten.Paths = sortedAndCapped(append(forgotten.Paths, path))
				}
			}
		}
	}
	return err
}
