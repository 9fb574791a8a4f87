package install

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

// A Finding is something that is wrong, with the way to mend it.
type Finding struct {
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

// An EntryState is what one of a client's files says of us.
type EntryState struct {
	Client    string    `json:"client"`
	File      string    `json:"file"`
	Installed bool      `json:"installed"`
	Command   string    `json:"command,omitzero"`
	Args      []string  `json:"args,omitzero"`
	Findings  []Finding `json:"findings,omitzero"`
	// SetUp is set if the file has our entry, or should have.
	SetUp bool `json:"-"`
}

// Inspect checks our entry in each client that is on this machine. It changes nothing.
func Inspect(ctx context.Context, setup Setup) (states []EntryState) {
	for _, c := range Clients() {
		if c.found(setup) {
			for _, path := range c.Files {
				states = append(states, c.inspect(ctx, path, setup))
			}
		}
	}
	return states
}

func (c *Client) inspect(ctx context.Context, path string, setup Setup) EntryState {
	state, again := EntryState{Client: c.Name, File: path}, fmt.Sprintf("Run `vantage-mcp install %s`.", c.Name)
	find := func(fix, format string, args ...any) {
		state.Findings = append(state.Findings, Finding{fmt.Sprintf(format, args...), fix})
	}
	j, _ := ReadJournal(setup.Home)
	state.SetUp = j.Files[path] != nil
	file, err := clientfile.Open(path, c.Syntax)
	if err != nil {
		state.SetUp = state.SetUp || mentionsUs(path)
		find("Mend the file.", "%v", err)
		return state
	}
	entry := file.Get(c.EntryPath()...)
	if state.Installed = IsOurEntry(entry, setup.Program); !state.Installed {
		if state.SetUp {
			find(again, "our entry has gone from %s", path)
		}
		return state
	}
	state.Command, state.Args = entry.Get("command").Str, clientfile.Strings(entry.Get("args"))
	state.SetUp, state.Findings = true, c.Obstacles(file)

	if program, err := exec.LookPath(state.Command); err != nil {
		find(again, "its command cannot be run: %v", err)
	} else if !filepath.IsAbs(state.Command) {
		find(again, "its command, %s, is not a full path, and the client's PATH may differ from this one", state.Command)
	} else if isTemporary(program, setup.Home) {
		find(again, "its command, %s, is in a folder that gets cleared", program)
	} else if !clientfile.SameFile(program, setup.Program) {
		said, _ := exec.CommandContext(ctx, program, "--version").Output()
		if version := strings.TrimSpace(string(said)); !strings.HasSuffix(version, " "+buildinfo.Version()) {
			find(again, "it runs %s (%s), and this is version %s", program, cmp.Or(version, "which gives no version"), buildinfo.Version())
		}
	}
	if !slices.Contains(state.Args, stdioFlag) {
		find(again, "its arguments lack %s", stdioFlag)
	}
	if theirs := cmp.Or(file.Get(c.EntryPath("env", home.Variable)...).Str, defaultHome()); theirs != string(setup.Home) && !clientfile.SameFile(theirs, string(setup.Home)) {
		find(fmt.Sprintf("Set %s to that folder here, or else run `vantage-mcp install %s`.", home.Variable, c.Name), "it uses the home %s, and this command uses %s", theirs, setup.Home)
	}
	if timeout := time.Duration(entry.Get(c.timeoutKey).Float() * float64(c.timeoutUnit)); timeout > 0 && timeout <= setup.Settings.Limits.Wait.Duration {
		find(again, "the client gives up after %v, before limits.wait is over", timeout)
	}
	return state
}

// mentionsUs guesses whether a file that does not parse has our entry.
func mentionsUs(path string) bool {
	text, _ := os.ReadFile(path)
	return strings.Contains(string(text), EntryName)
}

// Sources returns the sources that the entry's flags name.
func (s EntryState) Sources() (only, required []string) {
	only, _ = takeFlag(s.Args, "only")
	required, _ = takeFlag(s.Args, "require")
	return only, required
}

// Obstacles finds the owner's own settings that keep a client from using our entry. They are not ours to change.
func (c *Client) Obstacles(file *clientfile.File) (findings []Finding) {
	if c.rejectsBOM && file.HasBOM() {
		findings = append(findings, Finding{
			fmt.Sprintf("%s starts with a byte order mark, which %s cannot read", file.Path, c.title), "Save it as UTF-8 without one.",
		})
	}
	if setting := c.DisabledBy(file, EntryName); setting != "" {
		findings = append(findings, Finding{fmt.Sprintf("%s is switched off by %s", EntryName, setting), "Change that setting."})
	}
	return findings
}

// DisabledBy names the setting, if any, by which a client does not start a server.
func (c *Client) DisabledBy(file *clientfile.File, name string) string {
	entry := file.Get(c.ServersKey, name)
	isNamed := func(other string) bool { return strings.EqualFold(other, name) }
	switch {
	case entry.Get("enabled").Raw == "false":
		return `"enabled" in ` + file.Path
	case entry.Get("disabled").Bool():
		return `"disabled" in ` + file.Path
	case c.Name != "gemini":
		return ""
	case slices.ContainsFunc(clientfile.Strings(file.Get("mcp", "excluded")), isNamed):
		return "mcp.excluded in " + file.Path
	}
	if allowed := clientfile.Strings(file.Get("mcp", "allowed")); len(allowed) > 0 && !slices.ContainsFunc(allowed, isNamed) {
		return "mcp.allowed in " + file.Path + ", which does not list it"
	}
	switches, err := clientfile.Open(filepath.Join(c.Folder, "mcp-server-enablement.json"), clientfile.JSONC)
	if err == nil && switches.Get(strings.ToLower(name), "enabled").Raw == "false" {
		return switches.Path
	}
	return ""
}
