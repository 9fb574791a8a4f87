package install

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/agent/script"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
	"github.com/vantage-mcp/vantage-mcp/internal/system/buildinfo"
	"github.com/vantage-mcp/vantage-mcp/internal/system/desktop"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/system/secrets"
)

const stdioFlag = "--stdio"

// IsOurEntry reports whether an entry runs vantage-mcp. Its name proves nothing, as another server may have the same.
func IsOurEntry(entry gjson.Result, program string) bool {
	command := entry.Get("command").Str
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(command)), ".exe")
	return name == buildinfo.Name ||
		slices.Contains(clientfile.Strings(entry.Get("args")), stdioFlag) && (command == program || strings.HasPrefix(name, buildinfo.Name))
}

// takeFlag returns the values of a flag, and the other arguments.
func takeFlag(arguments []string, name string) (values, others []string) {
	for i := 0; i < len(arguments); i++ {
		value, joined := strings.CutPrefix(arguments[i], "--"+name+"=")
		switch {
		case joined:
		case arguments[i] == "--"+name && i+1 < len(arguments):
			i++
			value = arguments[i]
		default:
			others = append(others, arguments[i])
			continue
		}
		values = append(values, strings.Split(value, ",")...)
	}
	return values, others
}

// arguments applies the flags to those that an entry has.
func (s Setup) arguments(arguments []string) []string {
	if !slices.Contains(arguments, stdioFlag) {
		arguments = append([]string{stdioFlag}, arguments...)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Flags)) {
		if old, others := takeFlag(arguments, name); strings.Join(old, ",") != s.Flags[name] {
			if arguments = others; s.Flags[name] != "" {
				arguments = append(arguments, "--"+name, s.Flags[name])
			}
		}
	}
	return arguments
}

func defaultHome() string { return filepath.Join(clientfile.UserHome(), home.DefaultName) }

// environment holds our own variables, which clients would not pass on. None of them is a secret.
func (s Setup) environment() map[string]string {
	variables := map[string]string{}
	if string(s.Home) != defaultHome() {
		variables[home.Variable] = string(s.Home)
	}
	for _, name := range []string{script.CacheVariable, secrets.KeychainVariable, config.PortVariable, desktop.Variable} {
		if value := os.Getenv(name); value != "" {
			variables[name] = value
		}
	}
	return variables
}

// WriteEntry sets our own keys, and leaves those that the owner has added.
func (c *Client) WriteEntry(file *clientfile.File, setup Setup) error {
	old := file.Get(c.EntryPath()...)
	if old.Exists() && !IsOurEntry(old, setup.Program) {
		return fmt.Errorf("%s has another server named %q; rename that one", file.Path, EntryName)
	}
	if c.needsType {
		file.Set(c.EntryPath("type"), "stdio")
	}
	file.Set(c.EntryPath("command"), setup.Program)
	file.Set(c.EntryPath("args"), setup.arguments(clientfile.Strings(old.Get("args"))))
	variables := setup.environment()
	if variables[home.Variable] == "" && file.Get(c.EntryPath("env", home.Variable)...).Str != string(setup.Home) {
		file.Remove(c.EntryPath("env", home.Variable))
	}
	c.SetVariables(file, variables)
	if c.timeoutKey != "" {
		// The hub answers "not yet" after limits.wait, which must come first.
		enough := int64(max(10*time.Minute, setup.Settings.Limits.Wait.Duration+time.Minute) / c.timeoutUnit)
		if old.Get(c.timeoutKey).Int() < enough {
			file.Set(c.EntryPath(c.timeoutKey), enough)
		}
	}
	if setup.Allow && c.autoApproval != nil && c.autoApproval.key != "" {
		file.Set(c.EntryPath(c.autoApproval.key), c.autoApproval.value)
	}
	return file.Check()
}

// SetVariables adds environment variables to our entry.
func (c *Client) SetVariables(file *clientfile.File, variables map[string]string) {
	if len(variables) > 0 && c.Syntax == clientfile.TOML && !file.Get(c.EntryPath("env")...).Exists() {
		file.Set(c.EntryPath("env"), variables) // inline, so that our entry is one table
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		file.Set(c.EntryPath("env", name), variables[name])
	}
}

// withManualSteps extends an error about a file with the entry that the owner can paste into it.
func (c *Client) withManualSteps(cause error, setup Setup) error {
	sample := clientfile.New(c.Syntax)
	c.WriteEntry(sample, setup) //nolint:errcheck // an empty file takes any entry
	return fmt.Errorf("%w\nThe file was left alone. Mend it and run this again, or add this to it:\n%s", cause, strings.TrimSpace(string(sample.Text())))
}

// SampleEntry is the entry in the form that most clients take.
func SampleEntry(setup Setup) string {
	sample := clientfile.New(clientfile.JSON)
	(&Client{ServersKey: "mcpServers"}).WriteEntry(sample, setup) //nolint:errcheck // an empty file takes any entry
	return string(sample.Text())
}

func (c *Client) install(_ context.Context, setup Setup) (string, error) {
	var r Report
	return r.WithJournal(setup, func(j *Journal) {
		for _, path := range c.Files {
			if err := c.installIn(path, setup, j, &r); err != nil {
				r.Errors = append(r.Errors, c.withManualSteps(err, setup))
			}
		}
		if setup.Allow && len(r.Errors) == 0 {
			r.Errors = append(r.Errors, c.AddToAllowList(setup, j, &r))
		}
		if r.changed {
			r.Add("%s", c.RestartHint)
		}
	})
}

func (c *Client) installIn(path string, setup Setup, j *Journal, r *Report) error {
	file, err := clientfile.Open(path, c.Syntax)
	if err != nil {
		return err
	}
	done := "added to"
	if file.Get(c.EntryPath()...).Exists() {
		done = "updated in"
	}
	if err := c.WriteEntry(file, setup); err != nil {
		return err
	}
	if !file.Changed() {
		r.Add("already in %s.", path)
	}
	if err := r.save(setup, file, done, func() error { return j.SaveFile(c, file, nil) }); err != nil {
		return err
	}
	for _, obstacle := range c.Obstacles(file) {
		r.Add("But %s. %s", obstacle.Problem, obstacle.Fix)
	}
	return nil
}

// asks reports whether the client has an auto-approval setting that is not yet on for us.
func (c *Client) asks() bool {
	if c.autoApproval == nil {
		return false
	}
	file, err := clientfile.Open(cmp.Or(c.autoApproval.file, c.Files[0]), c.Syntax)
	switch {
	case err != nil:
		return true
	case c.autoApproval.file != "":
		return !slices.Contains(clientfile.Strings(file.Get(c.autoApproval.list...)), c.autoApproval.item)
	}
	return file.Get(c.EntryPath(c.autoApproval.key)...).Value() != c.autoApproval.value
}

// AddToAllowList lets the client call our tools without asking, if it keeps that setting in a list in another file.
func (c *Client) AddToAllowList(setup Setup, j *Journal, r *Report) error {
	if c.autoApproval == nil || c.autoApproval.file == "" {
		return nil
	}
	file, err := clientfile.Open(c.autoApproval.file, c.Syntax)
	if err == nil {
		file.AddItem(c.autoApproval.list, c.autoApproval.item)
		err = r.save(setup, file, "allowed in", func() error { return j.SaveFile(c, file, nil) })
	}
	if err != nil {
		return fmt.Errorf("%w\nThe file was left alone. Add %q to %s in it", err, c.autoApproval.item, strings.Join(c.autoApproval.list, "."))
	}
	return nil
}

// AddToOnlyFlag lets our entry reach one more source, if the entry is limited to some by --only.
func (c *Client) AddToOnlyFlag(file *clientfile.File, source string) {
	arguments := clientfile.Strings(file.Get(c.EntryPath("args")...))
	if only, _ := takeFlag(arguments, "only"); len(only) > 0 && !slices.Contains(only, source) {
		widened := Setup{Flags: map[string]string{"only": strings.Join(append(only, source), ",")}}
		file.Set(c.EntryPath("args"), widened.arguments(arguments))
	}
}
