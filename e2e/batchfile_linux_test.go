package e2e

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// wantBatchFilesToWork has the Windows build start a server through a file like npx.cmd.
func wantBatchFilesToWork(t *testing.T, p *testkit.Product, fakeServer string) {
	t.Helper()
	recorder := p.WriteFile("record.py", "import json, sys\njson.dump(sys.argv[1:], open(__file__ + '.json', 'w'))\n")
	batchFile := p.WriteFile("Program Files (x86)/npx.cmd",
		fmt.Sprintf("@echo off\r\n\"Z:%s\" \"Z:%s\" %%*\r\n\"%s\"\r\n", testkit.Need(t, "windows-python/python.exe"), recorder, fakeServer))
	arguments := []string{
		"plain", "two words", "", "a&b", `say "hi" & exit`, "!OS!", "a^b", "x|y>z", `C:\my folder\`, `{"key":"a \"b\""}`, "naïve",
	}
	p.Configure("[servers.batch]\ncommand = %q\nargs = %s\nunset_env = ['tmp']", "Z:"+batchFile, testkit.JSON(append(arguments, "100%", "%OS%")))
	variables := p.Run("call", "batch__environment")
	wantText(t, variables, "PATHEXT=.", `PROGRAMDATA=C:\`)
	// Unlike Windows, Wine 8 expands the text of %* a second time. So percent signs are followed only as far as cmd.exe.
	wantText(t, variables, `"100%" "%OS%"`)
	wantNoText(t, variables, "\nTMP=")
	var received []string
	for _, argument := range gjson.Parse(readUserFile(p, "record.py.json")).Array() {
		received = append(received, argument.Str)
	}
	wantEqual(t, "the arguments", fmt.Sprintf("%q", received[:min(len(received), len(arguments))]), fmt.Sprintf("%q", arguments))
}
