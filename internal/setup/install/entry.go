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

// isOurs tells our entry from another server that has its name, or a program with a name like ours.
func isOurs(entry gjson.Result, program string) bool {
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

func defaultHome() string { return filepath.Join(userHome(), ".vantage-mcp") }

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

// writeEntry sets our own keys, and leaves those that the owner has added.
func (c *client) writeEntry(file *clientfile.File, setup Setup) error {
	old := file.Get(c.entry()...)
	if old.Exists() && !isOurs(old, setup.Program) {
		return fmt.Errorf("%s has another server named %q; rename that one", file.Path, EntryName)
	}
	if c.typed {
		file.Set(c.entry("type"), "stdio")
	}
	file.Set(c.entry("command"), setup.Program)
	file.Set(c.entry("args"), setup.arguments(clientfile.Strings(old.Get("args"))))
	variables := setup.environment()
	if variables[home.Variable] == "" && file.Get(c.entry("env", home.Variable)...).Str != string(setup.Home) {
		file.Remove(c.entry("env", home.Variable))
	}
	c.setVariables(file, variables)
	if c.timeout != "" {
		// The hub answers "not yet" after limits.wait, which must come first.
		enough := int64(max(10*time.Minute, setup.Settings.Limits.Wait.Duration+time.Minute) / c.timeoutUnit)
		if old.Get(c.timeout).Int() < enough {
			file.Set(c.entry(c.timeout), enough)
		}
	}
	if setup.Allow && c.allow != nil && c.allow.key != "" {
		file.Set(c.entry(c.allow.key), c.allow.value)
	}
	return file.Check()
}

func (c *client) setVariables(file *clientfile.File, variables map[string]string) {
	if len(variables) > 0 && c.syntax == clientfile.TOML && !file.Get(c.entry("env")...).Exists() {
		file.Set(c.entry("env"), variables) // inline, so that our entry is one table
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		file.Set(c.entry("env", name), variables[name])
	}
}

// byHand adds to the reason why a file was left alone what the owner can paste into it.
func (c *client) byHand(cause error, setup Setup) error {
	sample := clientfile.New(c.syntax)
	c.writeEntry(sample, setup) //nolint:errcheck // an empty file takes any entry
	return fmt.Errorf("%w\nThe file was left alone. Mend it and run this again, or add this to it:\n%s", cause, strings.TrimSpace(string(sample.Text())))
}

// SampleEntry is the entry in the form that most clients take.
func SampleEntry(setup Setup) string {
	sample := clientfile.New(clientfile.JSON)
	(&client{servers: "mcpServers"}).writeEntry(sample, setup) //nolint:errcheck // an empty file takes any entry
	return string(sample.Text())
}

func (c *client) install(_ context.Context, setup Setup) (string, error) {
	var r report
	return r.withJournal(setup, func(j *journal) {
		for _, path := range c.files {
			if err := c.installIn(path, setup, j, &r); err != nil {
				r.errs = append(r.errs, c.byHand(err, setup))
			}
		}
		if setup.Allow && len(r.errs) == 0 {
			r.errs = append(r.errs, c.allowByList(setup, j, &r))
		}
		if r.changed {
			r.add("%s", c.restart)
		}
	})
}

func (c *client) installIn(path string, setup Setup, j *journal, r *report) error {
	file, err := clientfile.Open(path, c.syntax)
	if err != nil {
		return err
	}
	done := "added to"
	if file.Get(c.entry()...).Exists() {
		done = "updated in"
	}
	if err := c.writeEntry(file, setup); err != nil {
		return err
	}
	if !file.Changed() {
		r.add("already in %s.", path)
	}
	if err := r.save(setup, file, done, func() error { return j.save(c, file, nil) }); err != nil {
		return err
	}
	for _, obstacle := range c.obstacles(file) {
		r.add("But %s. %s", obstacle.Problem, obstacle.Fix)
	}
	return nil
}

// asks reports whether the client has an allowance that is not given yet.
func (c *client) asks() bool {
	if c.allow == nil {
		return false
	}
	file, err := clientfile.Open(cmp.Or(c.allow.file, c.files[0]), c.syntax)
	switch {
	case err != nil:
		return true
	case c.allow.file != "":
		return !slices.Contains(clientfile.Strings(file.Get(c.allow.list...)), c.allow.item)
	}
	return file.Get(c.entry(c.allow.key)...).Value() != c.allow.value
}

func (c *client) allowByList(setup Setup, j *journal, r *report) error {
	if c.allow == nil || c.allow.file == "" {
		return nil
	}
	file, err := clientfile.Open(c.allow.file, c.syntax)
	if err == nil {
		file.AddItem(c.allow.list, c.allow.item)
		err = r.save(setup, file, "allowed in", func() error { return j.save(c, file, nil) })
	}
	if err != nil {
		return fmt.Errorf("%w\nThe file was left alone. Add %q to %s in it", err, c.allow.item, strings.Join(c.allow.list, "."))
	}
	return nil
}
