package memory

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
)

func TestEachAgentHasItsOwnBranch(t *testing.T) {
	m := newMachine(t, Settings{})
	m.set("a", "n", "one\ntwo\n")
	if _, category, _ := m.try("a", "switch_branch", args{"name": "try"}); category != catalog.Memory {
		t.Errorf("making a branch is %s", category)
	}
	if _, category, _ := m.try("a", "switch_branch", args{"name": "agents/try"}); category != catalog.Navigation {
		t.Errorf("switching is %s", category)
	}
	m.set("a", "n", "one\ntwo\nfrom a\n")
	m.commit("a", "only", "here")
	m.commit("b", "n", "from b\none\ntwo\n")
	m.equal(m.call("a", "diff", nil).Get("files").Raw, `["n"]`)
	m.restart()
	m.equal(m.get("a", "n")+m.get("b", "only"), "one\ntwo\nfrom a\n")
	m.equal(m.call("a", "list_branches", nil).Raw, `{"branches":["* agents/try","main"]}`)
	m.equal(m.call("b", "create_branch", args{"name": "try"}).Get("[branch,created]").Raw, `["try",false]`)
	m.equal(m.call("b", "diff", args{"to": "try"}).Get("files").Raw, `["n","only"]`)
	m.clean()

	m.git("pack-refs", "--all")
	m.equal(m.call("a", "merge", args{"branch": "try"}).Get("into").Str, "main")
	m.equal(m.get("b", "n")+m.get("b", "only"), "from b\none\ntwo\nfrom a\nhere")

	m.set("a", "only", "this way")
	m.set("b", "only", "that way")
	m.refused(failure.Conflict, "same lines", "b", "merge", args{"branch": "try"})
	m.equal(m.get("b", "only"), "that way")
	m.call("b", "merge", args{"branch": "try", "keep_both": true})
	m.equal(m.get("b", "only"), "<<<<<<< main\nthat way\n=======\nthis way\n>>>>>>> agents/try")
	m.clean()

	m.git("branch", "-D", "agents/try")
	m.refused(failure.Conflict, "was deleted", "a", "set_memory", args{"file": "n", "content": "x"})
	m.equal(m.call("a", "list_branches", nil).Raw, `{"branches":["* main"]}`)
}

func TestGitRunByHandIsRespected(t *testing.T) {
	for _, version := range []string{"2", "4"} {
		m := newMachine(t, Settings{})
		m.commit("a", "n", "one\n")
		m.byHand("../../staged.txt", "staged")
		m.byHand("../../intended.txt", "intended")
		m.byHand(".gitignore", "private*\n")
		m.git("add", "staged.txt", "models/public/.gitignore")
		m.git("update-index", "--index-version", version)
		m.git("add", "-N", "intended.txt")
		m.byHand("../../staged.txt", "STAGED") // in the same instant and of the same size
		m.commit("a", "n", "two\n")
		m.equal(m.git("status", "--porcelain"), " A intended.txt\nA  models/public/.gitignore\nAM staged.txt")
		m.git("commit", "-qam", "By hand")
		m.equal(m.git("show", "HEAD:models/public/n.md"), "two")
		m.equal(m.commit("a", "private", "x").Get("[written,commitError]").Raw, `[true,"git is told to ignore models/public/private.md"]`)
		m.equal(m.call("a", "commit", args{"message": "Nothing"}).Get("[committed,changed]").Raw, "[true,0]")

		// The owner checks out a branch on which an agent has uncommitted writes.
		m.call("b", "switch_branch", args{"name": "b"})
		m.set("b", "n", "two\nfrom b\n")
		m.git("checkout", "-q", "agents/b")
		m.byHand("n.md", "by hand\ntwo\n")
		m.equal(m.get("a", "n"), "by hand\ntwo\nfrom b\n")
		m.git("commit", "-qam", "Both")

		// The branch moves under such writes.
		m.git("checkout", "-q", "main")
		m.set("b", "n", "by hand\ntwo\nfrom b\nagain\n")
		m.git("branch", "-f", "agents/b", "main")
		m.equal(m.get("b", "n"), "two\nagain\n")
		m.clean()

		m.git("checkout", "-q", "--detach")
		if answer := m.commit("a", "n", "detached"); !strings.Contains(answer.Get("commitError").Str, "no branch") || m.get("a", "n") != "detached" {
			t.Errorf("got %s", answer.Raw)
		}
	}
}

func TestALockOfGitStopsOnlyTheCommit(t *testing.T) {
	t.Parallel()
	m := newMachine(t, Settings{})
	m.commit("a", "n", "one")
	lock := filepath.Join(m.folder, ".git", "index.lock")
	m.must(os.WriteFile(lock, nil, 0o666))
	if answer := m.commit("a", "n", "three"); !strings.Contains(answer.Get("commitError").Str, "index.lock exists") || m.get("a", "n") != "three" {
		t.Errorf("got %s", answer.Raw)
	}
	m.must(os.Remove(lock))
}

func TestADeletedBrainStartsAfresh(t *testing.T) {
	m := newMachine(t, Settings{})
	m.commit("a", "old", "text")
	m.equal(m.found("a", "text"), `["old"]`)
	m.call("a", "commit", args{"message": "Look"})
	m.restart()
	m.equal(m.found("a", "text"), `["old"]`)
	m.must(os.RemoveAll(m.folder))
	m.commit("a", "new", "text")
	m.equal(m.found("a", "text"), `["new"]`)
	m.clean()
}

func TestWritesAreCommittedWhenTheirAgentLeaves(t *testing.T) {
	m := newMachine(t, Settings{})
	log := func() string { return m.git("log", "--format=%an: %s, by %(trailers:key=Agent,valueonly,separator=+)") }
	m.set("a", "finished", "x")
	m.set("a", "edited since", "x")
	m.set("b", "later", "x")
	m.byHand("edited since.md", "half a tho")
	m.byHand("by hand.md", "half a tho")
	m.source.Left(&catalog.Caller{Agent: "a"})
	m.equal(log(), "Owner: [agent:mcp] Update finished, by a")

	// Git is missing when the hub exits, so the next one commits the write.
	path := os.Getenv("PATH")
	t.Setenv("PATH", "")
	m.restart()
	t.Setenv("PATH", path)
	m.get("c", "later")
	m.restart()
	m.equal(log(), "Owner: [agent:mcp] Update later, by b\nOwner: [agent:mcp] Update finished, by a")
}

// Random calls and git commands must leave each branch as a plain map of notes predicts.
func TestAgainstAModel(t *testing.T) {
	m := newMachine(t, Settings{})
	random := rand.New(rand.NewPCG(5, 6))
	names := []string{"a", "a-b", "a.b", "a/b", "a/b/c", "a0", "b/a", "é", "z"} // around "/" in git's order
	model := map[string]map[string]string{"main": {}, "side": {}}
	m.call("side", "switch_branch", args{"name": "side"})
	for step := range 250 {
		agent, name := []string{"main", "side"}[random.IntN(2)], names[random.IntN(len(names))]
		text, commit := fmt.Sprintln("step", step), random.IntN(2) == 0
		m.equal(m.get(agent, name), model[agent][name])
		switch choice := random.IntN(40); {
		case choice < 20:
			m.call(agent, "set_memory", args{"file": name, "content": text, "commit": commit})
			model[agent][name] = text
		case choice < 28 && model[agent][name] != "":
			m.call(agent, "delete_memory", args{"file": name, "commit": commit})
			delete(model[agent], name)
		case choice < 32:
			m.byHand(name+".md", text)
			model["main"][name] = text
		case choice < 37:
			branch := m.call(agent, "commit", args{"message": text}).Get("branch").Str
			m.equal(fmt.Sprint(strings.Count(m.git("ls-tree", "-r", "-z", branch), "\x00")), fmt.Sprint(len(model[agent])))
			if agent == "main" {
				m.clean()
			}
		case choice < 38:
			m.restart()
		case choice < 39:
			m.git("gc", "--quiet", "--prune=now")
		default:
			m.git("add", "-A")
		}
	}
}

func TestAReadCountsOnTheBranchMadeFromIt(t *testing.T) {
	m := newMachine(t, Settings{})
	m.set("a", "n", "one\n")
	m.get("a", "n")
	m.set("b", "n", "one\nfrom b\n")
	m.call("a", "set_memory", args{"file": "n", "content": "from a\none\n", "branch": "try"})
	m.call("a", "merge", args{"branch": "try"})
	m.equal(m.get("b", "n"), "from a\none\nfrom b\n")
}
