package memory

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/config"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/data/rawjson"
)

func (m *machine) setIn(scope, agent, file, content string) {
	m.Helper()
	m.equal(m.call(agent, "set_memory", args{"file": file, "content": content, "scope": scope}).Get("scope").Str, scope)
}

func TestANameMeansTheProjectsNoteAndElseTheSharedOne(t *testing.T) {
	m := newMachine(t, Settings{})
	m.byHand("style.md", "tabs everywhere\n")
	m.equal(m.set("a@shop", "plan", "sell tabs\n").Get("[scope,file]").Raw, `["project","models/public/vantage-projects/shop/plan.md"]`)
	m.set("b@blog", "plan", "write about tabs\n")
	m.equal(m.set("a@shop", "style", "tabs, always\n").Get("scope").Str, "shared")
	m.equal(m.call("a@shop", "get_memory", nil).Get("[plan,style,/scopes]").Raw, `["sell tabs\n","tabs, always\n",{"plan":"project","style":"shared"}]`)
	m.equal(m.call("b@blog", "search", nil).Get("[titles,inProject]").Raw, `[["plan","style"],["plan"]]`)
	m.equal(m.call("a@shop", "search", args{"query": "sell tabs"}).Get("results.#.[file,scope]").Raw, `[["plan","project"],["style","shared"]]`)
	m.equal(m.call("a@shop", "search", args{"query": "tabs", "scope": "shared"}).Get("results.#.file").Raw, `["style"]`)

	m.equal(m.found("token", "tabs"), `["style"]`)
	m.equal(m.found("owner", "sell"), `["vantage-projects/shop/plan"]`)
	m.equal(m.get("owner", "vantage-projects/shop/plan")+m.get("owner", "plan"), "sell tabs\n")
	m.refused(failure.InvalidArguments, "not working in a project", "owner", "set_memory", args{"file": "n", "content": "x", "scope": "project"})

	m.setIn("project", "b@blog", "style", "spaces\n")
	m.equal(m.get("b@blog", "style")+m.get("a@shop", "style"), "spaces\ntabs, always\n")
	m.equal(m.call("b@blog", "get_memory", args{"files": []string{"style"}, "scope": "all"}).Get("[style,/shared/style]").Raw, `["spaces\n","tabs, always\n"]`)
	m.call("b@blog", "delete_memory", args{"file": "style"})
	m.equal(m.call("b@blog", "history", args{"file": "style"}).Get("revisions.#.[message,scope]").Raw, `[["Delete style","project"],["Update style","project"]]`)
	m.equal(m.call("b@blog", "restore", args{"file": "style"}).Get("scope").Str, "project")
	m.equal(m.get("b@blog", "style")+m.get("a@shop", "style"), "spaces\ntabs, always\n")

	m.options.Scope = config.SharedNotes
	m.restart()
	m.equal(m.set("a@shop", "new", "for all\n").Get("[scope,file]").Raw, `["models/public/new.md"]`)
	m.equal(m.get("b@blog", "new")+m.get("token", "new")+m.found("token", "sell"), "for all\nfor all\n[]")
}

func TestAWriteIsNotLostWhenANameChangesItsScope(t *testing.T) {
	m := newMachine(t, Settings{})
	m.get("a@shop", "first")
	m.set("owner", "first", "from the owner\n")
	m.set("a@shop", "first", "from a\n")
	m.equal(m.get("owner", "first"), "from the owner\nfrom a\n")

	m.setIn("project", "b@shop", "first", "from b\n")
	m.get("c@shop", "first")
	m.call("b@shop", "delete_memory", args{"file": "first"})
	m.refused(failure.Conflict, "was deleted", "c@shop", "set_memory", args{"file": "first", "content": "from b\nfrom c\n"})

	m.get("d@shop", "first")
	m.setIn("project", "b@shop", "first", "b again\n")
	m.set("d@shop", "first", "from d\n")
	m.equal(m.get("b@shop", "first")+m.get("owner", "first"), "b again\nfrom d\nfrom the owner\nfrom a\n")
}

func TestNoNameLeadsToAnotherProject(t *testing.T) {
	m := newMachine(t, Settings{})
	m.set("a@shop", "plan", "text")
	for _, folder := range []string{"vantage-projects", "models/public/vantage-projects", "Vantage-Projects", "vantage-projects.", "vantage\u200c-projects", "VANTAG~1"} {
		for _, agent := range []string{"b@blog", "b@sho", "token"} {
			m.refused(failure.InvalidArguments, "not in this call's scope", agent, "set_memory", args{"file": folder + "/shop/plan", "content": "x"})
		}
	}
}

func TestAMergeLeavesOtherProjectsWorkOnTheBranch(t *testing.T) {
	m := newMachine(t, Settings{})
	m.commit("a@shop", "plan", "old\n")
	for _, agent := range []string{"a@shop", "b@blog"} {
		m.call(agent, "set_memory", args{"file": "plan", "content": "new\n", "branch": "draft", "commit": true})
	}
	m.equal(m.call("b@blog", "merge", args{"branch": "draft"}).Get("changed").Raw, "1")
	m.equal(m.get("a@shop", "plan")+m.get("b@blog", "plan"), "old\nnew\n")
	m.equal(m.call("a@shop", "merge", args{"branch": "draft"}).Get("changed").Raw, "1")
	m.equal(m.get("a@shop", "plan")+m.get("b@blog", "plan"), "new\nnew\n")
	m.clean()
}

func TestRulesForSharedNotesKeepAProjectsNotesPrivateToo(t *testing.T) {
	_, m := cloned(t)
	m.byHand("../../.git/info/exclude", "/models/public/private/\n")
	m.byHand("../../.git/info/attributes", "/models/public/vault/** filter=seal\n")
	for _, name := range []string{"private/diary", "vault/key"} {
		m.commit("a@shop", name, "unspeakable")
		m.call("a@shop", "set_memory", args{"file": name + "2", "content": "unspeakable", "branch": "side", "commit": true})
	}
	m.set("a@shop", "open", "for everyone")
	m.equal(m.call("a@shop", "commit", args{"message": "All"}).Get("[changed,heldBack.#]").Raw, "[1,2]")
	m.equal(m.git("log", "--all", "--format=%s", "-Sunspeakable"), "")

	m.byHand("../../.git/info/attributes", "**/vault/** filter=seal\n")
	m.git("config", "filter.seal.clean", "base64")
	m.equal(m.call("a@shop", "commit", args{"message": "All"}).Get("[changed,heldBack.#]").Raw, "[1,1]")
	m.equal(m.git("log", "--all", "--format=%s", "-Sunspeakable"), "")
}

// Whatever an agent calls, no answer holds a word that only another project has written, and that project's notes stay as they are.
func TestProjectsStayApart(t *testing.T) {
	_, m := cloned(t)
	m.options.FindKey = func(text string) (string, bool) { return "a key", strings.Contains(text, "7") }
	m.restart()
	random := rand.New(rand.NewPCG(7, 8))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	words := map[string]string{"a@shop": "walrus", "b@blog": "heron", "token": "bot"}
	revisions := []string{"", "HEAD", "HEAD~1", "main", "side"}
	onMain := func(agent string) string {
		return m.call("watcher"+agent[1:], "get_memory", args{"scope": "project", "files": []string{"plan", words[agent]}}).Get("[plan," + words[agent] + "]").Raw
	}
	for step := range 400 {
		agent := pick("a@shop", "b@blog", "a@shop", "b@blog", "token")
		other := map[string]string{"a@shop": "b@blog", "b@blog": "a@shop", "token": pick("a@shop", "b@blog")}[agent]
		file, scope, text := pick("plan", words[agent]), "project", fmt.Sprintln(words[agent], step)
		if agent == "token" || random.IntN(4) == 0 {
			file, scope, text = "common", "shared", fmt.Sprintln("step", step)
		}
		calls := []struct {
			tool      string
			arguments args
		}{
			{"set_memory", args{"file": file, "content": text, "scope": scope, "commit": random.IntN(3) == 0}},
			{"set_memory", args{"file": file, "content": text, "scope": scope, "branch": pick("side", "main")}},
			{"delete_memory", args{"file": file}},
			{"restore", args{"file": file, "revision": pick(revisions...)}},
			{"get_memory", args{"scope": "all"}},
			{"get_memory", args{"files": []string{"walrux", "herox", "plan"}}},
			{"search", args{"query": pick("", "walrus heron", "nothing"), "scope": "all"}},
			{"history", args{"file": pick("", "plan", "common"), "limit": 1000}},
			{"diff", args{"file": pick("", "plan"), "from": pick(revisions...), "to": pick(revisions...)}},
			{"commit", args{"message": "Notes"}},
			{"switch_branch", args{"name": pick("side", "main")}},
			{"merge", args{"branch": pick("side", "main"), "keep_both": random.IntN(2) == 0}},
			{"health", args{"detailed": true}},
			{"sync", args{"direction": "pull"}},
		}
		call, before := calls[random.IntN(len(calls))], onMain(other)
		answer, _, err := m.try(agent, call.tool, call.arguments)
		seen, _ := rawjson.Marshal([]any{answer.Raw, m.source.Report(t.Context(), callerOf(agent))})
		if err != nil {
			seen = fmt.Append(seen, err, failure.From(err).Evidence)
		}
		if strings.Contains(string(seen), words[other]) || onMain(other) != before {
			t.Fatalf("step %d: %s called %v and got %s; the other's notes went from %s to %s", step, agent, call, seen, before, onMain(other))
		}
		if revision := answer.Get("revision").Str; revision != "" {
			revisions = append(revisions, revision)
		}
	}
	m.equal(m.git("fsck", "--strict", "--no-dangling"), "")
}

func TestForgettingAMissingNoteFailsAndNamesItsProjects(t *testing.T) {
	m := newMachine(t, Settings{})
	m.set("a@shop", "deploy", "text")
	for name, words := range map[string]string{"deploy": "These projects have one: shop.", "other": "nothing was erased"} {
		if _, err := m.source.Forget(t.Context(), callerOf("owner"), name, ""); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("forgetting %s gave %v", name, err)
		}
	}
	forgotten, err := m.source.Forget(t.Context(), callerOf("owner"), "vantage-projects/shop/deploy", "")
	m.must(err)
	m.equal(fmt.Sprint(forgotten.Versions), "1")
}
