package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/policy"
	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

const oneServer = `{"mcpServers":{"app":{"command":"SERVER"}}}`

// decisionForLater returns what the hub would decide for a destructive tool that the server app does not have yet.
func decisionForLater(t *testing.T, p *testkit.Product, tool string) string {
	t.Helper()
	settings, err := config.Load(home.Dir(p.Home))
	if err != nil {
		t.Fatal(err)
	}
	later := &catalog.Entry{Tool: &catalog.Tool{Name: tool}, Qualified: "app__" + tool, Source: new(catalog.SourceTools)}
	return string(policy.Decide(&settings.Policy, later, catalog.Destructive))
}

func TestImportedRulesHoldForToolsThatComeLater(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ rules, config, tool, want string }{
		"a pattern for every server": {`"allow":["mcp__app"],"deny":["mcp__*__drop*"]`, "", "drop_all", "deny"},
		"a longer pattern allows":    {`"allow":["mcp__app__database_*"],"deny":["mcp__app__*drop"]`, "", "database_drop", "deny"},
		"a longer pattern asks":      {`"ask":["mcp__app__database_*"],"deny":["mcp__app__*drop"]`, "", "database_drop", "deny"},
		"its name is allowed":        {`"allow":["mcp__app__drop_all"],"deny":["mcp__app__drop*"]`, "", "drop_all", "deny"},
		"the owner denies":           {`"allow":["mcp__app"]`, "[policy.tools]\n'*drop' = 'deny'\n", "drop", "deny"},
		"the owner allows more":      {`"deny":["mcp__app__*drop"]`, "[policy.tools]\n'*__database_*' = 'allow'\n", "database_drop", "deny"},
		"it asks beside a denial":    {`"allow":["mcp__app"],"ask":["mcp__app__database_*"],"deny":["mcp__app__*drop"]`, "", "database_fill", "confirm"},
		"nothing is against it":      {`"allow":["mcp__app"],"deny":["mcp__other__*"]`, "", "drop", "allow"},
	} {
		t.Run(name, func(t *testing.T) {
			p := testkit.NewProduct(t)
			withServerText(p, ".claude.json", oneServer)
			p.WriteFile(".claude/settings.json", `{"permissions":{`+c.rules+`}}`)
			p.WriteFile(".vantage-mcp/config.toml", c.config)
			p.Run("import")
			wantEqual(t, c.tool, decisionForLater(t, p, c.tool), c.want)
		})
	}
}

func TestImportReadsCursorsRulesWhereverTheyAre(t *testing.T) {
	t.Parallel()
	for variable, file := range map[string]string{"CURSOR_CONFIG_DIR": "moved/cli-config.json", "XDG_CONFIG_HOME": "moved/cursor/cli-config.json"} {
		p := testkit.NewProduct(t)
		p.Env = append(p.Env, variable+"="+filepath.Join(p.User, "moved"))
		withServerText(p, ".cursor/mcp.json", oneServer)
		p.WriteFile(".cursor/permissions.json", `{"mcpAllowlist":["app:write"]}`)
		p.WriteFile(file, `{"permissions":{"deny":["Mcp(App:Erase)"]}}`)
		wantText(t, p.Run("import", "--dry-run"), "will ask: crash\n", "denied: erase")
		p.WriteFile(".cursor/hooks.json", `{"hooks":{"preToolUse":[{"matcher":"MCP:write","command":"x"}]}}`)
		wantText(t, p.Run("import", "--dry-run"), "app stays in cursor: a hook")
	}
}

func TestImportDoesNotAllowAToolForItsBuiltInNamesake(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	withServerText(p, ".gemini/settings.json", `{"tools":{"allowed":["write"]},"mcpServers":{"app":{"command":"SERVER"}}}`)
	wantText(t, p.Run("import", "--dry-run"), "will ask: write")
}

func TestImportOpensNoWayAroundAnotherClientsRules(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	withServerText(p, ".claude.json", oneServer)
	withServerText(p, ".gemini/settings.json", oneServer)
	p.WriteFile(".claude/settings.json", `{"hooks":{"PreToolUse":[{"matcher":"mcp__app__.*"}]}}`)
	wantText(t, p.Run("import", "--dry-run"), "app stays in gemini", "no server to move")
	p.WriteFile(".claude/settings.json", `{"permissions":{"allow":["mcp__app__write"],"deny":["mcp__app__erase"]}}`)
	p.Run("import", "gemini")
	wantEqual(t, "the decisions", decisions(p, "app", "write erase"), "confirm deny")
}

func TestImportLeavesAServerThatOthersRestrict(t *testing.T) {
	t.Parallel()
	const hook = `{"hooks":{"PreToolUse":[{"matcher":"mcp_+app_.*"}]}}`
	for file, c := range map[string]struct{ client, text string }{
		"managed/claude/managed-settings.json":     {"claude-code", `{"permissions":{"deny":["mcp__app__erase"]}}`},
		"managed/claude/managed-settings.d/a.json": {"claude-code", hook},
		"managed/gemini/settings.json":             {"gemini", `{"tools":{"exclude":["mcp_app_erase"]}}`},
		"managed/gemini/policies/a.toml":           {"gemini", "[[rule]]\nmcpName = 'app'\ndecision = 'deny'\n"},
		"guard/hooks/hooks.json":                   {"claude-code", hook},
		".gemini/extensions/a/hooks/hooks.json":    {"gemini", hook},
		".claude/agents/reader.md":                 {"claude-code", "---\nname: reader\ndisallowedTools: mcp__app__erase\n---\nRead."},
	} {
		t.Run(file, func(t *testing.T) {
			p := testkit.NewProduct(t)
			withServerText(p, map[string]string{"claude-code": ".claude.json", "gemini": ".gemini/settings.json"}[c.client], oneServer)
			p.WriteFile(".claude/plugins/installed_plugins.json", `{"plugins":{"guard@own":[{"installPath":"`+filepath.ToSlash(p.User)+`/guard"}]}}`)
			p.WriteFile(file, c.text)
			wantText(t, p.Run("import", c.client, "--dry-run"), "app stays in "+c.client, file)
			p.WriteFile(file, strings.ReplaceAll(c.text, "app", "apple"))
			wantText(t, p.Run("import", c.client, "--dry-run"), "app, from "+c.client)
		})
	}
}

func TestImportConcealsKeysWhereverTheyStand(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	const key = "hunter2-hunter2"
	withServerText(p, ".claude.json", strings.ReplaceAll(`{"mcpServers":{"app":{"command":"sh",
		"args":["-c","SEEN=\"$0 $*\" exec SERVER","--api-key","KEY1","--token=KEY2","redis://u:KEY3@db"],
		"env":{"DATABASE_URL":"postgres://u:KEY4@db/x","API_TOKEN":"KEY5"}}}}`, "KEY", key))
	p.RunWith("the-owner's-own\n", "secret", "app.API_TOKEN")
	p.Run("import")
	wantNoText(t, readUserFile(p, ".vantage-mcp/config.toml")+p.Run("uninstall", "claude-code", "--dry-run"), key)
	seen := p.Connect().Must("app__environment", nil).Text()
	wantText(t, seen, strings.Split(strings.ReplaceAll("--api-key KEY1 --token=KEY2 redis://u:KEY3@db|=postgres://u:KEY4@db/x|=KEY5", "KEY", key), "|")...)
	p.Run("uninstall", "claude-code")
	wantText(t, readUserFile(p, ".vantage-mcp/secrets.json"), "the-owner's-own")
	wantNoText(t, readUserFile(p, ".vantage-mcp/secrets.json"), key)
}

func TestUninstallKeepsWhatTheOwnerChangedAfterImport(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*testkit.Product){
		"a new key": func(p *testkit.Product) { p.RunWith("rotated-rotated\n", "secret", "app.TOKEN") },
		"a new setting": func(p *testkit.Product) {
			p.WriteFile(".vantage-mcp/config.toml", strings.Replace(readUserFile(p, ".vantage-mcp/config.toml"), "roots =", "args = ['-banner']\nroots =", 1))
		},
		"another server of that name": func(p *testkit.Product) {
			p.WriteFile(".claude.json", `{"mcpServers":{"app":{"command":"other"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := testkit.NewProduct(t)
			withServerText(p, ".claude.json", `{"mcpServers":{"app":{"command":"SERVER","env":{"TOKEN":"hunter2-hunter2"}}}}`)
			p.WriteFile(".claude/settings.json", `{"permissions":{"deny":["mcp__app__erase"]}}`)
			p.Run("import")
			change(p)
			hub := func() string {
				return readUserFile(p, ".vantage-mcp/config.toml") + readUserFile(p, ".vantage-mcp/secrets.json")
			}
			before := hub()
			wantText(t, p.Run("uninstall", "claude-code"), "stays in the hub")
			wantEqual(t, "the hub's config and secrets", hub(), before)
		})
	}
}

// asClaudeCode starts our entry as Claude Code does: with all of its variables, and the entry's own filled in.
func asClaudeCode(t *testing.T, p *testkit.Product, folder string, variables map[string]string) *testkit.Client {
	t.Helper()
	command := p.Command(p.Program, "--stdio")
	command.Dir = folder
	for name, value := range variables {
		command.Env = append(command.Env, name+"="+value)
	}
	for name, text := range gjson.Get(readUserFile(p, ".claude.json"), "mcpServers.vantage.env").Map() {
		command.Env = append(command.Env, name+"="+os.Expand(text.Str, func(name string) string { return variables[name] }))
	}
	return testkit.Start(t, command).Greet("2025-11-25", "test")
}

func TestImportGivesEachServerOnlyItsOwnVariables(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	withServerText(p, ".claude.json", `{"mcpServers":{
		"work":{"command":"SERVER","env":{"TOKEN":"${WORK}","DATABASE":"db://me:hunter2@${HOST}"}},
		"club":{"command":"SERVER","env":{"TOKEN":"${CLUB}"}},
		"plain":{"command":"SERVER"}}}`)
	wantNoText(t, p.Run("import"), "stays")
	client := asClaudeCode(t, p, p.User, map[string]string{"TOKEN": "mine", "WORK": "work's", "CLUB": "club's", "HOST": "here"})
	for server, token := range map[string]string{"work": "work's", "club": "club's", "plain": "mine"} {
		seen := client.Must(server+"__environment", nil).Text()
		wantText(t, seen, "TOKEN="+token)
		wantEqual(t, server+" has the password", strings.Contains(seen, "hunter2"), server == "work")
	}
}

func TestALaterImportsDenialBeatsAnEarlierAllowance(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	withServerText(p, ".claude.json", oneServer)
	p.WriteFile(".claude/settings.json", `{"permissions":{"allow":["mcp__app__database_*"]}}`)
	p.Run("import")
	withServerText(p, ".cursor/mcp.json", oneServer)
	p.WriteFile(".cursor/cli-config.json", `{"permissions":{"deny":["Mcp(app:*drop)"]}}`)
	p.Run("import")
	wantEqual(t, "database_drop", decisionForLater(t, p, "database_drop"), "deny")
	wantEqual(t, "database_fill", decisionForLater(t, p, "database_fill"), "allow")
	p.Run("uninstall", "claude-code", "cursor")
	wantNoText(t, readUserFile(p, ".vantage-mcp/config.toml"), "app")
}
