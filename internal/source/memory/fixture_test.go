package memory

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestMain(m *testing.M) {
	// Git must not see this machine's settings.
	for _, variable := range []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Owner", "GIT_COMMITTER_NAME=Owner", "EMAIL=owner@example.com"} {
		name, value, _ := strings.Cut(variable, "=")
		os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

type args = map[string]any

// A machine is a home with a running source.
type machine struct {
	testing.TB
	options Options
	source  *Source
	folder  string // the brain's
}

func newMachine(t testing.TB, settings Settings) *machine {
	testkit.Need(t, "git")
	m := &machine{TB: t, options: Options{Home: home.Dir(t.TempDir()), Settings: settings}}
	m.source = New(m.options)
	m.folder = m.source.Folder(&catalog.Caller{})
	t.Cleanup(func() { m.source.Close() })
	return m
}

func (m *machine) restart() {
	m.source.Close()
	m.source = New(m.options)
}

// callerOf returns an agent of the owner. One that is named like "a@shop" works in a project, and "token" has a named token.
func callerOf(agent string) *catalog.Caller {
	client, project, _ := strings.Cut(agent, "@")
	caller := &catalog.Caller{Agent: agent, Client: client}
	if project != "" {
		caller.Project = &catalog.Project{Name: project}
	}
	if agent == "token" {
		caller.Principal.Name = "bot"
	}
	return caller
}

// try calls a tool as the gate does, and also returns the call's category.
func (m *machine) try(agent, name string, arguments args) (gjson.Result, catalog.Category, error) {
	encoded, _ := rawjson.Marshal(arguments)
	for _, tool := range m.source.Listing().Tools {
		if tool.Name != "vant_"+name {
			continue
		}
		call := &catalog.Call{Caller: callerOf(agent), Arguments: encoded, Category: tool.Category}
		if tool.Prepare != nil {
			if err := tool.Prepare(m.Context(), call); err != nil {
				return gjson.Result{}, call.Category, err
			}
		}
		result, err := tool.Run(m.Context(), call)
		if err != nil {
			return gjson.Result{}, call.Category, err
		}
		testkit.CheckReturns(m, name, tool.Returns.Full, result.Object)
		return gjson.ParseBytes(result.Object), call.Category, nil
	}
	panic("no tool " + name)
}

func (m *machine) call(agent, name string, arguments args) gjson.Result {
	m.Helper()
	answer, _, err := m.try(agent, name, arguments)
	if err != nil {
		m.Fatalf("%s %.200v: %v", name, arguments, err)
	}
	return answer
}

func (m *machine) refused(token failure.Token, words, agent, name string, arguments args) (evidence any) {
	m.Helper()
	_, _, err := m.try(agent, name, arguments)
	if !failure.Is(err, token) || !strings.Contains(err.Error(), words) || failure.From(err).SourceFault {
		m.Fatalf("%s %.200v gave %v, want %s with %q", name, arguments, err, token, words)
	}
	return failure.From(err).Evidence
}

func (m *machine) set(agent, file, content string) gjson.Result {
	m.Helper()
	return m.call(agent, "set_memory", args{"file": file, "content": content})
}

func (m *machine) commit(agent, file, content string) gjson.Result {
	m.Helper()
	return m.call(agent, "set_memory", args{"file": file, "content": content, "commit": true})
}

func (m *machine) get(agent, file string) string {
	m.Helper()
	return m.call(agent, "get_memory", args{"files": []string{file}}).Map()[file].String()
}

func (m *machine) found(agent, query string) string {
	m.Helper()
	return m.call(agent, "search", args{"query": query}).Get("results.#.file").Raw
}

func (m *machine) equal(got, want string) {
	m.Helper()
	if got != want {
		m.Errorf("got %q, want %q", got, want)
	}
}

func (m *machine) path(file string) string { return filepath.Join(m.folder, "models", "public", file) }

// byHand writes a file as a person's editor does.
func (m *machine) byHand(file, content string) {
	m.Helper()
	m.must(os.MkdirAll(filepath.Dir(m.path(file)), 0o777))
	m.must(os.WriteFile(m.path(file), []byte(content), 0o666))
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) git(arguments ...string) string {
	m.Helper()
	return git(m, m.folder, arguments...)
}

func git(t testing.TB, folder string, arguments ...string) string {
	t.Helper()
	output, err := exec.Command(testkit.Need(t, "git"), append([]string{"-C", folder, "-c", "maintenance.auto=false"}, arguments...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", arguments, err, output)
	}
	return strings.TrimRight(string(output), "\n")
}

// clean checks that git finds the repository sound and nothing uncommitted.
func (m *machine) clean() {
	m.Helper()
	m.equal(m.git("fsck", "--strict", "--no-dangling"), "")
	m.equal(m.git("status", "--porcelain"), "")
}

func (m *machine) await(what string, condition func() bool) {
	m.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.Fatalf("gave up waiting until %s", what)
		}
	}
}
