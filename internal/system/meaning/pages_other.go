//go:build !linux

package meaning

// releasePages leaves it to the system, which takes back pages of the program's own file when it needs them.
func releasePages([]byte) {}
