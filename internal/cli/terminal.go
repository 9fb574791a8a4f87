package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/transform"

	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/vantage-mcp/vantage-mcp/internal/data/display"
	"github.com/vantage-mcp/vantage-mcp/internal/data/wire"
	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

// Results go to stdout; notes, prompts and errors go to stderr. Much of the text comes from agents
// and servers, so all of it passes through package display.

// say prints a line of the result.
func say(format string, args ...any) { fmt.Println(display.Text(fmt.Sprintf(format, args...))) }

// note prints a line that is not part of the result.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, display.Text(fmt.Sprintf(format, args...)))
}

func sayTable(rows [][]string) {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, display.Line(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	columns.Flush()
	for line := range strings.Lines(table.String()) {
		fmt.Println(strings.TrimRight(line, " \n"))
	}
}

// sayData prints a tool's text: exactly for a program, harmlessly for a person.
func sayData(text string) {
	if term.IsTerminal(int(os.Stdout.Fd())) {
		text = display.Text(strings.ReplaceAll(text, "\r\n", "\n"))
	}
	fmt.Println(strings.TrimSuffix(text, "\n"))
}

func sayJSON(value any) error {
	encoded, err := json.Marshal(value, socket.Lenient())
	if err == nil {
		sayData(string(encoded))
	}
	return err
}

func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON, for programs")
}

// asText reads UTF-8, or what a byte order mark announces, as files and PowerShell's pipes may have one.
func asText(from io.Reader) io.Reader {
	return transform.NewReader(from, textunicode.BOMOverride(transform.Nop))
}

var stdin = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(asText(os.Stdin)) })

// readAll reads no more than a request may hold.
func readAll(from io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(from, wire.MaxMessage+1))
	if len(data) > wire.MaxMessage {
		return nil, fmt.Errorf("too_large: the input is larger than %d MiB", wire.MaxMessage>>20)
	}
	return data, err
}

func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// askHidden reads a line from the terminal without showing it, or else from stdin.
func askHidden(prompt string) (string, error) {
	if atTerminal() {
		fmt.Fprint(os.Stderr, prompt, ": ")
		defer fmt.Fprintln(os.Stderr)
		line, err := term.ReadPassword(int(os.Stdin.Fd()))
		return string(line), err
	}
	line, err := stdin().ReadString('\n')
	if errors.Is(err, io.EOF) {
		if line == "" {
			return "", fmt.Errorf("no %s was given: run this in a terminal, or put it on a line of stdin", strings.ToLower(prompt))
		}
		err = nil
	}
	return strings.TrimRight(line, "\r\n"), err
}
