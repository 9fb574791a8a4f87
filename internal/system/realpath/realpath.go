// Package realpath follows a path as the operating system would. Unlike filepath.EvalSymlinks, it also
// follows a link whose target does not exist yet, since writing to such a link creates the target.
package realpath

import (
	"cmp"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// MaxLength is the length of the longest path that systems accept.
const MaxLength = 4096

const maxLinks = 40

// Steps yields each file or folder that a path passes through, by a name without links. A relative path starts at from,
// which must have no links in it. The info is nil where nothing exists, and that of a link only if it cannot be followed.
func Steps(from, path string) iter.Seq2[string, fs.FileInfo] {
	return func(yield func(string, fs.FileInfo) bool) {
		at, ahead := start(from, path)
		for links := 0; len(ahead) > 0; {
			next := filepath.Join(at, ahead[0])
			ahead = ahead[1:]
			info, _ := os.Lstat(next)
			// A Windows junction is an irregular file.
			if info != nil && info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0 && links < maxLinks {
				if target, err := os.Readlink(next); err == nil {
					var first []string
					at, first = start(at, target)
					ahead, links = append(first, ahead...), links+1
					continue
				}
			}
			if at = next; !yield(at, info) {
				return
			}
		}
	}
}

// start returns the folder in which a path begins, and the names that follow.
func start(from, path string) (folder string, names []string) {
	if volume := filepath.VolumeName(path); volume != "" || path != "" && os.IsPathSeparator(path[0]) {
		from, path = cmp.Or(volume, filepath.VolumeName(from))+string(filepath.Separator), path[len(volume):]
	}
	return from, strings.Split(filepath.ToSlash(path), "/")
}

// Resolve returns where an absolute path leads, whether or not anything is there. It is not sure of that if links
// form a loop, or if the path passes through /proc, which looks different to each process.
func Resolve(path string) (resolved string, sure bool) {
	sure = true
	existing := ""
	for at, info := range Steps("", path) {
		if resolved = at; info != nil {
			existing, sure = at, sure && at != "/proc" && info.Mode()&fs.ModeSymlink == 0
		}
	}
	if rest, ok := strings.CutPrefix(resolved, existing); ok && runtime.GOOS == "windows" {
		// This gives each name its real letter case, and its long form in place of one like PROGRA~1.
		if long, err := filepath.EvalSymlinks(existing); err == nil {
			resolved = filepath.Join(long, rest)
		}
	}
	return resolved, sure
}
