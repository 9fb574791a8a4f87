package where

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
)

// newDisk makes a project, shop, with links into and out of it, and returns the folder around it.
func newDisk(t testing.TB) string {
	if runtime.GOOS == "windows" {
		t.Skip("making links takes a privilege")
	}
	top, _ := filepath.EvalSymlinks(t.TempDir())
	for _, folder := range []string{"shop/src/deep", "shop/.git", "shop/secret", "shop-old", "outside/inner"} {
		if err := os.MkdirAll(filepath.Join(top, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{
		"shop/out": "../outside/inner", "shop/dangling": top + "/outside/new", "shop/hooks": ".git", "shop/loop": "loop",
		"shop/down": "src/deep", "shop/.mcp.json": "src/plain.json", "alias": "shop", "outside/peek": "../shop/secret",
	} {
		if err := os.Symlink(target, filepath.Join(top, link)); err != nil {
			t.Fatal(err)
		}
	}
	return top
}

func callOf(project, schema, arguments string) *Call {
	src := &catalog.SourceTools{Info: catalog.Listing{ReachesFiles: true, Folders: []string{"/"}}}
	caller := new(catalog.Caller)
	if project != "" {
		caller.Project = &catalog.Project{Root: project}
	}
	return NewCall(src.UnlistedEntry(&catalog.Tool{InputSchema: []byte(schema)}), &catalog.Call{Caller: caller, Arguments: []byte(arguments)})
}

// judge returns whether patterns allow a call, and whether they restrict it, as in "allows, yes".
func judge(t testing.TB, patterns map[string]string, call *Call) string {
	t.Helper()
	allowing, err := Parse(Pin(patterns))
	restricting, otherErr := Parse(patterns)
	if err = cmp.Or(err, otherErr); err != nil {
		t.Fatal(err)
	}
	match, _ := restricting.Restrict(call)
	if allowing.Allow(call) {
		return "allows, " + []string{"no", "unsure", "yes"}[match]
	}
	return []string{"no", "unsure", "yes"}[match]
}

const both = "allows, yes"

func TestPaths(t *testing.T) {
	top := newDisk(t)
	for pattern, values := range map[string]map[string]string{
		"${project}/**": {
			"TOP/shop": both, "TOP/shop/new/er/a.txt": both, "TOP/alias/a": both, "TOP//shop/./src/../a": both, "TOP/shop/.gitignore": both,
			"TOP/shop-old/a": "no", "TOP/shop/../outside/a": "no", "TOP/shop/none/../../outside": "no",
			"TOP/shop/out/a": "yes", "TOP/shop/dangling": "yes", "TOP/shop/out/../a": "yes", "TOP/shop/down/../../a": "yes", "TOP/shop/none/../out/../a": "yes",
			`TOP/shop/src\..\..\a`: "yes", "TOP/SHOP/a": "yes", "TOP/shop/loop": "yes", "TOP/shop/a\x00": "yes",
			"TOP/shop/.git/config": "yes", "TOP/shop/src/.GIT": "yes", "TOP/shop/hooks/x": "yes", "TOP/shop/.mcp.json": "yes", "TOP/shop/.vantage-mcp.toml ": "yes",
			"TOP/shop/.claude/settings.json": "yes", "TOP/shop/.vscode./tasks.json": "yes",
			"a.txt": "unsure", "": "unsure", "~/a": "unsure", "file://TOP/shop/a": "unsure", " TOP/shop/a": "yes",
		},
		"TOP/alias/secret":      {"TOP/shop/secret": both, "TOP/shop/secret/key": "yes", "TOP/outside/peek/key": "yes", "TOP/shop/secrets": "no"},
		"${project}/out/**":     {"TOP/shop/out/a": "yes", "TOP/outside/inner/a": "yes"},
		"${project}/.claude/**": {"TOP/shop/.claude/a.md": both, "TOP/shop/.claude/.git/config": "yes"},
		"${project}/*.md":       {"TOP/shop/a.md": both, "TOP/shop/src/a.md": "no", "TOP/shop": "no"},
		"${project}/*":          {"TOP/shop/a": both, "TOP/shop": "no", "TOP/shop/src/a": "yes"},
		"${project}/*/[id]/**":  {"TOP/shop/app/[id]/a": both, "TOP/shop/app/i/a": "no"},
		"TOP/café/**":           {"TOP/cafe\u0301/a": "yes"},
		"**/.env":               {"TOP/shop/.env": both, "TOP/.ENV": "yes", ".env": "yes", "TOP/a": "no", "a": "unsure"},
		"*.md":                  {"TOP/shop/a.md": both, "a.md": "yes", "TOP/shop/.claude/a.md": "yes", "TOP/shop/a.txt": "no", "a.txt": "unsure"},
		"TOP/shop/src/**":       {"/proc/self/cwd/a": map[bool]string{true: "unsure", false: "no"}[runtime.GOOS == "linux"]},
	} {
		for path, want := range values {
			arguments, _ := json.Marshal(map[string]string{"path": strings.ReplaceAll(path, "TOP", top)})
			if got := judge(t, map[string]string{"path": strings.ReplaceAll(pattern, "TOP", top)}, callOf(top+"/alias", "{}", string(arguments))); got != want {
				t.Errorf("%s on %q: got %s, want %s", pattern, path, got, want)
			}
		}
	}
	if got := judge(t, map[string]string{"path": "${project}/**"}, callOf("", "{}", `{"path":"/a"}`)); got != "unsure" {
		t.Errorf("outside a project: got %s", got)
	}
}

func TestURLs(t *testing.T) {
	for pattern, values := range map[string]map[string]string{
		"https://example.com": {
			"https://example.com": both, "HTTPS://Example.COM.:443/a?b#c": both, "https://ｅxample。com/": both,
			"https://example.com@evil.test/": "no", "https://example.com.evil.test/": "no", "https://notexample.com/": "no", "https://exаmple.com/": "no",
			"https://evil.test/https://example.com": "no", "https://evil.test#@example.com": "no", "https://a.example.com": "no",
			"https://me@example.com/": "yes", "http://example.com/": "yes", "https://example.com:8443/": "yes",
			`https://evil.test\@example.com/`: "unsure", "https://exam\tple.com/": "unsure", "https:example.com": "unsure", "example.com": "unsure",
			"https://%65xample.com/": "unsure", "view-source:https://example.com": "unsure", " https://example.com": "unsure",
		},
		"https://*.example.com/**": {"https://a.b.example.com/": both, "https://example.com/": "no", "https://aexample.com/": "no"},
		"https://example.com/docs/**": {
			"https://example.com/docs/a/b": both, "https://example.com/docs-old": "no", "https://example.com/docs/../admin": "no", "https://example.com/docs/%2e%2e/admin": "no",
			"https://example.com/a/../%64ocs": both, "https://example.com/docs/..;/admin": "yes", "https://example.com/docs%2fa": "yes", "https://example.com/a/..%5cdocs": "unsure",
		},
		"http://127.0.0.1:3000": {
			"http://127.0.0.1:03000/": both, "http://[::ffff:127.0.0.1]:3000/": both, "http://127.0.0.1:3001/": "no", "http://0x7f.1:3000/": "unsure", "http://2130706433:3000/": "unsure",
		},
		"*://localhost:*": {"ws://localhost:1/": both},
		"*://a.test":      {"wss://a.test/": both, "JavaScript://a.test/%0Aalert(1)": "unsure", "data://a.test/,text": "unsure"},
		"http://*":        {"http://a.test/": both, "https://a.test/": "no"},
	} {
		for url, want := range values {
			arguments, _ := json.Marshal(map[string]string{"url": url})
			if got := judge(t, map[string]string{"url": pattern}, callOf("", "{}", string(arguments))); got != want {
				t.Errorf("%s on %q: got %s, want %s", pattern, url, got, want)
			}
		}
	}
}

func TestShapesOfArguments(t *testing.T) {
	for _, c := range []struct{ patterns, arguments, want string }{
		{"a=x*", `{"a":["x1",["x2"]]}`, both}, {"a=x*", `{"a":["x1","y"]}`, "yes"}, {"a=x*", `{"a":[]}`, "no"}, {"a=x*", `{}`, "no"},
		{"a=x*", `{"a":"X1"}`, "yes"}, {"a=x*", `{"a":"x/../y"}`, "yes"}, {"a=x*", `{"\u0061":"\u00781"}`, both},
		{"a=x*", `{"a":7}`, "unsure"}, {"a=x*", `{"a":null}`, "unsure"}, {"a=*", `{"a":{"b":"x"}}`, "unsure"},
		{"a=x", `{"A":"x"}`, "yes"}, {"a=x", `{"a":"x","A":"y"}`, "yes"},
		{"a.b=x", `{"a":[{"b":"x"},{"b":"x"}]}`, both}, {"a.b=x", `{"a":[{"b":"x"},{}]}`, "yes"}, {"a.b=x", `{"a.b":"x"}`, both},
		{"a.b=x", `{"a":"{\"b\":\"x\"}"}`, "unsure"}, {"a.b=x", `{"a":{"b":"x"},"a.b":"y"}`, "yes"},
		{"a=x b=y", `{"a":"x","b":"y"}`, both}, {"a=x b=y", `{"a":"x","b":"z"}`, "yes"}, {"a=x b=y", `{"a":"x"}`, "yes"},
		{"a=true", `{"a":true}`, both}, {"a=true", `{"a":false}`, "no"}, {"a=true", `{"a":"yes"}`, "unsure"}, {"a=true", `{"a":1}`, "unsure"},
		{"a=100", `{"a":100}`, both}, {"a=100", `{"a":1e2}`, "yes"}, {"a=100", `{"a":101}`, "no"},
		{"mode=list", `{}`, both}, {"mode=list", `{"mode":"drop"}`, "no"},
	} {
		patterns := map[string]string{}
		for pair := range strings.FieldsSeq(c.patterns) {
			name, pattern, _ := strings.Cut(pair, "=")
			patterns[name] = pattern
		}
		if got := judge(t, patterns, callOf("", `{"properties":{"mode":{"default":"list"}}}`, c.arguments)); got != c.want {
			t.Errorf("%s on %s: got %s, want %s", c.patterns, c.arguments, got, c.want)
		}
	}
}

func TestPatternsThatAreRefused(t *testing.T) {
	for _, pattern := range []string{
		"${project}-old/**", "${home}/**", "/a/${project}", "/a/*/../b", "https://example.com*", "https://*example.com/", "https://me@example.com",
		"https://example.com/?a=1", "http*://example.com", "file:///a/**", "https://example.com:http", "https://",
	} {
		if _, err := Parse(map[string]string{"a": pattern}); err == nil {
			t.Errorf("%s was accepted", pattern)
		}
	}
}

// The system itself is the oracle: it must lead each path that is allowed into the project.
func TestAnAllowedWriteLandsInTheProject(t *testing.T) {
	top, random := newDisk(t), rand.New(rand.NewPCG(1, 2))
	names := strings.Fields(".. .. . src deep down out hooks .git secret shop alias outside peek shop-old")
	allowed := 0
	for i := range 3000 {
		folder := top + "/shop"
		for range random.IntN(6) {
			folder += "/" + names[random.IntN(len(names))]
		}
		path := fmt.Sprintf("%s/file%d", folder, i)
		verdict := judge(t, map[string]string{"path": "${project}/**"}, callOf(top+"/shop", "{}", fmt.Sprintf(`{"path":%q}`, path)))
		target, err := filepath.EvalSymlinks(folder)
		if err != nil {
			continue
		}
		isInside := strings.HasPrefix(target+"/", top+"/shop/")
		if verdict == both {
			allowed++
		}
		if verdict == both && (!isInside || strings.Contains(target, ".git")) || verdict == "no" && isInside {
			t.Errorf("%s leads to %s, and got %s", path, target, verdict)
		}
	}
	if allowed < 100 {
		t.Errorf("only %d paths were allowed", allowed)
	}
}

func FuzzWhatAPatternAllowsItAlsoRestricts(f *testing.F) {
	for _, seed := range [][2]string{{"/none/**/b*", "/none/a/b"}, {"https://*.a.test:*/x/**", "https://b.a.test/x"}, {"a?*", "abc"}, {"1", "1"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, pattern, text string) {
		conditions, err := Parse(map[string]string{"a": pattern})
		arguments, _ := json.Marshal(map[string]string{"a": text})
		call := callOf("", "{}", string(arguments))
		call.Places(nil)
		// Folding may change how many characters a text has, and so what ? matches.
		if match, _ := conditions.Restrict(call); err == nil && conditions.Allow(call) && match != Yes && fold(text) == text && text == strings.TrimSpace(text) {
			t.Errorf("%q allows %q, and would not deny it", pattern, text)
		}
	})
}

func TestARestrictionOnAPathHoldsForEveryPathAtAnyDepth(t *testing.T) {
	for _, c := range []struct{ name, pattern, arguments, want string }{
		{"path", "**/.env", `{"paths":["/none/a","/none/.env"]}`, "yes"}, {"path", "**/.env", `{"source":"/none/.env","destination":"/none/a"}`, "yes"},
		{"path", "**/.env", `{"paths":["/none/a"]}`, "no"}, {"path", "**/.env", `{"paths":["a"]}`, "unsure"},
		{"path", "**/.env", `{"path":"/none/a","content":"/none/.env"}`, "no"}, {"path", "**/.env", `{"moves":{"/none/a":"/none/.env"}}`, "yes"},
		{"path", ".env", `{"path":"/none/a/.env"}`, "yes"}, {"file", "./.env", `{"path":"/none/a/.env"}`, "yes"}, {"path", ".env", `{"path":"/none/a.env"}`, "no"},
		{"path", "keys/*.pem", `{"paths":["/none/keys/a.pem"]}`, "yes"}, {"source", "keys/", `{"source":"/none/keys/a"}`, "yes"},
		{"target", "main", `{"target":"dev","path":"/none/main"}`, "no"}, {"file_type", "pdf", `{"path":"/none/pdf"}`, "no"},
		{"path", ".", `{"path":"/none/a"}`, "no"},
	} {
		if got := judge(t, map[string]string{c.name: c.pattern}, callOf("", "{}", c.arguments)); got != c.want {
			t.Errorf("%s=%s on %s: got %s, want %s", c.name, c.pattern, c.arguments, got, c.want)
		}
	}
}

func TestAFolderHoldsTheValuesOfAMapOfPathsToo(t *testing.T) {
	const schema = `{"properties":{"files":{"description":"The content of each file"}}}`
	for arguments, want := range map[string]bool{
		`{"moves":{"/none/a":"/none/b"}}`: true, `{"moves":{"/none/a":"/other/b"}}`: false, `{"moves":{"/none/a":"b"}}`: false,
		`{"moves":{"/none/a":["/none/b","/other/b"]}}`: false, `{"moves":{"/none/a":{"to":"/other/b"}}}`: false, `{"/none/a":"/other/b"}`: false,
		`{"files":{"/none/a":"hello"}}`: true, `{"files":{"/none/a":{"content":"/* a */"}}}`: true, `{"files":{"/none/a":"../b"}}`: false,
	} {
		if call := callOf("", schema, arguments); call.AllMatch(call.Places(nil).Paths, "/none/**") != want {
			t.Errorf("%s: want %v for the paths %q", arguments, want, call.Places(nil).Paths)
		}
	}
}
