//go:build unix

package localsock

import (
	"context"
	"net"
	"os"
	"path/filepath"
)

// maxPath is the room for a socket's path on macOS, which has the least.
const maxPath = 103

// Listen replaces whatever is at path, so the caller must hold a lock that makes it the only listener.
func Listen(path string) (net.Listener, error) {
	os.Remove(path)
	listener, err := withShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: short})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// Dial connects to the listener at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return withShortPath(path, func(short string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", short)
	})
}

// withShortPath reaches a path that is too long for a socket through a temporary link to its folder.
func withShortPath[T any](path string, use func(string) (T, error)) (none T, err error) {
	if len(path) <= maxPath {
		return use(path)
	}
	folder, err := os.MkdirTemp("/tmp", "vantage-") // not $TMPDIR, which may be long too
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(folder)
	link := filepath.Join(folder, "to")
	if err := os.Symlink(filepath.Dir(path), link); err != nil {
		return none, err
	}
	return use(filepath.Join(link, filepath.Base(path)))
}
