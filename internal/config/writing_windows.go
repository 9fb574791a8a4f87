package config

import (
	"errors"

	"golang.org/x/sys/windows"
)

// isOpenForWriting opens the file without sharing it with writers, which Windows refuses while there is one.
func isOpenForWriting(path string) bool {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return false
	}
	file, err := windows.CreateFile(name, windows.GENERIC_READ, windows.FILE_SHARE_READ|windows.FILE_SHARE_DELETE, nil, windows.OPEN_EXISTING, 0, 0)
	if err == nil {
		windows.CloseHandle(file) //nolint:errcheck // nothing was written
	}
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION)
}
