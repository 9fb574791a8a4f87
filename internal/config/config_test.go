package config

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/vantage-mcp/vantage-mcp/internal/system/home"
)

func load(t *testing.T, text string) (*Config, error) {
	dir := home.Dir(t.TempDir())
	if err := os.WriteFile(dir.Path(FileName), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(dir)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "[policy]\npreset = \"read-only\"\nmoney = \"deny\"\n[policy.tools]\n\"a__B\" = \"allow\"\n[limits]\nwait = \"5s\"\n" +
		"[servers.a]\ncommand = \"é\"\ncategories = { x = \"money\" }\n"
	want, err := load(t, clean)
	if err != nil || want.Policy.Preset != ReadOnly || want.Limits.Wait.Seconds() != 5 || want.Limits.ResultBytes != 32768 {
		t.Fatalf("%+v, %v", want, err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "UTF-16": utf16,
		"comments": strings.ReplaceAll(clean, "\n", " # why\n\n"),
		"case":     strings.NewReplacer("policy", "Policy", "preset", "PRESET", "read-only", "Read-Only", "deny", "DENY", "allow", "Allow", "5s", "5 S", "money\"", "Money\"").Replace(clean),
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	for text, cause := range map[string]string{
		"[policy]\nprest = 'trusted'":                   "unknown key policy.prest",
		"[policy]\npreset = 'strict'":                   "not one of",
		"[policy]\nwrites = false":                      "",
		"[policy]\npreset = trusted":                    "",
		"[policy.tools]\n'a__b' = 'ask'":                "not one of",
		"[policy.tools]\n'delete_*' = 'deny'":           "SOURCE__TOOL",
		"policy.money = 'deny'\npolicy.Money = 'allow'": "already set on line 1",
		"[limits]\nwait = 50":                           "",
		"[limits]\nwait = '-1s'":                        "length of time",
		"[limits]\nresult_bytes = 0":                    "from 1024",
		"\n[servers.a]":                                 "either a command or a url",
		"\n[servers.a__b]\ncommand = 'x'":               "cannot name a source",
		"\n[servers.memory]\ncommand = 'x'":             "built-in",
		"[servers.a]\nurl = 'localhost:80'":             "http://",
		"[servers.a]\ncategories = { x = 'read' }":      "not one of",

		"[servers.a]\nenv = { PORT = 80 }":     "a text in quotes",
		"[servers.a]\ncommand =\u00a0'x'":      "no-break space",
		"[servers.a]\nargs = '-y'":             "a list",
		"[servers.a]\nprefix = 'false'":        "true or false",
		"[limits]\nresult_bytes = '2048'":      "a whole number",
		"\npolicy = 'trusted'":                 "docs/config.md",
		"[servers.a]\ncommand = \"C:\\Users\"": "single quotes",
		"[servers]\na = { command = 'x', scope = 'connection', client_env = ['$KEY'] }": "names of variables",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "line 2: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
