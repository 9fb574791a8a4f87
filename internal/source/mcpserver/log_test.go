package mcpserver

import (
	"strings"
	"testing"
)

func TestASummaryKeepsTheCauseAndLeavesOutTheTrace(t *testing.T) {
	for name, c := range map[string]struct{ log, want string }{
		"node": {"node:internal/modules/cjs/loader:1228\nthrow err;\n^\nError: Cannot find module '/x/missing.js'\n" +
			strings.Repeat("at Module._load (node:internal/modules/cjs/loader:1051:27)\n", 30) + "}\nNode.js v24.1.0",
			"Error: Cannot find module '/x/missing.js'"},
		"python": {"Traceback (most recent call last):\nFile \"s.py\", line 1, in <module>\nmain()\nKeyError: 'TOKEN'", "KeyError: 'TOKEN'"},
		"go":     {"panic: no config\ngoroutine 1 [running]:\nmain.main()\n/src/main.go:9 +0x1d\nexit status 2", "panic: no config | exit status 2"},
		"usage":  {"error: unknown option --x\nusage\na\nb\nc\nd\ne\nf", "error: unknown option --x | b | c | d | e | f"},
	} {
		if got := summarize(strings.Split(c.log, "\n")); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
