//go:build !linux && !windows

package config

// isOpenForWriting is always false, as these systems do not tell.
func isOpenForWriting(string) bool { return false }
