// Packaging makes the parts of a release that GoReleaser does not: the packed model, notices, completions and MCP bundles.
// .goreleaser.yaml and scripts/setup/model.sh run it.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
)

func main() {
	err := errors.New("usage: packaging (extras FOLDER PYTHON_LICENSE | model FOLDER OUTPUT | bundle PROGRAM FOLDER VERSION GOOS OUTPUT)")
	switch words := os.Args[1:]; {
	case len(words) == 3 && words[0] == "extras":
		err = errors.Join(writeCompletions(filepath.Join(words[1], "completions")), writeNotices(filepath.Join(words[1], noticesFile), words[2]))
	case len(words) == 3 && words[0] == "model":
		var packed []byte
		if packed, err = meaning.Pack(words[1]); err == nil {
			err = os.WriteFile(words[2], packed, 0o644)
		}
	case len(words) == 6 && words[0] == "bundle":
		err = writeBundle(words[1], words[2], words[3], words[4], words[5])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// writeCompletions needs only the program's name: the scripts ask the program itself for its commands.
func writeCompletions(folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	root := &cobra.Command{Use: buildinfo.Name}
	for extension, generate := range map[string]func(io.Writer) error{
		".bash": func(to io.Writer) error { return root.GenBashCompletionV2(to, true) },
		".fish": func(to io.Writer) error { return root.GenFishCompletion(to, true) },
		".zsh":  root.GenZshCompletion,
		".ps1":  root.GenPowerShellCompletionWithDesc,
	} {
		var script bytes.Buffer
		if err := errors.Join(generate(&script), os.WriteFile(filepath.Join(folder, buildinfo.Name+extension), script.Bytes(), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
