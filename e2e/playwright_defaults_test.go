package e2e

import (
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// Playwright lists as required some arguments that have a default, and fills them in itself.
func TestPlaywrightToolsRunWithoutArgumentsThatHaveADefault(t *testing.T) {
	t.Parallel()
	server := testkit.Need(t, "stateful/node_modules/@playwright/mcp/cli.js")
	p := testkit.NewProduct(t)
	p.Configure("[servers.web]\ncommand = %q\nargs = [%q, '--headless', '--isolated', '--no-sandbox', '--executable-path', %q]\n",
		testkit.Node(t), server, testkit.Need(t, "chromium"))
	c := p.Connect("--require", "web")
	for _, tool := range []string{"web__browser_console_messages", "web__browser_network_requests", "web__browser_take_screenshot"} {
		if c.Must("describe_tools", `{"names":["`+tool+`"]}`).Get("tools.0.inputSchema.required.#").Int() == 0 {
			t.Errorf("%s requires nothing, so it no longer tests this", tool)
		}
		c.Must(tool, `{}`)
	}
}
