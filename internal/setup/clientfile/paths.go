package clientfile

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
)

// UserHome returns the user's home folder, or "" if it is not known.
func UserHome() string {
	folder, _ := os.UserHomeDir()
	return folder
}

// PathFromEnv returns the absolute path that an environment variable names, or else the usual one.
func PathFromEnv(variable, usual string) string {
	folder, _ := filepath.Abs(cmp.Or(os.Getenv(variable), usual))
	return folder
}

// Exists reports whether there is a file or a folder at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Glob returns the paths below a folder that match a pattern. Special characters in the folder's own name are literal.
func Glob(folder, pattern string) (paths []string) {
	matches, _ := fs.Glob(os.DirFS(folder), pattern)
	for _, match := range matches {
		paths = append(paths, filepath.Join(folder, match))
	}
	return paths
}

// SameFile reports whether two paths lead to one existing file.
func SameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
