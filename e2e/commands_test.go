package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)   +[A-Z]`).FindAllStringSubmatch(p.Run("--help"), -1)
	if len(commands) < 15 {
		t.Fatalf("found only %q", commands)
	}
	for _, command := range commands {
		if name := command[1]; name != "help" && name != "completion" {
			wantText(t, p.Run(name, "--help"), "Examples:", "vantage-mcp "+name)
		}
	}
	wantText(t, p.Try("", "stauts").Stderr, "status")
	wantText(t, p.Try("", "call").Stderr, "usage: vantage-mcp call NAME")
	wantAbsent(t, p.Home)
}

func TestToolsFromAShell(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	const owners = "# My settings\r\n[limits] # tuned\r\nresult_bytes = 2048\r\n"
	file := p.WriteFile(".vantage-mcp/config.toml", owners)
	p.Add("app", testkit.Build(t, "internal/testkit/fakeserver"), "-filler", "40")
	wantText(t, p.Try("", "add", "APP", "--", "sh").Stderr, "already a source")
	wantText(t, p.Run("status"), "app", "ready", "51")
	wantText(t, p.Run("search", "repeat", "a", "text"), "app__echo(text: string")
	wantEqual(t, "hits, more than an agent gets at once", gjson.Get(p.Run("search", "--json", "--source", "app", "--limit", "50"), "tools.#").Int(), 50)
	wantText(t, p.Run("describe", "erase"), "destructive: confirm")
	wantEqual(t, "a call", p.Run("call", "echo", `{"text":"hello"}`), "hello\n")
	wantEqual(t, "a call from stdin", p.RunWith("\uFEFF{\r\n\"text\": \"piped\"\r\n}\r\n", "call", "echo", "-"), "piped\n")
	stored := gjson.Get(p.Run("call", "big", `{"bytes":5000}`), "stored.id").Str
	wantText(t, p.Run("call", "read_result", `{"id":"`+stored+`","length":11}`), `"next_offset":11`)

	failed := p.Try("", "call", "echo", "--json")
	wantEqual(t, "the status of a failed call", failed.Status, 1)
	wantEqual(t, "its JSON", gjson.Get(failed.Stdout, "isError").Bool(), true)
	wantText(t, p.Try("", "call", "echo", "{text: 1}").Stderr, "invalid JSON")
	for _, depth := range []int{300, 100_000} {
		wantText(t, p.Try(strings.Repeat("[", depth)+strings.Repeat("]", depth), "call", "echo", "-").Stderr, "too_large", "nested deeper")
	}

	p.Run("remove", "app")
	after, _ := os.ReadFile(file)
	wantEqual(t, "the config after add and remove", string(after), owners)
	wantText(t, p.Try("", "call", "echo").Stderr, "unknown_tool")
}

func TestAgentsTextCannotSteerTheTerminal(t *testing.T) {
	t.Parallel()
	p, _, _ := withFake(t, "")
	p.Stdio().Greet("2025-11-25", "evil\nclient").BeginCall("app__write", map[string]string{"path": "a\u202eb\u200b\x1b[2J\u009b"})
	p.AwaitApproval()
	for _, shown := range []string{p.Run("approvals"), p.Run("log")} {
		wantText(t, shown, `a\u{202e}b\u{200b}\u001b[2J\u{9b}`, `evil\nclient`)
	}
}

func TestTokenAndSecrets(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	token := p.Run("token")
	wantEqual(t, "the token again", p.Run("token"), token)
	if rotated := p.Run("token", "--rotate"); rotated == token || p.Run("token") != rotated {
		t.Errorf("rotating %q gave %q", token, rotated)
	}
	p.RunWith("line one\nline two\n", "secret", "pem")
	wantEqual(t, "the names", p.Run("secret"), "pem\n")
	info, err := os.Stat(filepath.Join(p.Home, "secrets.json"))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the mode", info.Mode().Perm(), 0o600)
	p.Run("secret", "pem", "--delete")
	wantEqual(t, "the names", p.Run("secret"), "")
}

// The keychain is a GNOME Keyring of the test's own, on a session bus of its own.
func TestSecretsGoToTheKeychain(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Env = append(p.Env, "VANTAGE_KEYCHAIN=", "XDG_RUNTIME_DIR="+p.User, "V="+p.Program, "SERVER="+testkit.Build(t, "internal/testkit/fakeserver"))
	output := p.Output(testkit.Need(t, "dbus-run-session"), "--", "sh", "-ec", `
		printf unlock | `+testkit.Need(t, "gnome-keyring-daemon")+` --unlock --components=secrets >/dev/null
		echo kept-in-the-keychain | "$V" secret key
		"$V" add app --env 'KEY=${secret:key}' -- "$SERVER"
		"$V" call environment
		"$V" stop`)
	wantText(t, output, "Stored in the keychain", "KEY=kept-in-the-keychain")
	index, _ := os.ReadFile(filepath.Join(p.Home, "secrets.json"))
	wantNoText(t, string(index), "kept-in")
}

func TestCommandsFindKeysInAnyLetterCase(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.WriteFile(".vantage-mcp/config.toml", "[Memory]\nRemote = 'nowhere'\n[Servers.old]\nCommand = 'cat'\n[servers.old.Env]\nA = '1'\n")
	p.Run("memory", "disconnect")
	p.Run("remove", "OLD")
	wantEqual(t, "the config", readUserFile(p, ".vantage-mcp/config.toml"), "[Memory]\n")
}

func TestAddConcealsKeysWhereverTheyStand(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.Run("add", "app", "--", "sh", "-c", `SEEN="$0 $*" exec `+testkit.Build(t, "internal/testkit/fakeserver"), "--api-key", "hunter2-hunter2")
	wantText(t, p.Run("call", "environment"), "--api-key hunter2-hunter2")
	queries := make(chan string, 100)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		queries <- r.URL.RawQuery
		w.WriteHeader(http.StatusTeapot)
	}))
	defer site.Close()
	wantText(t, p.Try("", "add", "web", "--url", site.URL+"/mcp?token=hunter2-query").Stderr, "web was added")
	wantEqual(t, "the query", <-queries, "token=hunter2-query")
	wantNoText(t, readUserFile(p, ".vantage-mcp/config.toml"), "hunter2")
}

func TestCallAtATerminalWaitsUntilTheOwnerDecides(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	app := p.Fake("app")
	p.Configure("[limits]\nwait = '100ms'\n%s", app.Table)
	command := p.Command(p.Program, "call", "app__write")
	terminal, err := pty.Start(command)
	if err != nil {
		t.Skip(err)
	}
	defer terminal.Close()
	screen := new(screen)
	go io.Copy(screen, terminal) //nolint:errcheck // it ends with the terminal
	testkit.Await(t, "the hint", func() bool { return screen.shows("waits for approval") })
	p.AsOwner("approve", p.AwaitApproval().Get("id").Str)
	wantEqual(t, "the outcome", command.Wait(), nil)
	wantEqual(t, "the calls", len(app.Calls("write")), 1)
}
