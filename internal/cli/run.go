package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/agent/script/python"
	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a Python script that calls tools",
		Long: `Run a Python script in the sandbox, as the tool execute does; - reads it from stdin.

What it printed is shown when it ends, and then its result: a string as it is, any other value as JSON.
With --json the answer of execute is printed instead. The exit status is 1 if the script failed.`,
		Example: `  echo 'return await call_tool("vantage_status")' | vantage-mcp run -`,
		Args:    takes(1, 1),
	}
	a.callerFlags(command)
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, words []string) error {
		code, err := readScript(words[0])
		if err != nil {
			return err
		}
		result, err := a.awaitScript(command.Context(), code)
		switch {
		case err != nil:
			return err
		case result.IsError && *asJSON:
			sayData(result.Text())
			return errReported
		case result.IsError:
			return reportFailure(result.Text())
		}
		answer, err := a.withStoredParts(command.Context(), result.Text())
		if err != nil {
			return err
		}
		if shown := len(result.Pictures()); shown > 0 {
			note("[the script showed %d picture(s), which only an MCP client displays]", shown)
		}
		if *asJSON {
			sayData(answer)
			return nil
		}
		if printed := gjson.Get(answer, "stdout").Str; printed != "" {
			sayData(printed)
		}
		if value := gjson.Get(answer, "result"); value.Type == gjson.String {
			sayData(value.Str)
		} else if value.Type != gjson.Null {
			sayData(value.Raw)
		}
		return nil
	}
	return command
}

func readScript(path string) (string, error) {
	var from io.Reader = stdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		defer file.Close()
		from = asText(file)
	}
	code, err := readAll(from)
	if err == nil && !utf8.Valid(code) {
		err = errors.New("the script is not UTF-8; save it in that encoding")
	}
	return string(code), err
}

// awaitScript waits for as long as the script takes, since a shell has no timeout to beat.
func (a *app) awaitScript(ctx context.Context, code string) (*catalog.Result, error) {
	defer time.AfterFunc(time.Second, func() {
		if !python.IsBuilt(script.CacheFolder(a.home)) {
			note("Preparing Python. This takes some seconds, and only the first time.")
		}
	}).Stop()
	return a.callAndWait(ctx, "execute", map[string]string{"code": code}, true)
}

// withStoredParts puts back what the hub stored instead of sending: the whole answer, or members of it.
func (a *app) withStoredParts(ctx context.Context, answer string) (string, error) {
	notice := gjson.Parse(answer)
	if !notice.Get("stored").Exists() {
		return answer, nil
	}
	whole := rawjson.DropMembers([]byte(answer), func(name string) bool { return name == "stored" || name == "also_stored" || name == "next" })
	members := map[string][]byte{}
	for _, stored := range append(notice.Get("also_stored").Array(), notice.Get("stored")) {
		text, err := a.readStored(ctx, stored.Get("id").Str)
		if err != nil {
			return "", fmt.Errorf("the script ran, but its answer cannot be read: %w", err)
		}
		switch part := stored.Get("part").Str; {
		case part == "":
			whole = []byte(text)
		case strings.HasPrefix(stored.Get("shape").Str, "text"):
			members[part] = wire.Quote(text)
		default:
			members[part] = []byte(text)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		whole = rawjson.SetMember(whole, name, members[name])
	}
	return string(whole), nil
}
