package e2e

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// Each credential in these tests has the word "hunter" in it, and nothing else has.
var (
	privateVariables = map[string]string{
		"MYSQL_PASS": "hunterone", "GITHUB_PAT": "hunter-2", "ANY_NAME_AT_ALL": "hunterthree", "DB": "Server=db;Password=hunter4",
		"HEADERS": `{"Authorization":"Bearer hunter5"}`, "DATABASE_URL": "postgres://me:hunter%2F6@db:5432/shop",
		"LOG_LEVEL": "debug", "STAGE_OF_WORK": "production", "DATA": "/var/lib/shop", "LISTEN": "8080",
	}
	privateArguments = []string{"--header", "Authorization:Bearer hunter7", `--config={"apiKey":"hunter8"}`, "--db-pass", "hunter9", "--thing=hunter10", "--port", "5432"}
	// The server that fails repeats each credential alone, and then what is not private.
	lastWords = "hunterone hunter-2 hunterthree hunter4 hunter5 hunter/6 hunter7 hunter8 hunter9 hunter10 debug production /var/lib/shop 8080"
)

// homeWithoutSecrets returns the text of the home's files, except those that are meant to hold secrets.
func homeWithoutSecrets(p *testkit.Product, except ...string) string {
	var all strings.Builder
	filepath.WalkDir(p.Home, func(path string, entry fs.DirEntry, err error) error { //nolint:errcheck // it returns none
		if err == nil && entry.Type().IsRegular() && !strings.Contains(strings.Join(append(except, "secrets.json"), " "), entry.Name()) {
			text, _ := os.ReadFile(path)
			all.Write(text)
		}
		return nil
	})
	return all.String()
}

func TestPrivateValuesStayPrivateHoweverTheyWereGiven(t *testing.T) {
	t.Parallel()
	for way, give := range map[string]func(p *testkit.Product, script string){
		"add": func(p *testkit.Product, script string) {
			words := []string{"add", "app"}
			for name, value := range privateVariables {
				words = append(words, "--env", name+"="+value)
			}
			wantText(t, p.Run(append(append(words, "--", "sh", script), privateArguments...)...), "app.MYSQL_PASS")
		},
		"import": func(p *testkit.Product, script string) {
			server := map[string]any{"command": "sh", "args": append([]string{script}, privateArguments...), "env": privateVariables}
			p.WriteFile(".claude.json", `{"mcpServers":{"app":`+testkit.JSON(server)+`}}`)
			wantNoText(t, p.Run("install", "claude-code", "--dry-run")+p.Run("import")+p.Run("uninstall", "claude-code", "--dry-run"), "hunter")
			wantNoText(t, readUserFile(p, ".vantage-mcp/config.toml"), "scope")
		},
		"by hand": func(p *testkit.Product, script string) {
			table := "[servers.app]\ncommand = 'sh'\nargs = " + testkit.JSON(append([]string{script}, privateArguments...)) + "\n[servers.app.env]\n"
			for name, value := range privateVariables {
				table += fmt.Sprintf("%s = %q\n", name, value)
			}
			p.Configure("%s", table)
		},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			p := testkit.NewProduct(t)
			script := p.WriteFile("server.sh", `SEEN="$*" exec `+testkit.Build(t, "internal/testkit/fakeserver"))
			give(p, script)
			seen := p.Connect().Must("app__environment", nil).Text()
			wantText(t, seen, strings.Join(privateArguments, " "))
			for name, value := range privateVariables {
				wantText(t, seen, name+"="+value)
			}
			wantText(t, readUserFile(p, ".vantage-mcp/config.toml"), "debug", "production", "/var/lib/shop", "8080", "Server=db;Password=", "@db:5432/shop")

			p.WriteFile("server.sh", `echo "$* $DB $HEADERS $DATABASE_URL" >&2; echo `+lastWords+` >&2; exit 1`)
			refusal := p.Connect().Fails("source_unavailable", "app__echo", `{"text":"hunter4"}`).Raw
			wantText(t, refusal, "[secret] debug production /var/lib/shop 8080")
			diagnosis := p.Try("", "--diagnose")
			shown := refusal + p.Run("status") + p.Run("log") + diagnosis.Stdout + diagnosis.Stderr
			p.Run("stop")
			switch way {
			case "add":
				shown += homeWithoutSecrets(p)
			case "import": // These keep the client's own entry, to give it back.
				os.RemoveAll(filepath.Join(p.Home, "backups"))
				shown += homeWithoutSecrets(p, "install.json")
			default:
				shown += homeWithoutSecrets(p, "config.toml")
			}
			wantNoText(t, shown, "hunter")
		})
	}
}

func TestKeysInAddressesAndHeadersStayPrivate(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprint("no: ", password, " ", r.URL, " ", r.Header["X-Thing"], r.Header["Authorization"]), http.StatusTeapot)
	}))
	defer site.Close()
	address := strings.Replace(site.URL, "//", "//me:hunter1@", 1) + "/hunter2hunter2/mcp?k=hunter3&region=north"
	p := testkit.NewProduct(t)
	added := p.Try("", "add", "web", "--url", address, "--header", "X-Thing:hunter4")
	wantText(t, added.Stderr, "no: [secret] /[secret]/mcp?k=[secret]&region=north [[secret]]")
	app := p.Try("", "add", "app", "--openapi", address, "--base-url", address, "--header", "X-Thing:hunter5")
	wantText(t, app.Stderr, "418")
	wantNoText(t, added.Stderr+app.Stderr+p.Run("status")+homeWithoutSecrets(p), "hunter")
}

func TestAValueConcealedAsAPrecautionStaysInAnAppsData(t *testing.T) {
	t.Parallel()
	p, app := testkit.NewProduct(t), newWebApp(t)
	app.HandleFunc("/things/team", func(w http.ResponseWriter, r *http.Request) {
		send(w, "text/plain", r.Header.Get("X-Tenant")+" "+r.Header.Get("X-Pass"))
	})
	spec := p.WriteFile("app.json", `{"openapi":"3.0.0","paths":{"/things/team":{"get":{"operationId":"team"}}}}`)
	p.Run("add", "app", "--openapi", spec, "--base-url", app.URL, "--header", "X-Tenant: northern-office", "--header", "X-Pass: hunter-hunter")
	wantNoText(t, readUserFile(p, ".vantage-mcp/config.toml"), "northern", "hunter")
	wantEqual(t, "the reply", p.Run("call", "app__team"), "northern-office [secret]\n")
}

func TestAddLeavesASecretThatAnotherSourceUses(t *testing.T) {
	t.Parallel()
	p, server := testkit.NewProduct(t), testkit.Build(t, "internal/testkit/fakeserver")
	p.RunWith("the-first-key\n", "secret", "two.TOKEN")
	p.Run("add", "one", "--env", "TOKEN=${secret:two.TOKEN}", "--", server)
	p.Run("add", "two", "--shared", "--env", "TOKEN=the-second-key", "--", server)
	wantText(t, p.Run("call", "one__environment"), "TOKEN=the-first-key")
	wantText(t, p.Run("call", "two__environment"), "TOKEN=the-second-key")
	wantEqual(t, "shared servers", strings.Count(readUserFile(p, ".vantage-mcp/config.toml"), "shared"), 1)
}

func TestAServersOwnErrorsAndDescriptionsHoldNoSecret(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		request, said := gjson.ParseBytes(body), r.Header.Get("X-Pass")+" for "+r.Header.Get("X-Office")
		if !request.Get("id").Exists() {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		result := `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"app","version":"1"}}`
		switch arguments := request.Get("params.arguments"); request.Get("method").Str {
		case "tools/list":
			result = fmt.Sprintf(`{"tools":[{"name":"read","description":%q,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`, said)
		case "tools/call":
			said += strings.Repeat(".", int(arguments.Get("padding").Int()))
			result = fmt.Sprintf(`{"isError":%v,"content":[{"type":"text","text":%q}],"structuredContent":{"said":%[2]q}}`, arguments.Get("fail").Bool(), said)
		}
		send(w, "application/json", `{"jsonrpc":"2.0","id":`+request.Get("id").Raw+`,"result":`+result+`}`)
	}))
	defer site.Close()
	p := testkit.NewProduct(t)
	p.Configure("[servers.app]\nurl = %q\nheaders = {X-Pass = 'hunter\"2', X-Office = 'northern'}", site.URL)
	c := p.Connect()
	for _, padding := range []int{0, 20 << 20} {
		failed := c.Call("app__read", map[string]any{"fail": true, "padding": padding}).Result.Raw
		wantText(t, failed, "[secret] for [secret]")
		wantNoText(t, failed, "hunter")
	}
	wantText(t, c.Must("describe_tools", `{"names":["app__read"]}`).Text(), "[secret] for northern")
	wantText(t, c.Must("app__read", nil).Text(), `hunter"2 for northern`)
	wantEqual(t, "the home has the secret", strings.Contains(homeWithoutSecrets(p, "config.toml"), "hunter"), false)
}
