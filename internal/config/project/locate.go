// Package project knows where callers work: which repository a folder belongs to, what that project is called,
// and which version of its .vantage-mcp.toml the owner has trusted.
//
// Start at [Registry.Find]. Everything in a project's folder may have come from a stranger or an agent,
// so this package only reads small regular files there, and never runs git.
package project

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
)

const maxFile = 256 << 10

// A Place is a project as it is found on disk.
type Place struct {
	// Root is the top of the worktree. Folder is the top of the main worktree, and so the same for all of them.
	Root, Folder string
	// gitDir has the repository's config. It is empty for a folder that is no repository.
	gitDir string
}

// Locate finds the repository around a folder or, if there is none, the nearest folder with a project file.
// A repository comes first so that a file in one of its folders cannot make that folder another project.
func Locate(folder string) (place Place, found bool) {
	for _, candidate := range foldersAround(folder) {
		if repository, ok := repositoryAt(candidate); ok {
			return repository, true
		}
		if _, err := os.Lstat(Path(candidate)); err == nil && !found {
			place, found = Place{Root: candidate, Folder: candidate}, true
		}
	}
	return place, found
}

// foldersAround lists a folder and those above it. It stops short of the user's home folder and of the top of
// the disk, since a repository of dotfiles there would make one project of everything.
func foldersAround(folder string) (folders []string) {
	if !filepath.IsAbs(folder) {
		return nil
	}
	user, _ := os.UserHomeDir()
	for folder = resolve(folder, ""); folder != filepath.Dir(folder) && !isSameFile(folder, user); folder = filepath.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}

func repositoryAt(root string) (Place, bool) {
	dotGit := filepath.Join(root, ".git")
	if hasHead(dotGit) {
		return Place{Root: root, Folder: root, gitDir: dotGit}, true
	}
	gitDir := pathIn(dotGit, "gitdir: ")
	if !hasHead(gitDir) {
		return Place{}, false
	}
	// Anyone can write a .git file that points at a repository. It is a worktree only if the repository points back.
	common := filepath.Dir(filepath.Dir(gitDir))
	pointsBack := isSameFile(filepath.Dir(pathIn(filepath.Join(gitDir, "gitdir"), "")), root)
	if !pointsBack || filepath.Base(filepath.Dir(gitDir)) != "worktrees" || !hasHead(common) {
		return Place{Root: root, Folder: root, gitDir: gitDir}, true
	}
	return Place{Root: root, Folder: mainWorktree(common), gitDir: common}, true
}

// mainWorktree returns the folder that a repository was made in, or the repository itself if it is bare.
func mainWorktree(gitDir string) string {
	if filepath.Base(gitDir) == ".git" {
		return filepath.Dir(gitDir)
	}
	submodule := resolve(readGitConfig(gitDir).Section("core").Option("worktree"), gitDir)
	if pathIn(filepath.Join(submodule, ".git"), "gitdir: ") == gitDir {
		return submodule
	}
	return gitDir
}

// remote returns the address of origin, or else of the first remote.
func (p Place) remote() string {
	remotes := readGitConfig(p.gitDir).Section("remote")
	if remotes.HasSubsection("origin") || len(remotes.Subsections) == 0 {
		return remotes.Subsection("origin").Option("url")
	}
	return remotes.Subsections[0].Option("url")
}

// made returns when the repository was made, by a file that git writes only then; or 0 if that cannot be told.
func (p Place) made() int64 {
	info, err := os.Stat(filepath.Join(p.gitDir, "description"))
	if err != nil || p.gitDir == "" {
		return 0
	}
	return info.ModTime().UnixNano()
}

func readGitConfig(gitDir string) *gitconfig.Config {
	settings := gitconfig.New()
	if text, err := readSmallFile(filepath.Join(gitDir, "config")); err == nil && gitDir != "" {
		gitconfig.NewDecoder(bytes.NewReader(text)).Decode(settings) //nolint:errcheck // what comes before a mistake still counts
	}
	return settings
}

func hasHead(gitDir string) bool {
	_, err := os.Lstat(filepath.Join(gitDir, "HEAD"))
	return err == nil && gitDir != ""
}

// pathIn returns the path that one of git's pointer files holds after a prefix, or "".
func pathIn(file, prefix string) string {
	text, err := readSmallFile(file)
	path, ok := strings.CutPrefix(strings.TrimRight(string(text), "\r\n"), prefix)
	// To open a network path, Windows would sign in to whatever host the file names.
	onOtherHost := strings.HasPrefix(filepath.ToSlash(path), "//") && filepath.VolumeName(filepath.Clean(path)) != filepath.VolumeName(file)
	if err != nil || !ok || onOtherHost {
		return ""
	}
	return resolve(path, filepath.Dir(file))
}

// resolve makes a path absolute and, if it exists, free of links.
func resolve(path, base string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Clean(path)
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// readSmallFile refuses a link, which could lead to one of the owner's files, and a pipe or device, which could block.
func readSmallFile(path string) ([]byte, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s must be an ordinary file, not a link, folder or device", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is larger than %d KiB", path, maxFile>>10)
	}
	return text, err
}
