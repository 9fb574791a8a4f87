package importer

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
	"github.com/vantage-mcp/vantage-mcp/internal/setup/install"
)

// understoodKeys are those of a client's entry that move with it, or that mean nothing behind the hub.
// Any other may be a login or a sandbox, so its server stays.
const understoodKeys = `type command args env env_vars cwd url httpUrl headers http_headers
	timeout tool_timeout_sec startup_timeout_sec startup_timeout_ms supports_parallel_tool_calls
	trust includeTools excludeTools enabled disabled enabled_tools disabled_tools default_tools_approval_mode tools
	description gallery version autoApprove alwaysAllow`

// usualVariables are roughly those that a client passes to a server, if it does not pass all.
const usualVariables = "LANG LC_ALL SHELL TERM TMPDIR TZ DISPLAY WAYLAND_DISPLAY SSH_AUTH_SOCK HTTP_PROXY HTTPS_PROXY NO_PROXY NODE_EXTRA_CA_CERTS SSL_CERT_FILE"

// A clientServer is an entry in a client's file, other than ours.
type clientServer struct {
	client *install.Client
	file   string
	name   string
	entry  gjson.Result
	// project is set if the file is a project's own.
	project *catalog.Project

	config config.Server
	// expandedByClient holds the variables whose values the client fills in, such as ${env:TOKEN}.
	// They move to our entry, under the names that forwardingVariable gives.
	expandedByClient map[string]string
	tools            []*catalog.Tool
	rules            toolRules
	// cannotMove is the reason why it must stay in the client, or nil.
	cannotMove error
}

// variablePattern matches what a client replaces in an entry's texts.
func variablePattern(c *install.Client) *regexp.Regexp {
	switch c.Name {
	case "claude-desktop", "codex":
		return regexp.MustCompile(`^\b$`) // nothing
	case "gemini":
		return regexp.MustCompile(`\$\{[^}]+\}|\$\w+|^%\w+%`)
	}
	return regexp.MustCompile(`\$\{[^}]+\}`)
}

// references matches what translate has to fill in. In a project's entry, that has been rewritten already.
func (s *clientServer) references() *regexp.Regexp {
	if s.project != nil {
		return regexp.MustCompile(`^\b$`) // nothing
	}
	return variablePattern(s.client)
}

// referenced returns the variable that a reference names, and its value in this process.
func referenced(reference string) (name, value string) {
	name, fallback, _ := strings.Cut(strings.TrimPrefix(strings.Trim(reference, "${}%"), "env:"), ":-")
	if name == "userHome" {
		return "HOME", clientfile.UserHome()
	}
	return name, cmp.Or(os.Getenv(name), fallback)
}

// translate fills in the server as the hub's config has it.
func (s *clientServer) translate() error {
	fields, references := s.entry.Map(), s.references()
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
	path := fixed
	if s.client.Name == "vscode" { // it expands a leading ~ in the command, the arguments and the folder
		path = func(text string) string {
			if text == "~" || strings.HasPrefix(text, "~/") || strings.HasPrefix(text, `~\`) {
				text = clientfile.UserHome() + text[1:]
			}
			return fixed(text)
		}
	}
	server := config.Server{Roots: true}
	server.StartTimeout.Duration = time.Duration(cmp.Or(fields["startup_timeout_sec"].Float()*1000, fields["startup_timeout_ms"].Float())) * time.Millisecond
	if address := cmp.Or(fields["httpUrl"].Str, fields["url"].Str); address != "" {
		server.URL, server.Headers = fixed(address), map[string]string{}
		for name, value := range s.entry.Get("[headers,http_headers].0").Map() {
			server.Headers[name] = fixed(value.String())
		}
		s.config = server
		return unresolved
	}
	if server.Command = path(fields["command"].Str); server.Command == "" {
		return cmp.Or(unresolved, errors.New("it has neither a command nor a URL"))
	}
	for _, argument := range clientfile.Strings(fields["args"]) {
		server.Args = append(server.Args, path(argument))
	}
	if server.Cwd = config.ClientFolder; fields["cwd"].Str != "" && fields["cwd"].Str != "${workspaceFolder}" {
		if server.Cwd = path(fields["cwd"].Str); !filepath.IsAbs(server.Cwd) {
			return cmp.Or(unresolved, errors.New("its cwd is relative"))
		}
	}
	s.config = server
	return cmp.Or(unresolved, s.translateVariables())
}

// forwardingVariable names the variable of our entry that passes a value on to one source. Under its own name, that would reach every
// server that takes all variables; those that start with VANTAGE_ reach only one that asks.
func forwardingVariable(source, name string) string {
	return fmt.Sprintf("VANTAGE_%s_%.8s", name, install.Digest([]byte(source)))
}

func (s *clientServer) translateVariables() error {
	references := s.references()
	s.config.ClientEnv = []string{config.AllVariables}
	if s.client.Name == "claude-desktop" || s.client.Name == "codex" {
		s.config.ClientEnv = strings.Fields(usualVariables)
	}
	s.config.Env, s.expandedByClient = map[string]string{}, map[string]string{}
	for name, value := range s.entry.Get("env").Map() {
		text := value.String()
		if s.client.Name == "vscode" && value.Type == gjson.Null { // it removes such a variable from those that the server inherits
			s.config.UnsetEnv = append(s.config.UnsetEnv, name)
			continue
		} else if s.client.Name == "vscode" && config.IsSameVariable(name, "PATH") { // it appends to its own
			name, text = "PATH", "${env:PATH}"+string(filepath.ListSeparator)+text
		}
		target, _ := referenced(text)
		isItself := references.FindString(text) == text && target == name && !strings.Contains(text, ":-")
		switch {
		case !references.MatchString(text):
			s.config.Env[name] = text
		case isItself && s.client.Name != "gemini" && !strings.HasPrefix(name, "VANTAGE_"):
			// It is passed on anyway. Gemini CLI withholds keys from a server that does not name them.
		case strings.Contains(text, "${input:") || strings.Contains(text, "${command:"):
			return fmt.Errorf("the client asks for its %s", name)
		default:
			s.expandedByClient[name] = text
		}
	}
	slices.Sort(s.config.UnsetEnv)
	for _, variable := range s.entry.Get("env_vars").Array() {
		if variable.Type != gjson.String {
			return errors.New("its env_vars come from elsewhere")
		}
		s.config.ClientEnv = append(s.config.ClientEnv, variable.Str)
	}
	// A client lets an entry's own value win, and the hub a variable that is named.
	s.config.ClientEnv = slices.DeleteFunc(s.config.ClientEnv, func(name string) bool {
		_, isSet := s.config.Env[name]
		return isSet
	})
	return nil
}

// digest is the same for the same server in two clients.
func (s *clientServer) digest() string {
	c := s.config
	text := fmt.Appendf(nil, "%q %q %q %q %q %q %q", c.Command, c.Args, c.Cwd, c.Env, slices.Sorted(maps.Keys(s.expandedByClient)), c.URL, c.Headers)
	return install.Digest(append(text, strings.Join(c.UnsetEnv, " ")...))
}

// withFullPaths returns the server with the full path of its command and this PATH, so that the hub can list its tools for any client.
func (s *clientServer) withFullPaths() config.Server {
	server := s.config
	server.Env = maps.Clone(server.Env)
	if _, own := server.Env["PATH"]; server.URL == "" && !own && s.expandedByClient["PATH"] == "" {
		server.Env["PATH"] = os.Getenv("PATH")
		if program, err := exec.LookPath(server.Command); err == nil && filepath.IsAbs(program) {
			server.Command = program
		}
	}
	return server
}

// forTrial fills in the variables that the client would expand, from this process.
func (s *clientServer) forTrial() config.Server {
	server := s.withFullPaths()
	for name, text := range s.expandedByClient {
		server.Env[name] = variablePattern(s.client).ReplaceAllStringFunc(text, func(reference string) string {
			_, value := referenced(reference)
			return value
		})
	}
	return server
}
