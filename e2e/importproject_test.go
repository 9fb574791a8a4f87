package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestImportMovesAProjectsOwnServers(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	p.WriteFile(".claude/settings.json", `{"permissions":{"allow":["mcp__db__write"]}}`)
	shop := newProject(p, "shop", "")
	fake, record := testkit.Build(t, "internal/testkit/fakeserver"), filepath.Join(shop.User, "record")
	entry := func(folder, variable string) string {
		return fmt.Sprintf(`{"command":%q,"args":["-record","%s/record"],"env":{"DB_TOKEN":%q,"API_KEY":"a-key-that-was-committed-77"}}`, fake, folder, variable)
	}
	shop.WriteFile(".mcp.json", fmt.Sprintf(`{"mcpServers":{"db":%s,"rejected":{"command":"x"},"watched":{"command":"x","args":["${HOME}"]}}}`, entry(shop.User, "${DB_TOKEN}")))
	shop.WriteFile(".vscode/mcp.json", `{"servers":{"db":`+entry("${workspaceFolder}", "${env:DB_TOKEN}")+`}} // a comment`)
	shop.WriteFile(".claude/settings.json", `{"permissions":{"deny":["mcp__db__erase"]},"disabledMcpjsonServers":["rejected"]}`)
	elsewhere := p.WriteFile("private.json", `{"mcpServers":{"private":{"command":"x"}}}`)
	os.Mkdir(filepath.Join(shop.User, ".cursor"), 0o700) //nolint:errcheck // the link fails then
	if err := os.Symlink(elsewhere, filepath.Join(shop.User, ".cursor", "mcp.json")); err != nil {
		t.Skip(err)
	}

	preview := shop.Try("", "import", "--project", "--dry-run")
	wantText(t, preview.Stdout+preview.Stderr, "db, from claude-code and vscode", "rejected stays", "only the client can fill in ${HOME}", "through a link")
	wantAbsent(t, filepath.Join(shop.User, projectFile))
	os.Remove(filepath.Join(shop.User, ".cursor", "mcp.json"))

	wantText(t, shop.Try("", "import", "--project").Stderr, "Run this again to finish")
	wantAbsent(t, record)
	written := readUserFile(shop, projectFile)
	wantText(t, written, "${project}/record", "${secret:shop.DB_TOKEN}", "${secret:shop.db.API_KEY}", "db__erase = 'deny'")
	wantNoText(t, written, p.User, "committed-77", "db__write", "PATH")

	p.RunWith(testkit.Passphrase+"\n", "passphrase")
	wantText(t, shop.Try(testkit.Passphrase+"\n", "import", "--project").Stderr, "vantage-mcp secret shop.DB_TOKEN")
	p.RunWith("the-databases-token\n", "secret", "shop.DB_TOKEN")
	wantText(t, shop.Try("", "import", "--project").Stderr, "vantage-mcp install claude-code")
	wantText(t, readUserFile(shop, ".mcp.json"), `"db"`)

	p.Run("install", "claude-code", "vscode")
	wantText(t, shop.Run("import", "--project"), "moved db out of")
	wantEqual(t, "the project's file", readUserFile(shop, projectFile), written)
	wantNoText(t, readUserFile(shop, ".mcp.json")+readUserFile(shop, ".vscode/mcp.json"), `"db"`)
	wantText(t, readUserFile(shop, ".mcp.json")+readUserFile(shop, ".vscode/mcp.json"), `"rejected"`, "// a comment")
	agent := shop.Connect()
	agent.Must("db__echo", `{"text":"a"}`)
	agent.Fails("denied_by_policy", "db__erase", `{}`)
}
