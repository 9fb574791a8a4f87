//go:build unix

package child

import (
	"os"
	"os/user"
	"path/filepath"
)

// BaseEnvironment returns the few variables that any program needs. They do not depend on who started this process.
func BaseEnvironment() map[string]string {
	folder, _ := os.UserHomeDir()
	environment := map[string]string{
		"HOME": folder, "LANG": "C.UTF-8",
		"PATH": "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/usr/sbin:/sbin:" + filepath.Join(folder, ".local", "bin"),
	}
	if account, err := user.Current(); err == nil {
		environment["USER"], environment["LOGNAME"] = account.Username, account.Username
	}
	return environment
}
