package child

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

const (
	commandLineVariable = "VANTAGE_COMMAND_LINE"
	maxCommandLine      = 8000 // cmd.exe takes 8191 characters
)

// runBatchFileThroughCmd makes the arguments of a .cmd or .bat file, such as npx.cmd, reach it as text.
//
// Windows hands such a file's command line to cmd.exe, which does not know the quoting that os/exec uses. Nothing
// escapes a percent sign there, but cmd.exe expands variables only once, so the line is passed in a variable.
func runBatchFileThroughCmd(command *exec.Cmd) error {
	if extension := strings.ToLower(filepath.Ext(strings.TrimRight(command.Path, ". "))); extension != ".cmd" && extension != ".bat" {
		return nil
	}
	line := `"` + command.Path + `"`
	for _, argument := range command.Args[1:] {
		line += " " + quoteForCmd(argument)
	}
	if strings.ContainsAny(line, "\r\n") || len(line) > maxCommandLine {
		return errors.New("a .cmd or .bat file cannot be given a line break, or more than 8000 characters of arguments; " +
			"put that value in a variable or a file, or start the program that the file starts")
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	command.Env = append(command.Environ(), commandLineVariable+"="+line)
	command.Path = filepath.Join(system, "cmd.exe")
	command.SysProcAttr.CmdLine = `cmd.exe /d /v:off /s /c "%` + commandLineVariable + `%"`
	return nil
}

// quoteForCmd quotes an argument so that both cmd.exe and the C runtime of the program behind it read it whole.
// A quote is doubled, because to cmd.exe a quote after a backslash would still end the quoted text.
func quoteForCmd(argument string) string {
	if argument != "" && !strings.ContainsAny(argument, " \t\"&|<>^()%!,;=`'") {
		return argument
	}
	var quoted strings.Builder
	backslashes := 0
	for _, character := range argument {
		if character == '"' {
			quoted.WriteString(strings.Repeat(`\`, backslashes) + `"`)
		}
		if backslashes++; character != '\\' {
			backslashes = 0
		}
		quoted.WriteRune(character)
	}
	return `"` + quoted.String() + strings.Repeat(`\`, backslashes) + `"`
}
