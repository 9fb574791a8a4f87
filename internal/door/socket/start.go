package socket

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"time"

	"github.com/gofrs/flock"

	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/localsock"
)

func (c Client) dial(ctx context.Context) (net.Conn, error) {
	if c.Bridge != nil {
		return c.Bridge.dial(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	socket := c.Home.Path(SocketFile)
	if conn, err := localsock.Dial(ctx, socket); err == nil {
		return conn, nil
	} else if !c.Start {
		return nil, ErrNoHub
	}
	if err := c.Home.Create(); err != nil {
		return nil, err
	}
	// The hub's own lock decides who runs. This one only spares twenty clients from each starting a candidate.
	turn := flock.New(c.Home.Path("start.lock"))
	if _, err := turn.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("cannot start the hub: %s: %w", turn.Path(), err)
	}
	defer turn.Close()
	for tries := 0; ; tries++ {
		conn, err := localsock.Dial(ctx, socket)
		if err == nil {
			return conn, nil
		}
		if tries == 3 {
			return nil, fmt.Errorf("the hub started but cannot be reached (%w); see %s", err, c.Home.Path("logs"))
		}
		if err := c.startHub(ctx); err != nil {
			return nil, fmt.Errorf("cannot start the hub: %w", err)
		}
	}
}

func (c Client) startHub(ctx context.Context) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	report, reportEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	hub, err := child.StartDetached(func() *exec.Cmd {
		command := exec.Command(program, "hub", "--"+AutoFlag)
		command.Dir, command.Stdout = string(c.Home), reportEnd
		command.Env = append(os.Environ(), home.Variable+"="+string(c.Home))
		return command
	})
	reportEnd.Close()
	if err != nil {
		return err
	}
	go hub.Wait() //nolint:errcheck // only so that it leaves no zombie
	defer context.AfterFunc(ctx, func() { report.Close() })()
	// The pipe's end would be no signal: on Windows, the hub's console host may hold it too.
	said := bufio.NewReader(report)
	if first, _ := said.Peek(1); string(first) == "\n" {
		return nil
	}
	problem, _ := io.ReadAll(said)
	if problem = bytes.TrimSpace(problem); len(problem) > 0 {
		return errors.New(string(problem))
	}
	return ctx.Err()
}
