// Package gitrepo runs the git program on a repository that people use too. Git does whatever
// touches the index, a branch or a remote, so ignore rules, filters, identity, signing and formats
// mean what they mean to git.
//
// Objects are named by their hexadecimal ids, and the empty id stands for none. Paths are
// slash-separated, and relative to the top of the working tree.
package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A Repo is an open repository.
type Repo struct {
	folder string // the working tree
	gitDir string // holds HEAD and the index
	shared string // holds objects and refs; differs from gitDir in a linked worktree

	extra Environment
}

// Exists reports whether folder is the top of a repository.
func Exists(folder string) bool { return exists(filepath.Join(folder, ".git")) }

// Open opens the repository in folder, and first makes one if there is none.
func Open(folder string, extra Environment) (*Repo, error) {
	r := &Repo{folder: folder, gitDir: filepath.Join(folder, ".git"), extra: extra}
	if err := r.Create(); err != nil {
		return nil, err
	}
	r.gitDir = readPointer(r.gitDir, "gitdir: ", r.gitDir)
	r.shared = readPointer(filepath.Join(r.gitDir, "commondir"), "", r.gitDir)
	if !exists(filepath.Join(r.gitDir, "HEAD")) {
		return nil, fmt.Errorf("%s is not a git repository", r.gitDir)
	}
	return r, nil
}

// Create makes an empty repository unless there is one. It needs no git program, and builds the
// folder aside, so that a crash leaves all of it or none.
func (r *Repo) Create() error {
	if Exists(r.folder) {
		return nil
	}
	if err := os.MkdirAll(r.folder, 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(r.folder, ".git-new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	err = errors.Join(
		os.MkdirAll(filepath.Join(draft, "objects", "pack"), 0o777),
		os.MkdirAll(filepath.Join(draft, "refs", "heads"), 0o777),
		home.WriteFile(filepath.Join(draft, "HEAD"), []byte("ref: refs/heads/main\n")),
		home.WriteFile(filepath.Join(draft, "config"), []byte("[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tfilemode = false\n\tautocrlf = false\n[gc]\n\tauto = 500\n")),
	)
	if err != nil {
		return err
	}
	if err := os.Rename(draft, filepath.Join(r.folder, ".git")); err != nil && !Exists(r.folder) {
		return err
	}
	return nil
}

// readPointer returns the path that a pointer file holds, or otherwise if there is no such file.
func readPointer(pointer, prefix, otherwise string) string {
	content, err := os.ReadFile(pointer)
	if err != nil {
		return otherwise
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(content), prefix))
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(pointer), path)
}

// StatePath returns the path of a file of this program's own inside the git folder.
func (r *Repo) StatePath(name string) string { return filepath.Join(r.shared, "vantage", name) }

// AbsPath returns where a path of the working tree is on this machine.
func (r *Repo) AbsPath(path string) string { return filepath.Join(r.folder, filepath.FromSlash(path)) }

// TempFolder returns the folder for files that are being written.
func (r *Repo) TempFolder() string { return r.StatePath("writing") }

// CollectGarbage lets git pack the repository if it holds many loose objects.
func (r *Repo) CollectGarbage(ctx context.Context) error {
	_, err := r.Git(ctx, "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
