package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// largePolicy puts a call under 100 rules, 20 roles and 50 trusted projects beside the same call with none.
// In one case the rules are spread over the server's tools, and in the other every one of them names the tool that is called.
func largePolicy(r *run) {
	for _, c := range []struct {
		name  string
		tools int
	}{{"10 of them for this tool", 10}, {"all for this tool", 1}} {
		plain, ruled := r.newRig(500, "-singly"), r.newRig(500, "-singly")
		ruled.addRulesAndRoles(c.tools)
		var contenders []func()
		for _, g := range []*rig{ruled, plain} {
			project := g.addProject(0, g == ruled)
			for i := 1; i < 50 && g == ruled; i++ {
				g.addProject(i, true)
			}
			command := g.product.Command(g.product.Program, "--stdio")
			command.Dir = project
			client := g.open(command, withSessions)
			r.Cleanup(client.close)
			call := toolCall("call_tool", fmt.Sprintf(`{"name":"app__echo","arguments":{"text":%q}}`, filepath.Join(project, "src", "main.go")))
			contenders = append(contenders, func() { client.request("tools/call", call) })
		}
		time.Sleep(time.Second) // for the hubs to finish starting
		times := medians(20, 500, contenders...)
		compare("Call with 100 rules ("+c.name+"), 20 roles, 50 projects", times[0], "none", times[1], "1.25x")
		r.cleanUp()
	}
}

func (g *rig) addRulesAndRoles(tools int) {
	var text strings.Builder
	for i := range 100 {
		tool, folder := "app__echo", []string{"${project}", g.product.User}[i/2%2]
		if i%tools != 0 {
			tool = fmt.Sprintf("app__*_area%d", i%tools)
		}
		fmt.Fprintf(&text, "[[policy.rules]]\ntool = %q\nwhere = { text = '%s/folder%d/**' }\ndecision = %q\n", tool, folder, i, []string{"allow", "confirm", "deny"}[i%3])
	}
	for i := range 20 {
		fmt.Fprintf(&text, "[roles.role%d]\npreset = 'read-only'\n", i)
	}
	g.product.Configure("%s%s", g.product.Output("cat", filepath.Join(g.product.Home, "config.toml")), text.String())
	g.product.RunWith(testkit.Passphrase+"\n", "passphrase")
}

// addProject makes a repository and returns its folder.
func (g *rig) addProject(number int, trusted bool) string {
	folder := filepath.Dir(filepath.Dir(g.product.WriteFile(fmt.Sprintf("project%d/src/main.go", number), "")))
	g.product.Output("git", "init", "-q", folder)
	if trusted {
		g.product.WriteFile(fmt.Sprintf("project%d/.vantage-mcp.toml", number), "[policy]\nwrites = 'allow'\n")
		command := g.product.Command(g.product.Program, "trust")
		command.Dir = folder
		if outcome := testkit.Finish(command, testkit.Passphrase+"\n"); outcome.Status != 0 {
			g.Fatalf("trust: %s", outcome.Stderr)
		}
	}
	return folder
}
