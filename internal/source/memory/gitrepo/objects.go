package gitrepo

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// Objects reads a SHA-1 repository through go-git, and never writes to it. It serves the migration,
// and keeps what was committed readable where the git program is not installed.
type Objects struct {
	*filesystem.Storage
	repo *Repo
}

// Objects opens the repository's objects. The caller must close them.
func (r *Repo) Objects() Objects {
	return Objects{filesystem.NewStorageWithOptions(osfs.New(r.shared), cache.NewObjectLRUDefault(), filesystem.Options{KeepDescriptors: true}), r}
}

// withoutGit answers a question through go-git. What that cannot read needs the git program after all.
func withoutGit[T any](r *Repo, read func(Objects) (T, error)) (T, error) {
	objects := r.Objects()
	defer objects.Close()
	answer, err := read(objects)
	if err != nil {
		err = ErrNoGit
	}
	return answer, err
}

// FirstParents returns a commit and its first parents, newest first.
func (o Objects) FirstParents(id plumbing.Hash) (commits []*object.Commit, err error) {
	for !id.IsZero() {
		commit, err := object.GetCommit(o, id)
		if errors.Is(err, plumbing.ErrObjectNotFound) && len(commits) > 0 && o.repo.Shallow() {
			break
		} else if err != nil {
			return nil, err
		}
		if commits, id = append(commits, commit), plumbing.ZeroHash; len(commit.ParentHashes) > 0 {
			id = commit.ParentHashes[0]
		}
	}
	return commits, nil
}

// Changes returns how a commit differs from its first parent.
func (o Objects) Changes(commit *object.Commit) (changes []Change, err error) {
	var before *object.Tree
	after, err := commit.Tree()
	if parent, parentErr := commit.Parent(0); parentErr == nil && err == nil {
		before, err = parent.Tree()
	}
	if err != nil {
		return nil, err
	}
	found, err := object.DiffTree(before, after)
	for _, change := range found {
		changes = append(changes, Change{cmp.Or(change.To.Name, change.From.Name), entryOf(change.From.TreeEntry), entryOf(change.To.TreeEntry)})
	}
	return changes, err
}

func entryOf(entry object.TreeEntry) Entry {
	if entry.Hash.IsZero() {
		return Entry{}
	}
	return Entry{strings.TrimPrefix(entry.Mode.String(), "0"), entry.Hash.String()}
}

// Blob returns a blob as it is stored, before any filter.
func (o Objects) Blob(id string) ([]byte, error) {
	blob, err := object.GetBlob(o, plumbing.NewHash(id))
	if err != nil {
		return nil, err
	}
	content, err := object.NewFile("", 0, blob).Contents()
	return []byte(content), err
}

func (o Objects) files(id, folder string) (map[string]Entry, error) {
	files := map[string]Entry{}
	commit, err := object.GetCommit(o, plumbing.NewHash(id))
	if err != nil {
		return nil, err
	}
	all, err := commit.Files()
	if err != nil {
		return nil, err
	}
	return files, all.ForEach(func(file *object.File) error {
		if name, ok := strings.CutPrefix(file.Name, folder); ok {
			files[name] = entryOf(object.TreeEntry{Mode: file.Mode, Hash: file.Hash})
		}
		return nil
	})
}

// contents refuses a file that may be stored through a filter, because only git can run that.
func (o Objects) contents(changes []Change) (contents map[string][]byte, err error) {
	contents = map[string][]byte{}
	for _, change := range changes {
		attributes := []string{filepath.Join(o.repo.shared, "info", "attributes")}
		for folder := change.Path; folder != "."; {
			folder = path.Dir(folder)
			attributes = append(attributes, o.repo.AbsPath(folder+"/.gitattributes"))
		}
		if slices.ContainsFunc(attributes, func(file string) bool {
			rules, _ := os.ReadFile(file)
			return strings.Contains(string(rules), "filter=")
		}) {
			return nil, ErrNoGit
		}
		if contents[change.Path], err = o.Blob(change.New.ID); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

// log lists every commit along the first parents, whatever it changed.
func (o Objects) log(tip string) (log []Commit, err error) {
	commits, err := o.FirstParents(plumbing.NewHash(tip))
	for _, commit := range commits {
		changes, err := o.Changes(commit)
		if err != nil {
			return nil, err
		}
		entry := Commit{ID: commit.Hash.String(), Time: commit.Committer.When, Author: commit.Author.Name, Files: map[string]bool{}}
		entry.Subject, _, _ = strings.Cut(commit.Message, "\n")
		for _, change := range changes {
			entry.Files[change.Path] = change.New.ID == ""
		}
		log = append(log, entry)
	}
	return log, err
}

// resolve returns the commit whose id starts with some digits, if there is exactly one.
func (o Objects) resolve(digits string) (string, error) {
	var found []string
	commits, err := o.IterEncodedObjects(plumbing.CommitObject)
	if err == nil {
		err = commits.ForEach(func(commit plumbing.EncodedObject) error {
			if id := commit.Hash().String(); strings.HasPrefix(id, digits) {
				found = append(found, id)
			}
			return nil
		})
	}
	if len(found) != 1 {
		return "", err
	}
	return found[0], err
}

func (o Objects) refs(prefix string) (map[string]string, error) {
	all, err := o.IterReferences()
	if err != nil {
		return nil, err
	}
	refs := map[string]string{}
	return refs, all.ForEach(func(ref *plumbing.Reference) error {
		if name, ok := strings.CutPrefix(ref.Name().String(), prefix); ok && !ref.Hash().IsZero() {
			refs[name] = ref.Hash().String()
		}
		return nil
	})
}
