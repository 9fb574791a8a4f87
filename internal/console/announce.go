package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/desktop"
	"github.com/vantage-mcp/vantage-mcp/internal/gate"
	"github.com/vantage-mcp/vantage-mcp/internal/visible"
)

const (
	// Calls that arrive within this time of a notification share the next.
	betweenNotifications = time.Second
	// A tab that the hub opened may be waiting for the passphrase, so it opens no other for this long.
	betweenTabs     = 5 * time.Minute
	commandPatience = 30 * time.Second
	maxClientName   = 32
)

// Announce tells the owner of each call that waits, until the hub ends.
func (c *Console) Announce() {
	var announcing sync.WaitGroup
	defer announcing.Wait()
	announcing.Go(func() { c.Desk.Approvals.Follow(c.Life, c.runNotifyCommand) })
	announcing.Go(func() { c.Desk.Approvals.Follow(c.Life, c.notify) })
	var opened time.Time
	c.Desk.Approvals.Follow(c.Life, func([]gate.Approval) {
		if !c.Surface.Settings().Approvals.OpenConsole || c.watchers.Load() > 0 || c.Surface.Console() == "" {
			return
		}
		if c.watched.Swap(false) || time.Since(opened) > betweenTabs {
			opened = time.Now()
			complain("cannot open the console", c.Desk.Passphrase.OpenConsole(c.Surface.Console()))
		}
	})
}

// message has no argument of the call: it may be read on a locked screen, or sent elsewhere.
// The client's name is cut short, so that it cannot push the tool's out of a notification.
func message(approval gate.Approval) string {
	return fmt.Sprintf("%s wants to run %s (%s)",
		catalog.Shorten(visible.Line(cmp.Or(approval.Client, "An agent")), maxClientName), visible.Line(catalog.Shorten(approval.Tool, 200)), approval.Category)
}

func (c *Console) notify(arrived []gate.Approval) {
	if !c.Surface.Settings().Approvals.Notify {
		return
	}
	text := message(arrived[0])
	if len(arrived) > 1 {
		text += fmt.Sprintf(", and %d more calls wait", len(arrived)-1)
	}
	complain("cannot show a notification", desktop.Notify("Vantage needs your approval", text))
	select {
	case <-time.After(betweenNotifications):
	case <-c.Life.Done():
	}
}

func (c *Console) runNotifyCommand(arrived []gate.Approval) {
	words := c.Surface.Settings().Approvals.NotifyCommand
	for _, approval := range arrived {
		if len(words) > 0 && c.Desk.Approvals.Awaited(approval.ID).ID != "" {
			complain("approvals.notify_command failed", c.run(slices.Clone(words), approval))
		}
	}
}

func (c *Console) run(words []string, approval gate.Approval) (err error) {
	for i, word := range words {
		if words[i], err = c.Desk.Secrets.Expand(word); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(c.Life, commandPatience)
	defer cancel()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir, command.Stdin, command.WaitDelay = string(c.Home), strings.NewReader(message(approval)+"\n"), time.Second
	command.Env = append(os.Environ(),
		"VANTAGE_MESSAGE="+message(approval), "VANTAGE_APPROVAL="+approval.ID, "VANTAGE_CONSOLE="+c.Surface.Console(),
		"VANTAGE_TOOL="+visible.Line(approval.Tool), "VANTAGE_CATEGORY="+string(approval.Category), "VANTAGE_CLIENT="+visible.Line(approval.Client))
	if _, err = command.Output(); err != nil {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return fmt.Errorf("%w: %s", err, exit.Stderr)
		}
	}
	return err
}

func complain(what string, err error) {
	if err != nil && !errors.Is(err, desktop.ErrNone) {
		slog.Warn(what, "error", err)
	}
}
