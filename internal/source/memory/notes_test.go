package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
	"github.com/vantage-mcp/vantage-mcp/internal/source/memory/notes"
)

func (m *machine) report(agent string) gjson.Result {
	encoded, err := rawjson.Marshal(m.source.Report(m.Context(), &catalog.Caller{Agent: agent}))
	m.must(err)
	return gjson.ParseBytes(encoded)
}

func TestCostsNothingUntilUsed(t *testing.T) {
	m := newMachine(t, Settings{AutoSync: true})
	listing := m.source.Listing()
	m.source.Connected(&catalog.Caller{})
	m.equal(m.report("a").Get("[notes,titles]").Raw, `[0,[]]`)
	if entries, _ := os.ReadDir(string(m.options.Home)); len(entries) > 0 || len(listing.SearchHint) > 220 || len(listing.HubInstructions) > 150 {
		t.Errorf("the home holds %v; the pitch has %d bytes and the briefing %d", entries, len(listing.SearchHint), len(listing.HubInstructions))
	}
	m.equal(m.call("a", "health", args{"detailed": true}).Raw, `{"model":true,"config":false,"lib":false,"bin":false,"memoryFiles":0,"files":[]}`)
	m.set("a", "goals", "x")
	m.equal(m.report("a").Get("[branch,notes,titles]").Raw, `["main",1,["goals"]]`)
}

func TestTextIsStoredByteForByte(t *testing.T) {
	m := newMachine(t, Settings{})
	t.Setenv("PATH", "") // notes and their history work without git
	text := "\uFEFF# 題\r\n$(rm -rf ~); `x` | <script>\x00\n\n  no final break"
	m.equal(m.commit("a", "a b/é", text).Get("[file,written,committed,branch]").Raw, `["models/public/a b/é.md",true,"main"]`)
	m.equal(m.get("b", "a b/é"), text)
	stored, _ := os.ReadFile(m.path("a b/é.md"))
	m.equal(string(stored), text)
	m.set("a", "a b/é", "another")
	m.call("a", "restore", args{"file": "a b/é"})
	m.equal(m.get("b", "a b/é"), text)
	m.refused(failure.SourceUnavailable, "install git", "a", "switch_branch", args{"name": "x"})
	m.refused(failure.SourceUnavailable, "install git", "a", "sync", nil)
}

func TestReadsWhatVantStored(t *testing.T) {
	m := newMachine(t, Settings{})
	for file, content := range map[string]string{
		"identity.md": "me", "identity.txt": "hidden", "error.txt": "just a note", "_big.json": "\uFEFF{\"n\": 12345678901234567890}",
		".broken.json": "{", "list.yml": "a: [1, two]\r\n", "two.yaml": "a: 1\n---\nb: 2\n", "verbosity.ini": "x", "schema/deep.md": "deep",
		"notepad.txt": "\xff\xfeh\x00\xe9\x00", "old.md.md": "old",
	} {
		m.byHand(file, content)
	}
	m.equal(m.call(VantAgentPrefix, "get_memory", nil).Raw,
		`{".broken":"{","_big":{"n":12345678901234567890},"error":"just a note","identity":"me","list":{"a":[1,"two"]},"notepad":"hé","old.md":"old","two":"a: 1\n---\nb: 2\n"}`)
	m.equal(m.call("a", "get_memory", args{"files": []string{}}).Raw, `{}`)
	m.equal(m.call(VantAgentPrefix, "get_memory", args{"files": []string{"schema/deep", "nothing", "identity.txt"}}).Raw, `{"identity.txt":"hidden","schema/deep":"deep"}`)
	m.equal(m.found("a", "hidden"), `["identity.txt"]`)
	m.equal(m.set("a", "list", "text").Get("file").Str, "models/public/list.md")
	m.equal(m.get("a", "list"), "text")
	m.call("a", "set_memory", args{"file": "error", "content": "more", "append": true})
	m.equal(m.get("a", "error.txt"), "just a note\nmore")
	m.byHand("../../config.ini", "MCP_API_KEY=secret")
	m.call("a", "commit", args{"message": "All"})
	m.equal(m.git("status", "--porcelain"), "?? config.ini\n?? models/public/verbosity.ini")
}

func TestYAMLIsReadAsTyped(t *testing.T) {
	m := newMachine(t, Settings{})
	for text, want := range map[string]string{
		"- &zip 01234\n- *zip\n- 123456789012345678901234":         `["01234","01234","123456789012345678901234"]`,
		"[0, 10, -7, 0.5, 18446744073709551615, true, ~, no, '7']": `[0,10,-7,0.5,18446744073709551615,true,null,"no","7"]`,
		"[3.10, 1.0, +4912345, 1e3, 12e45678, 0x1F, 0o17, 1_000]":  `["3.10","1.0","+4912345","1e3","12e45678","0x1F","0o17","1_000"]`,
		"[.5, -0, .inf, .nan, 0.12345678901234567890, <<]":         `[".5","-0",".inf",".nan","0.12345678901234567890","<<"]`,
		"[2026-03-05, 2026-3-5 10:00:00, 12:30, !!binary /w==]":    `["2026-03-05","2026-3-5 10:00:00","12:30","/w=="]`,
		"{3.1: a, 3.10: b, 2026-03-05: c, True: d, null: e}":       `{"2026-03-05":"c","3.1":"a","3.10":"b","True":"d","null":"e"}`,
		"a: &a {v: 3.10}\nb: {<<: *a, w: 1}":                       `{"a":{"v":"3.10"},"b":{"v":"3.10","w":1}}`,
	} {
		m.byHand("n.yaml", text)
		m.equal(m.get("a", "n"), want)
	}
}

func TestHiddenFoldersHoldNoNotes(t *testing.T) {
	m := newMachine(t, Settings{})
	m.found("a", "word") // from here on the folder is watched
	for _, file := range []string{".obsidian/plugins/x/data.json", ".trash/old.md", "work/.stversions/plan.md", "work/plan.md", ".dotted.md"} {
		m.byHand(file, "word")
	}
	m.equal(m.call("a", "search", nil).Get("titles").Raw, `[".dotted","work/plan"]`)
	m.equal(m.call("a", "search", args{"query": "word"}).Get("results.#").Raw, "2")
	m.refused(failure.InvalidArguments, "hidden", "a", "get_memory", args{"files": []string{".trash/old"}})
	m.refused(failure.InvalidArguments, "hidden", "a", "set_memory", args{"file": ".obsidian/app.json", "content": "{}"})
	m.call("a", "commit", args{"message": "All"})
	m.equal(m.git("ls-files"), "models/public/.dotted.md\nmodels/public/work/plan.md")
}

func TestBadNamesAreRefused(t *testing.T) {
	m := newMachine(t, Settings{})
	m.commit("a", "Plans/Café", "x")
	outside := t.TempDir()
	m.must(os.WriteFile(filepath.Join(outside, "secret.md"), []byte("secret"), 0o600))
	m.must(os.Symlink(outside, m.path("out")))
	m.must(os.Symlink(filepath.Join(outside, "secret.md"), m.path("link.md")))
	for name, cause := range map[string]string{
		"../x": `".."`, `a\..\..\x`: `".."`, "/etc/passwd": "absolute", `C:\x`: "absolute", "~/x": "absolute", ".git/config": ".git", "a/.GIT./x": ".git",
		"GIT~1/x": ".git", ".g\u200cit/x": ".git", "out/secret": "symbolic link", "link": "symbolic link", "": "empty", "a//b": "empty", "a\nb": "control",
		"nul": "Windows", "a/COM1.x": "Windows", "what?": "Windows", "a./b": "Windows", strings.Repeat("x", 300): "240 bytes",
	} {
		m.refused(failure.InvalidArguments, cause, "a", "set_memory", args{"file": name, "content": "x"})
		m.refused(failure.InvalidArguments, cause, "a", "get_memory", args{"files": []string{name}})
	}
	for _, branch := range []string{"main", "other"} {
		for name, cause := range map[string]string{"Plans/café": "case", "plans/new": "case", "Plans/Café.md/x": "is a file"} {
			m.refused(failure.InvalidArguments, cause, "a", "set_memory", args{"file": name, "content": "x", "branch": branch})
		}
	}
	for name, cause := range map[string]string{"../x": "format", "a b": "format", "-x.lock": "format", "OTHER": "case", "Main": "case", "aux": "Windows"} {
		m.refused(failure.InvalidArguments, cause, "a", "switch_branch", args{"name": name})
	}
	m.refused(failure.InvalidArguments, "too short", "a", "set_memory", args{"file": "x", "content": ""})
	m.refused(failure.TooLarge, "may have", "a", "set_memory", args{"file": "x", "content": strings.Repeat("x", notes.MaxBytes+1)})
	m.equal(m.call(VantAgentPrefix, "get_memory", nil).Raw+m.found("a", "secret"), "{}[]")
	m.equal(m.git("ls-files", "-z"), "models/public/Plans/Café.md\x00")
}

func TestThreeAgentsKeepEveryLine(t *testing.T) {
	first := newMachine(t, Settings{})
	second := newMachine(t, Settings{Path: first.folder}) // another process on the same brain
	var group sync.WaitGroup
	for i, m := range []*machine{first, first, second} {
		group.Go(func() {
			agent := fmt.Sprint("agent", i)
			for line := range 50 {
				answer, _, err := m.try(agent, "get_memory", args{"files": []string{"log"}})
				if err == nil {
					content := answer.Get("log").Str + fmt.Sprintf("%s line %d.\n", agent, line)
					_, _, err = m.try(agent, "set_memory", args{"file": "log", "content": content, "commit": line%3 == i})
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	log := first.get("reader", "log")
	for i := range 150 {
		if line := fmt.Sprintf("agent%d line %d.\n", i%3, i/3); strings.Count(log, line) != 1 {
			t.Errorf("%q is there %d times", line, strings.Count(log, line))
		}
	}
	first.call("a", "commit", args{"message": "End"})
	first.clean()
}

func TestWritesAreMergedAcrossRestarts(t *testing.T) {
	m := newMachine(t, Settings{})
	m.byHand("n.md", "one\ntwo\n")
	m.get("a", "n")
	m.restart()
	m.byHand("n.md", "zero\none\ntwo\n")
	m.equal(m.set("a", "n", "one\ntwo\nthree\n").Get("merged").Raw, "true")
	m.restart()
	m.set("a", "n", "one\ntwo\nthree\nfour\n") // it has still not seen "zero"
	m.equal(m.get("b", "n"), "zero\none\ntwo\nthree\nfour\n")

	m.set("b", "n", "zero\none\n2\nthree\nfour\n")
	evidence := m.refused(failure.Conflict, "changed after you read", "a", "set_memory", args{"file": "n", "content": "one\nII\nthree\nfour\n"})
	m.equal(evidence.(map[string]any)["current"].(string), "zero\none\n2\nthree\nfour\n")
	m.set("a", "n", "zero\none\nII\n")
	m.refused(failure.Conflict, "changed after you read", "b", "delete_memory", args{"file": "n"})

	replaced := m.set("stranger", "n", "mine").Get("replaced").Str
	m.equal(m.get("a", "n"), "mine")
	m.call("stranger", "restore", args{"file": "n", "revision": replaced})
	m.equal(m.get("a", "n"), "zero\none\nII\n")

	m.call("c", "get_memory", nil)
	m.set("d", "new", "from d\n")
	m.set("c", "new", "from c\n")
	m.equal(m.get("c", "new"), "from d\nfrom c\n")
}

func TestHistoryUndoesEveryWrite(t *testing.T) {
	m := newMachine(t, Settings{})
	m.commit("a", "n", "v1\n")
	m.set("a", "n", "v2\n")
	m.set("a", "other", "x\n")
	m.byHand("n.md", "by hand\n")
	m.commit("a", "n", "v3\n")
	m.call("a", "delete_memory", args{"file": "n"})
	m.git("gc", "--quiet", "--prune=now")

	history := m.call("a", "history", args{"file": "n"}).Get("revisions")
	m.equal(history.Get("#.committed").Raw, "[false,true,false,false,true]")
	m.equal(history.Get("0.deleted").Raw, "true")
	m.equal(m.call("a", "history", args{"limit": 4}).Get("revisions.#.files.0").Raw, `["n","n","n","other"]`)
	m.call("a", "restore", args{"file": "n"})
	m.equal(m.get("a", "n"), "v3\n")
	for i, want := range []string{"by hand\n", "v2\n", "v1\n"} {
		m.call("a", "restore", args{"file": "n", "revision": history.Array()[i+2].Get("revision").Str})
		m.equal(m.get("a", "n"), want)
	}
	m.equal(m.call("a", "diff", nil).Get("files").Raw, `["n","other"]`)
	m.equal(m.call("a", "diff", args{"from": history.Get("3.revision").Str}).Get("diff").Str, "--- a/models/public/n.md\n+++ b/models/public/n.md\n@@ -1 +1 @@\n-v2\n+v1\n")
	m.equal(m.call("a", "diff", args{"from": "HEAD~1", "to": "HEAD"}).Get("files").Raw, `["n"]`)
	m.refused(failure.InvalidArguments, "no single revision", "a", "restore", args{"file": "n", "revision": "--all"})
	m.refused(failure.InvalidArguments, "no such earlier version", "a", "restore", args{"file": "other"})
	m.equal(m.git("log", "--format=%an %s"), "Owner [agent:mcp] Update n\nOwner [agent:mcp] Update n")
}

func TestSearchFollowsEveryChange(t *testing.T) {
	m := newMachine(t, Settings{})
	filler := strings.Repeat("Nothing of interest is on this line.\n", 100)
	m.set("a", "garden", "# Garden\n"+filler+"The tomatoes need watering on Fridays.\n"+filler)
	m.set("a", "kitchen", "Tomato soup")
	best := m.call("a", "search", args{"query": "when do I water the tomato?", "limit": 1}).Get("results.0")
	if snippet := best.Get("snippet").Str; best.Get("file").Str != "garden" || !strings.Contains(snippet, "Fridays") || len(snippet) > 1000 {
		t.Errorf("got %s", best.Raw)
	}
	m.byHand("deep/er/car.md", "Winter tyres")
	m.byHand("kitchen.md", "Leek soup")
	m.await("hand edits are found", func() bool { return m.found("a", "tyre")+m.found("a", "tomato") == `["deep/er/car"]["garden"]` })
	m.must(os.Rename(m.path("deep"), m.path("moved")))
	m.await("a move is found", func() bool { return m.found("a", "tyre") == `["moved/er/car"]` })

	m.call("b", "switch_branch", args{"name": "b"})
	m.set("b", "kitchen", "Onion soup")
	m.set("a", "later", "Onion seeds")
	m.equal(m.found("b", "onion leek")+m.found("b", "tyre"), `["kitchen"]["moved/er/car"]`)
	m.equal(m.found("a", "onion")+m.found("a", "leek"), `["later"]["kitchen"]`)
}

func TestNoFolderIsNamedLikeGitsFiles(t *testing.T) {
	m := newMachine(t, Settings{})
	for _, folder := range []string{".gitmodules", "a/.GitAttributes", ".gitignore", "GITMOD~1", "gi7eb~10", ".git\u200cmodules"} {
		m.refused(failure.InvalidArguments, "git's own files", "a", "set_memory", args{"file": folder + "/n", "content": "x"})
	}
	m.commit("a", "github/.gitmodules", "x")
	m.clean()
}

func TestLettersThatAreNotUTF8AreNotOverwritten(t *testing.T) {
	m := newMachine(t, Settings{})
	m.byHand("n.md", "caf\xe9\n")
	m.refused(failure.InvalidArguments, "not saved as UTF-8", "a", "set_memory", args{"file": "n", "content": m.get("a", "n") + "more\n"})
	m.set("a", "n", "café\n")
	m.equal(m.get("a", "n"), "café\n")
}
