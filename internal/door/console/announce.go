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
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/approval"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
	"github.com/vantage-mcp/vantage-mcp/internal/system/desktop"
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
	announcing.Go(func() { c.Owner.Approvals.Follow(c.Life, c.runNotifyCommand) })
	if c.Team != nil { // nobody sits at a replica's desktop
		return
	}
	announcing.Go(func() { c.Owner.Approvals.Follow(c.Life, c.notify) })
	var opened time.Time
	c.Owner.Approvals.Follow(c.Life, func([]approval.Approval) {
		if !c.Tools.Settings().Approvals.OpenConsole || c.hasWatchers() || c.Tools.Console() == "" {
			return
		}
		if c.watched.Swap(false) || time.Since(opened) > betweenTabs {
			opened = time.Now()
			complain("cannot open the console", c.Owner.Passphrase.OpenConsole(c.Tools.Console()))
		}
	})
}

// CanAnnounce reports whether the owner has any way to learn that a principal's call waits. On a team's hub it reports
// whether one of its approvers has a console open, since a notify_command is one for all and may not reach them.
func (c *Console) CanAnnounce(ctx context.Context, principal catalog.Principal) bool {
	if c.Team != nil {
		for _, isWatched := range askAnswering(ctx, c, c.ask.watched, principal) {
			if isWatched {
				return true
			}
		}
		return false
	}
	wanted := c.Tools.Settings().Approvals
	return c.isOpen() || len(wanted.NotifyCommand) > 0 || (wanted.Notify || wanted.OpenConsole) && desktop.IsPresent()
}

func (c *Console) isWatchedHere(principal catalog.Principal) bool {
	return c.board.isWatched(func(rights owner.Rights) bool { return rights.IsExpectedToApprove(principal) })
}

// message has no argument of the call: it may be read on a locked screen, or sent elsewhere.
// The client's name is cut short, so that it cannot push the tool's out of a notification.
func message(asked approval.Approval) string {
	who := display.Shorten(display.Line(cmp.Or(asked.Client, "An agent")), maxClientName)
	if asked.Principal != "" {
		who += ", as " + asked.Principal + ","
	}
	return fmt.Sprintf("%s wants to run %s (%s)", who, display.Line(display.Shorten(asked.Tool, 200)), asked.Category)
}

func (c *Console) notify(arrived []approval.Approval) {
	if !c.Tools.Settings().Approvals.Notify {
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

func (c *Console) runNotifyCommand(arrived []approval.Approval) {
	words := c.Tools.Settings().Approvals.NotifyCommand
	for _, asked := range arrived {
		if len(words) > 0 && c.Owner.Approvals.BlockingApproval(asked.ID).ID != "" {
			complain("approvals.notify_command failed", c.run(slices.Clone(words), asked))
		}
	}
}

func (c *Console) run(words []string, asked approval.Approval) (err error) {
	for i, word := range words {
		if words[i], err = c.Owner.Secrets.Expand(word); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(c.Life, commandPatience)
	defer cancel()
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.Dir, command.Stdin, command.WaitDelay = string(c.Home), strings.NewReader(message(asked)+"\n"), time.Second
	command.Env = append(os.Environ(),
		"VANTAGE_MESSAGE="+message(asked), "VANTAGE_APPROVAL="+asked.ID, "VANTAGE_CONSOLE="+c.Tools.Console(),
		"VANTAGE_TOOL="+display.Line(asked.Tool), "VANTAGE_CATEGORY="+string(asked.Category), "VANTAGE_CLIENT="+display.Line(asked.Client),
		"VANTAGE_PRINCIPAL="+asked.Principal, "VANTAGE_ROLE="+asked.Role, "VANTAGE_LINK="+asked.Link(c.Tools.Console()))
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
