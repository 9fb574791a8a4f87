package cli

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

func (a *app) secretCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "secret [NAME]",
		Short: "Set a secret for ${secret:NAME} in the config; without a name, list them",
		Long: `Set a secret, which is read from the terminal or else from stdin. It is kept in the OS keychain,
or in an owner-only file where there is none. Servers that use it are restarted.`,
		Example: "  vantage-mcp secret tracker\n  vantage-mcp secret deploy-key < key.pem",
		Args:    takes(0, 1),
	}
	remove := command.Flags().Bool("delete", false, "forget the secret")
	command.RunE = func(_ *cobra.Command, names []string) error {
		store := secrets.New(a.home)
		if len(names) == 0 {
			names, err := store.Names()
			for _, name := range names {
				say("%s", name)
			}
			return err
		}
		if err := secrets.CheckName(names[0]); err != nil {
			return err
		}
		if *remove {
			return store.Delete(names[0])
		}
		value, err := readSecret()
		if err != nil {
			return err
		}
		inKeychain, err := store.Set(names[0], value)
		if err != nil {
			return err
		}
		say("Stored in %s. Use it in the config as ${secret:%s}.", a.placeOfSecret(inKeychain), names[0])
		return nil
	}
	return command
}

func (a *app) placeOfSecret(inKeychain bool) string {
	if inKeychain {
		return "the keychain"
	}
	return a.home.Path(secrets.FileName)
}

func readSecret() (value string, err error) {
	if atTerminal() {
		value, err = askHidden("Value")
	} else {
		var data []byte
		data, err = readAll(stdin())
		value = strings.TrimRight(string(data), "\r\n")
	}
	if err == nil && (value == "" || len(value) > 64<<10 || !utf8.ValidString(value)) {
		err = errors.New("a secret is text of 1 byte to 64 KiB; type it in a terminal, or send it to stdin")
	}
	return value, err
}
