package cli

import (
	"errors"
	"fmt"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/owner"
)

// addGate writes add's --gate. Leaving the asking to another hub loosens policy, so it takes the passphrase.
// In a project's file it counts only once the owner has trusted that, which takes the passphrase then.
func (a *app) addGate(added *newSource, flag string, hasURL bool) error {
	var gate config.Gate
	if err := gate.UnmarshalText([]byte(flag)); err != nil {
		return fmt.Errorf("--gate: %w", err)
	} else if gate != config.RemoteGate {
		return nil
	} else if !hasURL {
		return errors.New("--gate remote goes with the --url of a team's hub")
	}
	added.settings = append(added.settings, setting{"gate", gate})
	if added.project != nil {
		return nil
	}
	note("This hub will not ask you about calls of %s, and leaves that to the hub at its address. What your policy denies stays denied.", added.name)
	passphrase, err := a.askPassphrase()
	if err != nil {
		return err
	}
	return (&owner.Passphrase{Home: a.home}).Check(passphrase)
}
