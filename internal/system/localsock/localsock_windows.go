package localsock

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"os/user"
	"strings"

	"github.com/Microsoft/go-winio"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

const pipePrefix = `\\.\pipe\`

// Listen replaces whatever is at path, so the caller must hold a lock that makes it the only listener.
// The pipe's name is random, so that another user cannot take it first.
func Listen(path string) (net.Listener, error) {
	owner, err := user.Current()
	if err != nil {
		return nil, err
	}
	name := pipePrefix + "vantage-mcp-" + rand.Text()
	listener, err := winio.ListenPipe(name, &winio.PipeConfig{
		SecurityDescriptor: "D:P(A;;GA;;;" + owner.Uid + ")",
		InputBufferSize:    1 << 16,
		OutputBufferSize:   1 << 16,
	})
	if err != nil {
		return nil, err
	}
	// The listener holds the name with an instance that it never serves. Windows refuses to open that one.
	// Wine would give it to the first client, who would wait for ever.
	if unserved, err := os.OpenFile(name, os.O_RDWR, 0); err == nil {
		unserved.Close()
	}
	if err := home.WriteFile(path, []byte(name)); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// Dial connects to the listener at path, which may also be the name of a pipe.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	if !strings.HasPrefix(path, pipePrefix) {
		name, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		path = string(name)
	}
	return winio.DialPipeContext(ctx, path)
}
