package home

import (
	"io"
	"os"
	"strings"
)

// Tail returns the end of a text file, such as a log, without the space around it. A file that cannot be read gives "".
func Tail(path string, bytes int64) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-bytes, io.SeekEnd) // This fails harmlessly on a shorter file.
	tail, _ := io.ReadAll(io.LimitReader(file, bytes))
	return strings.TrimSpace(strings.ToValidUTF8(string(tail), ""))
}
