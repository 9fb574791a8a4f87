package install

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/setup/clientfile"
)

// understoodKeys are those of a client's entry that move with it, or that mean nothing behind the hub.
// Any other may be a login or a sandbox, so its server stays.
const understoodKeys = `type command args env env_vars cwd url httpUrl headers http_headers
	timeout tool_timeout_sec startup_timeout_sec startup_timeout_ms supports_parallel_tool_calls
	trust includeTools excludeTools enabled disabled enabled_tools disabled_tools default_tools_approval_mode tools
	description gallery version autoApprove alwaysAllow`

// usualVariables are about what a client passes on if it does not pass everything.
const usualVariables = "LANG LC_ALL SHELL TERM TMPDIR TZ DISPLAY WAYLAND_DISPLAY SSH_AUTH_SOCK HTTP_PROXY HTTPS_PROXY NO_PROXY NODE_EXTRA_CA_CERTS SSL_CERT_FILE"

// A foreign server is another entry in a client's file.
type foreign struct {
	client *client
	file   string
	name   string
	entry  gjson.Result

	server config.Server
	// deferred are its variables whose values the client works out. They move to our entry, each under its carrier's name.
	deferred map[string]string
	tools    []*catalog.Tool
	rules    toolRules
	// stays says why it cannot move.
	stays error
}

// references matches what a client replaces in an entry's texts.
func (c *client) references() *regexp.Regexp {
	switch c.name {
	case "claude-desktop", "codex":
		return regexp.MustCompile(`^\b$`) // nothing
	case "gemini":
		return regexp.MustCompile(`\$\{[^}]+\}|\$\w+|^%\w+%`)
	}
	return regexp.MustCompile(`\$\{[^}]+\}`)
}

// referenced returns the variable that a reference names, and its value in this process.
func referenced(reference string) (name, value string) {
	name, fallback, _ := strings.Cut(strings.TrimPrefix(strings.Trim(reference, "${}%"), "env:"), ":-")
	if name == "userHome" {
		return "HOME", userHome()
	}
	return name, cmp.Or(os.Getenv(name), fallback)
}

// translate fills in the server as the hub's config has it.
func (f *foreign) translate() error {
	fields, references := f.entry.Map(), f.client.references()
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(strings.Fields(understoodKeys), key) {
			return fmt.Errorf("its setting %q cannot move", key)
		}
	}
	var unresolved error
	fixed := func(text string) string {
		return references.ReplaceAllStringFunc(text, func(reference string) string {
			name, value := referenced(reference)
			if name != "HOME" && name != "USERPROFILE" || value == "" {
				unresolved = fmt.Errorf("only the client can fill in %s there", reference)
			}
			return value
		})
	}
	server := config.Server{Roots: true}
	server.StartTimeout.Duration = time.Duration(cmp.Or(fields["startup_timeout_sec"].Float()*1000, fields["startup_timeout_ms"].Float())) * time.Millisecond
	if address := cmp.Or(fields["httpUrl"].Str, fields["url"].Str); address != "" {
		server.URL, server.Headers = fixed(address), map[string]string{}
		for name, value := range f.entry.Get("[headers,http_headers].0").Map() {
			server.Headers[name] = fixed(value.String())
		}
		f.server = server
		return unresolved
	}
	if server.Command = fixed(fields["command"].Str); server.Command == "" {
		return cmp.Or(unresolved, errors.New("it has neither a command nor a URL"))
	}
	for _, argument := range clientfile.Strings(fields["args"]) {
		server.Args = append(server.Args, fixed(argument))
	}
	if server.Cwd = config.ClientFolder; fields["cwd"].Str != "" && fields["cwd"].Str != "${workspaceFolder}" {
		if server.Cwd = fixed(fields["cwd"].Str); !filepath.IsAbs(server.Cwd) {
			return cmp.Or(unresolved, errors.New("its cwd is relative"))
		}
	}
	f.server = server
	return cmp.Or(unresolved, f.translateVariables())
}

// carrier names the variable of our entry that holds a deferred one. Under its own name, that would reach every
// server that takes all variables; those that start with VANTAGE_ reach only one that asks.
func carrier(source, name string) string {
	return fmt.Sprintf("VANTAGE_%s_%.8s", name, digest([]byte(source)))
}

func (f *foreign) translateVariables() error {
	references := f.client.references()
	f.server.ClientEnv = []string{config.AllVariables}
	if f.client.name == "claude-desktop" || f.client.name == "codex" {
		f.server.ClientEnv = strings.Fields(usualVariables)
	}
	f.server.Env, f.deferred = map[string]string{}, map[string]string{}
	for name, value := range f.entry.Get("env").Map() {
		text := value.String()
		target, _ := referenced(text)
		isItself := references.FindString(text) == text && target == name && !strings.Contains(text, ":-")
		switch {
		case !references.MatchString(text):
			f.server.Env[name] = text
		case isItself && f.client.name != "gemini" && !strings.HasPrefix(name, "VANTAGE_"):
			// It is passed on anyway. Gemini CLI withholds keys from a server that does not name them.
		case strings.Contains(text, "${input:") || strings.Contains(text, "${command:"):
			return fmt.Errorf("the client asks for its %s", name)
		default:
			f.deferred[name] = text
		}
	}
	for _, variable := range f.entry.Get("env_vars").Array() {
		if variable.Type != gjson.String {
			return errors.New("its env_vars come from elsewhere")
		}
		f.server.ClientEnv = append(f.server.ClientEnv, variable.Str)
	}
	// A client lets an entry's own value win, and the hub a variable that is named.
	f.server.ClientEnv = slices.DeleteFunc(f.server.ClientEnv, func(name string) bool {
		_, isSet := f.server.Env[name]
		return isSet
	})
	return nil
}

// definition is the same for the same server in two clients.
func (f *foreign) definition() string {
	s := f.server
	return digest(fmt.Appendf(nil, "%q %q %q %q %q %q %q", s.Command, s.Args, s.Cwd, s.Env, slices.Sorted(maps.Keys(f.deferred)), s.URL, s.Headers))
}

// pinned returns the server with the full path of its command and this PATH, so that the hub can list its tools for any client.
func (f *foreign) pinned() config.Server {
	server := f.server
	server.Env = maps.Clone(server.Env)
	if _, own := server.Env["PATH"]; server.URL == "" && !own && f.deferred["PATH"] == "" {
		server.Env["PATH"] = os.Getenv("PATH")
		if program, err := exec.LookPath(server.Command); err == nil && filepath.IsAbs(program) {
			server.Command = program
		}
	}
	return server
}

// forTrial fills in the deferred variables from this process.
func (f *foreign) forTrial() config.Server {
	server := f.pinned()
	for name, text := range f.deferred {
		server.Env[name] = f.client.references().ReplaceAllStringFunc(text, func(reference string) string {
			_, value := referenced(reference)
			return value
		})
	}
	return server
}
