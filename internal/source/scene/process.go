package scene

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/source/scene/bridge"
	"github.com/vantage-mcp/vantage-mcp/internal/system/child"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/panics"
)

const (
	logLifetime = 7 * 24 * time.Hour
	logTail     = 2000
)

// A process is a host that we started. It outlives the hub, since it may come to hold unsaved work.
type process struct {
	*os.Process
	name  string
	log   string
	ended chan struct{}
	exit  error // set before ended is closed
}

func spawn(prepare func() *exec.Cmd, options Options) (*process, error) {
	log, err := newLog(options.Home.Path("logs"), string(options.Settings.Host))
	if err != nil {
		return nil, bridge.Unavailable(bridge.ProcessLink, "cannot create the host's log: %v", err)
	}
	defer log.Close()
	// The hub's working folder is its home. A script that writes "out.png" must not put it there.
	folder, _ := os.UserHomeDir()
	if _, err := os.Stat(folder); err != nil {
		folder = os.TempDir()
	}
	command, err := child.StartDetached(func() *exec.Cmd {
		command := prepare()
		command.Stdout, command.Stderr, command.Dir = log, log, folder
		return command
	})
	if err != nil {
		return nil, bridge.Unavailable(bridge.ProcessLink, "cannot start %s: %v", command.Path, err)
	}
	slog.Info("started a scene host", "program", command.Path, "pid", command.Process.Pid, "log", log.Name())
	p := &process{Process: command.Process, name: filepath.Base(command.Path), log: log.Name(), ended: make(chan struct{})}
	panics.Go(func() {
		defer close(p.ended)
		p.exit = command.Wait()
	}, nil)
	return p, nil
}

func newLog(folder, host string) (*os.File, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), "host-") && time.Since(info.ModTime()) > logLifetime {
			os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
	return os.CreateTemp(folder, "host-"+host+"-*.log")
}

// await waits until holds returns true. If the process ends or time runs out first, the error names the link.
func (p *process) await(ctx context.Context, link bridge.Link, holds func() bool) error {
	waiting, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	ended := false
	held := poll(waiting, func() bool {
		select {
		case <-p.ended:
			ended = true
		default:
		}
		return ended || holds()
	})
	switch {
	case held && !ended:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	failed := bridge.Unavailable(link, "%s did not get ready within %v", p.name, startWait)
	if ended {
		link = bridge.ProcessLink
		failed = bridge.Unavailable(link, "%s ended before it was ready", p.name)
		if p.exit != nil {
			failed.Message += ": " + p.exit.Error()
		}
	}
	return failed.WithEvidence(map[string]any{"link": link, "log": p.log, "output": home.Tail(p.log, logTail)}).
		WithNext("See its output. If it could not open a window, pass headless=true.")
}

// poll reports whether the condition came true before the context ended.
func poll(ctx context.Context, condition func() bool) bool {
	for !condition() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(20 * time.Millisecond):
		}
	}
	return true
}
