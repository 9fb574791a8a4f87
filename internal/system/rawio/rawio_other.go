//go:build !linux

package rawio

import (
	"io"
	"os"
)

// Wrap returns the stream as it is.
func Wrap(stream io.ReadWriter) io.ReadWriter { return stream }

// Stdio returns stdin and stdout as they are.
func Stdio() (in io.Reader, out io.Writer, restore func()) { return os.Stdin, os.Stdout, func() {} }
