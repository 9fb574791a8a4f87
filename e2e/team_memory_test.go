package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// A shakyRemote stands before Gitea, and counts the pushes.
type shakyRemote struct {
	url                string
	pushes             atomic.Int32
	down, losesAnswers atomic.Bool
}

func newShakyRemote(t *testing.T, repository string) *shakyRemote {
	address, _ := url.Parse(repository)
	remote, gitea := new(shakyRemote), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: address.Scheme, Host: address.Host})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isPush := r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "git-receive-pack")
		if isPush {
			remote.pushes.Add(1)
		}
		switch {
		case remote.down.Load():
			w.WriteHeader(http.StatusBadGateway)
		case isPush && remote.losesAnswers.Load():
			gitea.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		default:
			gitea.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	remote.url = strings.Replace(repository, address.Host, server.Listener.Addr().String(), 1)
	return remote
}

func TestATeamsMemoryIsWrittenThroughItsRemote(t *testing.T) {
	t.Parallel()
	repository := testkit.StartGitea(t).NewRepository(t, "brain")
	remote := newShakyRemote(t, repository)
	team, provider, settings := startStaffedTeam(t)
	team.Start("%s[memory]\nremote = %q\n", settings, remote.url)
	ann, bob := connectThrough(t, team, 0, provider.Bearer("ann")), connectThrough(t, team, 1, provider.Bearer("bob"))

	const each = 8
	var writing sync.WaitGroup
	for name, agent := range map[string]*pinnedAgent{"ann": ann, "bob": bob} {
		for i := range each {
			writing.Go(func() {
				agent.must("vant_set_memory", fmt.Sprintf(`{"file":"log","content":"%s %d.","append":true}`, name, i))
			})
		}
	}
	writing.Wait()
	if pushes := remote.pushes.Load(); pushes >= 2*each {
		t.Errorf("%d writes at once took %d pushes", 2*each, pushes)
	}
	var log string
	testkit.Await(t, "both to read every line", func() bool {
		log = ann.must("vant_get_memory", `{"files":["log"]}`).Get("log").Str
		return strings.Count(log, ".") == 2*each && log == bob.must("vant_get_memory", `{"files":["log"]}`).Get("log").Str
	})
	wantNoText(t, log, "<<<<")

	// Both have read the note, so edits of different lines merge, and those of one line clash.
	edit := func(from, to string) string {
		return testkit.JSON(map[string]string{"file": "log", "content": strings.Replace(log, from, to, 1)})
	}
	first, last := log[:6], log[len(log)-6:]
	ann.must("vant_set_memory", edit(first, "by ann"))
	wantEqual(t, "merged", bob.must("vant_set_memory", edit(last, "by bob")).Get("merged").Bool(), true)
	wantEqual(t, "a clash", bob.call("vant_set_memory", edit(first, "bob too")).Token(), "conflict")
	bob.must("vant_delete_memory", `{"file":"log"}`)
	ann.must("vant_restore", `{"file":"log"}`)
	wantText(t, ann.must("vant_get_memory", `{"files":["log"]}`).Text(), "by ann", "by bob")
	wantText(t, ann.must("vant_history", `{"file":"log","limit":2}`).Text(), "ann@example.com (pinned)", "bob@example.com (pinned)")

	remote.down.Store(true)
	refused := ann.call("vant_set_memory", `{"file":"offline","content":"never"}`)
	wantText(t, refused.Text(), "source_unavailable", "nothing was written")
	wantNoText(t, refused.Text()+ann.must("vantage_status", `{}`).Get("memory").Raw, team.Replicas[0].Home, "brain.git", "offline")
	remote.down.Store(false)
	remote.losesAnswers.Store(true)
	ann.must("vant_set_memory", `{"file":"once","content":"taken","append":true}`)
	remote.losesAnswers.Store(false)

	wantEqual(t, "the lock", ann.call("vant_lock", `{"action":"acquire"}`).Token(), "unknown_tool")
	wantEqual(t, "a branch", ann.call("vant_set_memory", `{"file":"a","content":"b","branch":"mine"}`).Token(), "invalid_arguments")
	wantText(t, ann.call("vant_set_memory", `{"file":"key","content":"ghp`+`_R8kq2LmX7vB4nT9cW1zY6hJ3sD5fG0aPeU2i"}`).Text(), "nothing was written")

	ann.must("save_script", `{"name":"greet","code":"async def main():\n    return 'hello'"}`)
	wantEqual(t, "what it repeats", ann.must("vant_set_memory", `{"file":"last","content":"taken"}`).Get("repeats").Str, "once")
	team.Replicas[0].Kill()
	testkit.Await(t, "bob to read it", func() bool { return bob.must("vant_get_memory", `{}`).Get("last").Str == "taken" })
	wantText(t, bob.must("saved__greet", `{}`).Text(), "hello")
	person := team.Replicas[1]
	clone := filepath.Join(person.User, "clone")
	person.Output("git", "clone", "--quiet", "--branch=main", repository, clone)
	wantEqual(t, "the notes", person.Output("git", "-C", clone, "ls-files"), "models/public/last.md\nmodels/public/log.md\nmodels/public/once.md\nmodels/public/saved-scripts/greet.py\n")
	wantEqual(t, "a write whose answer was lost", person.Output("git", "-C", clone, "show", "HEAD:models/public/once.md"), "taken")
	authors := person.Output("git", "-C", clone, "log", "--format=%ae")
	wantEqual(t, "ann's commits", strings.Count(authors, "ann@example.com"), each+5)
	wantEqual(t, "bob's commits", strings.Count(authors, "bob@example.com"), each+2)
}

func TestAnAgentThatHasMovedUndoesNobodysChange(t *testing.T) {
	t.Parallel()
	team := testkit.NewTeam(t, 2)
	remote := filepath.Join(t.TempDir(), "brain.git")
	team.Replicas[0].Output("git", "init", "--quiet", "--bare", "--initial-branch=main", remote)
	team.Start("[memory]\nremote = %q\n", remote)
	// The bots have no sessions, so each is one agent wherever it goes.
	call := func(token, tool, arguments string) testkit.Answer {
		return httpAnswer((&webHub{t: t, url: team.URL, token: token}).post(httpCall(tool, arguments), "X-Agent-Id: one"))
	}
	write := func(token, text string) testkit.Answer {
		return call(token, "vant_set_memory", testkit.JSON(map[string]string{"file": "plan", "content": text}))
	}
	leave := func(replica *testkit.Replica) {
		replica.Run("stop")
		replica.Kill()
		replica.Start()
	}
	ann, bob := team.Token("ann", "member"), team.Token("bob", "member")
	team.Replicas[1].Run("stop") // so that the first replica becomes their home
	team.Replicas[1].Kill()
	wantEqual(t, "a new note", write(ann, "one\n").Token(), "")
	wantEqual(t, "its author's next write", write(ann, "one\ntwo\n").Token(), "")
	team.Replicas[1].Start()
	call(bob, "vant_set_memory", `{"file":"plan","content":"by bob\n","append":true}`)

	leave(team.Replicas[0])
	refused := write(ann, "ONE\ntwo\n")
	wantEqual(t, "a write after the move", refused.Token(), "conflict")
	wantEqual(t, "the text that it shows", refused.Get("error.evidence.current").Str, "one\ntwo\nby bob\n")
	wantEqual(t, "the write, made again", write(ann, "one\ntwo\nby bob\nby ann\n").Token(), "")

	// Back on the first replica, what she read there is out of date. A merge from it would keep the lines that she removes.
	leave(team.Replicas[1])
	wantEqual(t, "a write after the move back", write(ann, "one\ntwo\n").Token(), "conflict")
	write(ann, "one\ntwo\n")
	wantEqual(t, "the note", call(ann, "vant_get_memory", `{}`).Get("plan").Str, "one\ntwo\n")
}

func TestATeamsMemoryTakesNoWritesWithoutARemote(t *testing.T) {
	t.Parallel()
	team := testkit.NewTeam(t, 1).Start("")
	bot := connectThrough(t, team, 0, team.Token("bot", "member"))
	wantText(t, bot.call("vant_set_memory", `{"file":"a","content":"b"}`).Text(), "no remote", "nothing was written")
	wantText(t, bot.must("vant_search", `{}`).Text(), "no notes")
}
