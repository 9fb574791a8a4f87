package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

func (a *app) passphraseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "passphrase",
		Short: "Set or change the passphrase that approvals need",
		Long: `Set or change the owner's passphrase. Agents run as your user, so this is what tells you from them.

Without a terminal it reads lines from stdin: the current passphrase if there is one, then the new.`,
		Example: "  vantage-mcp passphrase",
		Args:    takes(0, 0),
		RunE:    func(*cobra.Command, []string) error { return a.setPassphrase() },
	}
}

var errNoOwner = errors.New("a team's hub has no owner and no passphrase; people sign in to its console, whose address `vantage-mcp console` prints")

func (a *app) setPassphrase() (err error) {
	if a.isTeam() {
		return errNoOwner
	}
	passphrase := &owner.Passphrase{Home: a.home}
	var current string
	if passphrase.IsSet() {
		if current, err = askHidden("Current passphrase"); err != nil {
			return err
		}
	}
	next, err := askHidden("New passphrase")
	if err != nil {
		return err
	}
	if atTerminal() {
		if again, err := askHidden("Once more"); err != nil || again != next {
			return errors.New("the two differ, so nothing was changed")
		}
	}
	if err := passphrase.Set(current, next); err != nil {
		return err
	}
	say("The passphrase is set.")
	return nil
}

func (a *app) askPassphrase() (string, error) {
	if a.isTeam() {
		return "", errNoOwner
	}
	if !(&owner.Passphrase{Home: a.home}).IsSet() {
		return "", owner.ErrNoPassphrase
	}
	return askHidden("Passphrase")
}
