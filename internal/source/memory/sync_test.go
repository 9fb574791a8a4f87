package memory

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/catalog"
	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func bareRemote(t *testing.T, branch string) string {
	folder := t.TempDir()
	git(t, folder, "init", "-q", "--bare", "-b", branch)
	git(t, folder, "config", "receive.autogc", "false") // which would outlive the push
	return folder
}

func TestLockKeepsOthersOut(t *testing.T) {
	m := newMachine(t, Settings{})
	other := newMachine(t, Settings{Path: m.folder})
	acquire, release := args{"action": "acquire"}, args{"action": "release"}
	m.equal(m.call("a", "lock", acquire).Get("[acquired,token,agentId]").Raw, `[true,true,"mcp"]`)
	m.restart()
	m.equal(m.call("a", "lock", acquire).Get("acquired").Raw, "true")
	m.equal(m.call("a", "lock", args{"action": "acquire", "agentId": "second"}).Get("acquired").Raw, "false")
	m.set("a", "n", "mine")
	for agent, at := range map[string]*machine{"b": m, "a": other} {
		at.equal(at.call(agent, "lock", acquire).Get("acquired").Raw+at.call(agent, "lock", release).Get("released").Raw, "falsefalse")
		at.equal(at.call(agent, "lock", args{"action": "status"}).Get("[locked,yours]").Raw, "[true,false]")
		at.refused(failure.Locked, "holds", agent, "set_memory", args{"file": "n", "content": "x"})
		at.refused(failure.Locked, "holds", agent, "commit", args{"message": "x"})
		at.equal(at.get(agent, "n"), "mine")
	}
	m.equal(m.call("a", "lock", release).Raw, `{"released":true}`)
	m.call("b", "lock", args{"action": "acquire", "ttl": 1})
	m.await("the lease lapses", func() bool { return m.call("a", "lock", acquire).Get("acquired").Bool() })
	if answer, category, _ := m.try("b", "lock", args{"action": "release", "force": true}); category != catalog.Destructive || !answer.Get("released").Bool() {
		t.Errorf("forcing is %s and gives %s", category, answer.Raw)
	}
}

func TestTwoHomesShareThroughGitea(t *testing.T) {
	t.Parallel()
	gitea := testkit.StartGitea(t)
	remote := gitea.NewRepository(t, "brain")
	a, b := newMachine(t, Settings{Remote: remote}), newMachine(t, Settings{Remote: remote})
	race := func(name string, arguments args, field string) (winners []*machine) {
		var group sync.WaitGroup
		var mutex sync.Mutex
		for _, m := range []*machine{a, b} {
			group.Go(func() {
				answer, _, err := m.try("agent", name, arguments)
				mutex.Lock()
				defer mutex.Unlock()
				if err != nil {
					t.Error(err)
				} else if answer.Get(field).Bool() {
					winners = append(winners, m)
				}
			})
		}
		group.Wait()
		return winners
	}
	converge := func() {
		race("sync", nil, "synced")
		a.call("agent", "sync", nil)
		b.call("agent", "sync", nil)
		a.equal(a.git("rev-parse", "main"), b.git("rev-parse", "main"))
	}

	for round := range 2 {
		winners := race("lock", args{"action": "acquire"}, "acquired")
		if len(winners) != 1 {
			t.Fatalf("round %d: %d homes hold the lock", round, len(winners))
		}
		loser := map[*machine]*machine{a: b, b: a}[winners[0]]
		loser.refused(failure.Locked, "holds", "agent", "set_memory", args{"file": "n", "content": "x"})
		winners[0].call("agent", "lock", args{"action": "release"})
		loser.call("agent", "sync", args{"direction": "pull"}) // a write would give a busy server only seconds to say so
	}

	a.set("agent", "log", "# Log\nfrom a\n")
	a.set("agent", "fact", "sky: grey\n")
	a.set("agent", "doomed", "old\n")
	b.set("agent", "log", "# Log\nfrom b\n")
	b.call("agent", "set_memory", args{"file": "idea", "content": "draft", "branch": "ideas"})
	converge()
	a.set("agent", "fact", "sky: blue\n")
	b.set("agent", "fact", "sky: red\n")
	a.call("agent", "delete_memory", args{"file": "doomed"})
	b.set("agent", "doomed", "still wanted\n")
	converge()
	for _, m := range []*machine{a, b} {
		all := m.call("reader", "get_memory", nil).Raw
		for _, line := range []string{"# Log", "from a", "from b", "sky: blue", "sky: red", "<<<<<<<", "still wanted"} {
			if strings.Count(all, line) != 1 {
				t.Errorf("%q is not once in %s", line, all)
			}
		}
		m.call("reader", "switch_branch", args{"name": "ideas"})
		m.equal(m.get("reader", "idea"), "draft")
		m.clean()
	}
	if refs := a.git("ls-remote", remote); strings.Contains(refs, "refs/vantage") || strings.Contains(a.report("agent").Raw, gitea.Token) {
		t.Errorf("something private leaked:\n%s\n%s", refs, a.report("agent").Raw)
	}
}

func TestSyncsByItselfAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	remote := bareRemote(t, "main")
	settings := Settings{Remote: remote, AutoSync: true}
	a, b := newMachine(t, settings), newMachine(t, settings)
	pushed := func() bool { return !a.report("x").Get("sync.unpushed").Bool() }
	a.set("agent", "n", "one\n")
	a.await("the write is pushed", pushed)
	b.source.Connected(&catalog.Caller{})
	b.await("the write is fetched", func() bool { return b.get("agent", "n") == "one\n" })

	a.must(os.Rename(remote, remote+"-away"))
	a.set("agent", "n", "one\ntwo\n")
	a.refused(failure.SourceUnavailable, "cannot sync", "agent", "sync", nil)
	a.refused(failure.SourceUnavailable, "cannot sync", "agent", "lock", args{"action": "acquire"})
	a.equal(a.get("agent", "n"), "one\ntwo\n")
	a.restart()
	a.must(os.Rename(remote+"-away", remote))
	a.source.Connected(&catalog.Caller{})
	a.await("the write is pushed after all", pushed)

	b.byHand("n.md", "zero\none\n")
	b.call("agent", "sync", args{"direction": "pull"})
	b.equal(b.get("agent", "n"), "zero\none\ntwo\n")

	// The other machine has asked nothing since the lock was taken.
	a.call("agent", "lock", args{"action": "acquire"})
	b.refused(failure.Locked, "holds", "agent", "set_memory", args{"file": "n", "content": "x"})
	a.call("agent", "lock", args{"action": "release"})
	b.set("agent", "n", "x")
}

func TestSyncJoinsARemoteThatHoldsMoreThanNotes(t *testing.T) {
	remote := bareRemote(t, "master")
	author := newMachine(t, Settings{})
	author.byHand("theirs.md", "theirs")
	author.byHand("../../run.sh", "echo")
	author.must(os.Symlink(t.TempDir(), author.path("out")))
	author.must(os.Symlink("../../run.sh", author.path("link.md")))
	author.git("init", "-q", "-b", "master")
	author.git("add", "-A")
	author.git("commit", "-qm", "Start")
	author.git("remote", "add", "origin", remote)
	for direction, want := range map[string]catalog.Category{"pull": catalog.Memory, "push": catalog.Writes} {
		if _, category, err := author.try("agent", "sync", args{"direction": direction}); category != want || err != nil {
			t.Errorf("a %s with origin is %s: %v", direction, category, err)
		}
	}

	m := newMachine(t, Settings{})
	m.set("agent", "ours", "ours")
	m.refused(failure.ToolFailed, "no remote", "agent", "sync", nil)
	m.options.Remote = remote
	m.restart()
	m.equal(m.call("agent", "sync", nil).Get("[pushed,skipped]").Raw, `[["master"]]`)
	m.equal(m.call("agent", "search", nil).Get("titles").Raw, `["ours","theirs"]`)
	m.clean()
	m.set("agent", "ours", "again")
	m.call("agent", "sync", nil)
	m.equal(fmt.Sprint(strings.Fields(git(t, remote, "ls-tree", "-r", "--name-only", "master"))),
		"[models/public/link.md models/public/ours.md models/public/out models/public/theirs.md run.sh]")
}

func TestAgentsFollowWhenMainTakesTheRemotesName(t *testing.T) {
	remote := bareRemote(t, "master")
	author, m := newMachine(t, Settings{Remote: remote}), newMachine(t, Settings{Remote: remote})
	author.byHand("n.md", "# Log\ntheirs\n")
	author.git("init", "-q", "-b", "master")
	author.call("a", "sync", nil)
	m.set("a", "n", "# Log\n")
	m.call("a", "switch_branch", args{"name": "main"})
	m.get("a", "n")
	m.call("owner", "sync", nil)
	m.set("a", "n", "# Log\nours\n")
	m.equal(m.get("a", "n"), "# Log\ntheirs\nours\n")
}
