package cli

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
)

func (a *app) callCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "call NAME [JSON]",
		Short: "Call a tool",
		Long: `Call a tool with a JSON object of arguments; - reads it from stdin.

The text of the result is printed, or with --json the whole MCP result. The exit status is 1 if the call failed.`,
		Example: `  vantage-mcp call files__read_text_file '{"path": "/data/notes.md"}'`,
		Args:    takes(1, 2),
	}
	a.callerFlags(command)
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, words []string) error {
		arguments, err := argumentsOf(words[1:])
		if err != nil {
			return err
		}
		// A person may need minutes to approve, while a program may have a time-out to beat.
		result, err := a.callAndWait(command.Context(), words[0], arguments, atTerminal())
		switch {
		case err != nil:
			return err
		case *asJSON:
			if sayData(string(result.Wire)); result.IsError {
				return errReported
			}
		case result.IsError:
			return reportFailure(result.Text())
		default:
			showResult(result)
		}
		return nil
	}
	return command
}

// argumentsOf checks the depth here, as arguments that are far too deep could not even be sent to the hub.
func argumentsOf(words []string) (arguments jsontext.Value, err error) {
	if len(words) > 0 {
		if arguments = jsontext.Value(words[0]); words[0] == "-" {
			if arguments, err = readAll(stdin()); err != nil {
				return nil, err
			}
		}
	}
	if len(bytes.TrimSpace(arguments)) == 0 {
		return jsontext.Value("{}"), nil
	}
	scanner := wire.Scan(arguments, wire.MaxDepth)
	if err := scanner.Skip(); err != nil {
		return nil, fmt.Errorf(`the arguments are %w; write an object such as '{"path": "a.txt"}', or - to read one from stdin`, err)
	}
	if err := scanner.End(); failure.Is(err, failure.TooLarge) {
		return nil, fmt.Errorf("too_large: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the arguments are %w", err)
	}
	return arguments, nil
}

func showResult(result *catalog.Result) {
	if text := result.Text(); text != "" {
		sayData(text)
	} else if structured := gjson.GetBytes(result.Wire, catalog.StructuredPart); structured.Exists() {
		sayData(structured.Raw)
	}
	for _, block := range gjson.GetBytes(result.Wire, "content").Array() {
		if !block.Get("text").Exists() && !block.Get("resource.text").Exists() {
			note("[a block of type %s; --json shows it]", block.Get("type").Str)
		}
	}
}
