package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/brain"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/gitrepo"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

// remoteSecret holds the remote's address when that has a password in it.
const remoteSecret = "memory.remote"

func (a *app) memoryCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "memory", Short: "Share memory with other machines through a git server, or erase a note's history", Args: cobra.NoArgs,
		Example: "  vantage-mcp memory connect git@github.com:you/brain.git",
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.forgetCommand(), &cobra.Command{
		Use:     "connect URL",
		Short:   "Sync memory with a git repository, now and from now on",
		Example: "  vantage-mcp memory connect git@github.com:you/brain.git",
		Args:    takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			return a.connectMemory(command.Context(), words[0])
		},
	}, &cobra.Command{
		Use:   "disconnect",
		Short: "Stop syncing; the notes stay here and on the server",
		Args:  takes(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			err := config.Edit(a.home, func(_ *config.Config, draft *config.Draft) error {
				draft.Remove([]string{"memory", "remote"})
				return nil
			})
			if err == nil {
				_, err = a.askIfRunning(command.Context(), socket.MethodSync, nil, nil)
				say("Memory has no remote now.")
			}
			return err
		},
	})
	return command
}

func (a *app) forgetCommand() *cobra.Command {
	var scope string
	command := &cobra.Command{
		Use:   "forget NAME",
		Short: "Erase a note from memory's private history",
		Long: `Erase every version of a note from memory's private history, and its uncommitted writes on agents' branches.
This cannot be undone, and takes your passphrase. It then says where the note still is: on disk, in commits or on the remote.
In a project, NAME means the project's note if there ever was one, and else the shared note.`,
		Example: "  vantage-mcp memory forget projects/garden",
		Args:    takes(1, 1),
		RunE: func(command *cobra.Command, words []string) error {
			if scope != "" && scope != notes.ProjectScope && scope != notes.SharedScope {
				return fmt.Errorf("--scope is project or shared, not %q", scope)
			}
			return a.forgetNote(command.Context(), words[0], scope)
		},
	}
	command.Flags().StringVar(&scope, "scope", "", "which note NAME means: project or shared")
	return command
}

func (a *app) forgetNote(ctx context.Context, name, scope string) error {
	passphrase, err := a.askPassphrase()
	if err != nil {
		return err
	}
	var left brain.Forgotten
	if err := a.hub().Ask(ctx, socket.MethodForget, socket.NoteToForget{Passphrase: passphrase, Name: name, Scope: scope}, &left); err != nil {
		return err
	}
	list := func(items []string) string { return display.Line(strings.Join(items, ", ")) }
	what := map[string]string{notes.ProjectScope: "the project's note ", notes.SharedScope: "the shared note "}[left.Scope] + display.Line(name)
	say("Erased %s from the private history of %s. Versions erased: %d.", what, left.Folder, left.Versions)
	if len(left.OnDisk) > 0 {
		say("The note itself is still there. Delete or edit %s by hand; a tool would put its text back into history.", list(left.OnDisk))
	}
	if left.Unknown != "" {
		say("Whether a branch or a remote holds it is unknown: %s", display.Line(left.Unknown))
	}
	if len(left.Branches) > 0 {
		say("Commits on these branches still hold the note: %s. To erase all of it, rewrite them without %s, for example with git filter-repo --invert-paths --path.", list(left.Branches), list(left.Paths))
		say("To erase only a line, use git filter-repo --replace-text instead. If you have done that already, the rest of the note can stay.")
	}
	if slices.ContainsFunc(left.Branches, func(branch string) bool { return strings.HasPrefix(branch, "remotes/") }) {
		say("The note has reached the remote. Force-push the rewritten branches, run this command on your other machines, and change any key that the note held.")
	}
	if len(left.Branches) > 0 || left.Loose {
		say("Git keeps what no branch holds for some weeks. To drop that, run in the brain: git reflog expire --expire=now --all && git gc --prune=now")
	} else if left.Unknown == "" {
		say("No branch holds the note, here or on the remote as it was last fetched.")
	}
	return nil
}

func (a *app) connectMemory(ctx context.Context, address string) error {
	if address = strings.TrimSpace(address); address == "" {
		return errors.New("the URL is empty")
	}
	if _, err := os.Stat(address); err == nil { // git will run in another folder
		if address, err = filepath.Abs(address); err != nil {
			return err
		}
	}
	a.rememberNetwork(secrets.New(a.home))
	if err := memory.RememberGitSettings(a.home, os.Environ()); err != nil {
		return err
	}
	shown, automatic := gitrepo.Redact(address), false
	err := config.Edit(a.home, func(current *config.Config, draft *config.Draft) error {
		if automatic = current.Memory.AutoSync; shown != address {
			if _, err := secrets.New(a.home).Set(remoteSecret, address); err != nil {
				return err
			}
			address = "${secret:" + remoteSecret + "}"
		}
		draft.Set([]string{"memory", "remote"}, address)
		return nil
	})
	if err != nil {
		return err
	}
	err = callOwnTool(ctx, a, "vant_sync", struct{}{}, false, func(synced brain.Synced) error {
		say("Memory is synced with %s.", shown)
		for _, file := range synced.Conflicts {
			note("%s holds both machines' versions, between marks.", display.Line(file))
		}
		for _, held := range synced.HeldBack {
			note("%s stays on this machine: it %s.", display.Line(held.File), display.Line(held.Reason))
		}
		if !automatic {
			note("auto_sync is off, so it syncs only when vant_sync is called.")
		}
		return nil
	})
	if errors.Is(err, errReported) {
		return fmt.Errorf("the remote is set to %s, but the first sync failed; connect to another, or run `vantage-mcp memory disconnect`", shown)
	}
	return err
}
