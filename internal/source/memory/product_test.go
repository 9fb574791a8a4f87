package memory

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestKilledHubsLoseNoAcknowledgedWrite(t *testing.T) {
	t.Parallel()
	p := testkit.NewProduct(t)
	brain := filepath.Join(p.Home, "brain")
	random := rand.New(rand.NewPCG(7, 8))
	acknowledged := map[string][]string{} // lines, by branch
	// Kills must fall anywhere in a commit on either branch, however long those take on this machine.
	write := func(client *testkit.Client, line int) (branch, text string, answer testkit.Answer) {
		branch, text = []string{"main", "side"}[line%3/2], fmt.Sprintf("line %d.\n", line)
		return branch, text, client.Call("vant_set_memory", args{"file": "log", "content": text, "append": true, "branch": branch, "commit": line%2 == 0})
	}
	first := p.Connect()
	first.Must("vant_create_branch", args{"name": "side"})
	line, began := 0, time.Now()
	for ; line < 3; line++ {
		write(first, line)
	}
	span := min(time.Since(began), 200*time.Millisecond)
	first.Close()
	for range 200 {
		client := p.Connect()
		client.Must("vant_health", nil)
		hub, killed := p.Hub(), make(chan struct{})
		time.AfterFunc(time.Duration(random.Int64N(int64(span))), func() { _ = hub.Kill(); close(killed) })
		for alive := true; alive; line++ {
			branch, text, answer := write(client, line)
			if !answer.IsError() && !answer.Get("commitError").Exists() {
				acknowledged[branch] = append(acknowledged[branch], text)
			} else if answer.Token() != "outcome_unknown" {
				t.Fatalf("after a kill: %s", answer.Text())
			}
			select {
			case <-killed:
				alive = false
			default:
			}
		}
		// Once this is answered, the next hub is up.
		testkit.Await(t, "another hub", func() bool { return !client.Call("vant_health", nil).IsError() && p.Hub().Pid != hub.Pid })
		client.Close()
	}
	client := p.Connect("--surface", "direct")
	p.Configure("[limits]\nresult_bytes = 4000000")
	for branch, lines := range acknowledged {
		client.Must("vant_commit", args{"message": "End", "branch": branch})
		log := client.Must("vant_get_memory", nil).Get("log").Str
		for _, text := range lines {
			if strings.Count(log, text) != 1 {
				t.Errorf("%s has %q %d times", branch, text, strings.Count(log, text))
			}
		}
		if strings.Contains(log, "<<<") {
			t.Errorf("%s has the marks of a clash", branch)
		}
	}
	p.Run("stop")
	if report := git(t, brain, "fsck", "--strict", "--no-dangling") + git(t, brain, "status", "--porcelain"); report != "" || len(acknowledged["side"]) == 0 {
		t.Errorf("git says %q after %d writes on the branch", report, len(acknowledged["side"]))
	}
}

func TestAFailedWriteLeavesTheOldNote(t *testing.T) {
	p := testkit.NewProduct(t)
	// A limit on the size of files fails a write half way, as a full disk does.
	client := testkit.Start(t, p.Command(testkit.Need(t, "sh"), "-c", `ulimit -f 2000 && exec "$0" --stdio`, p.Program)).Greet("2025-11-25", "test")
	client.Must("vant_set_memory", args{"file": "n", "content": "old", "commit": true})
	for range 10 {
		refusal := client.Fails("source_unavailable", "vant_set_memory", args{"file": "n", "content": strings.Repeat("x", 4<<20), "commit": true})
		if !strings.Contains(refusal.Get("message").Str, "file too large") {
			t.Fatalf("got %s", refusal.Raw)
		}
	}
	brain := filepath.Join(p.Home, "brain")
	left, _ := os.ReadDir(filepath.Join(brain, ".git", "vantage", "writing"))
	left = slices.DeleteFunc(left, func(entry os.DirEntry) bool { info, _ := entry.Info(); return info.Size() == 0 })
	if got := client.Must("vant_get_memory", nil).Text() + git(t, brain, "fsck", "--strict") + git(t, brain, "status", "--porcelain"); got != `{"n":"old"}` || len(left) > 0 {
		t.Errorf("got %s, and %d files left", got, len(left))
	}
}

func TestConnectedHomesSyncByThemselves(t *testing.T) {
	t.Parallel()
	gitea := testkit.StartGitea(t)
	remote := gitea.NewRepository(t, "brain")
	homes := []*testkit.Product{testkit.NewProduct(t), testkit.NewProduct(t)}
	for i, p := range homes {
		p.Run("call", "vant_set_memory", fmt.Sprintf(`{"file":"log","content":"before %d\n"}`, i))
		if failed := p.Try("", "memory", "connect", filepath.Join(p.User, "nowhere")); failed.Status == 0 || !strings.Contains(failed.Stderr, "first sync failed") {
			t.Errorf("a wrong address gives %+v", failed)
		}
		shown := p.Run("memory", "connect", remote) + p.Run("status", "--json")
		if settings, _ := os.ReadFile(filepath.Join(p.Home, "config.toml")); strings.Contains(shown+string(settings), gitea.Token) {
			t.Errorf("the password shows in %s\n%s", shown, settings)
		}
	}
	for i, p := range homes {
		p.Connect().Must("vant_set_memory", args{"file": "log", "content": fmt.Sprintf("after %d\n", i), "append": true})
	}
	for _, p := range homes {
		testkit.Await(t, "every line on each machine", func() bool {
			client := p.Connect()
			defer client.Close()
			log := client.Must("vant_get_memory", nil).Get("log").Str
			return strings.Count(log, "before") == 2 && strings.Count(log, "after") == 2 && !strings.Contains(log, "<<<")
		})
	}
	// Not sooner: a home can hold every line before it has pushed its own.
	for _, p := range homes {
		p.Run("memory", "disconnect")
		p.Connect().Fails("tool_error", "vant_sync", nil)
	}
}

func TestEachBrainIsApart(t *testing.T) {
	p := testkit.NewProduct(t)
	p.Connect("--brain", "project").Must("vant_set_memory", args{"file": "n", "content": "of the project"})
	p.Connect().Must("vant_set_memory", args{"file": "usual", "content": "x"})
	p.Configure("[memory]\npath = '~/project'")
	if got := p.Connect().Must("vantage_status", nil).Get("memory.titles").Raw; got != `["n"]` {
		t.Errorf("the titles are %s", got)
	}
}

func TestTheTourNeedsNoSetUp(t *testing.T) {
	p := testkit.NewProduct(t)
	for range 2 {
		output := p.Run("run", filepath.Join(testkit.Root(), "examples", "tour.py"))
		if !strings.Contains(output, "Recalled: Final renders are due on Friday") || !strings.Contains(output, "restored it: The client likes warm") {
			t.Errorf("the tour printed %s", output)
		}
	}
	if left := p.Connect().Must("vantage_status", nil).Get("memory.notes").Raw; left != "0" {
		t.Errorf("%s notes are left", left)
	}
}

func TestForgetErasesANoteAndSaysWhatIsLeft(t *testing.T) {
	p := testkit.NewProduct(t)
	const passphrase = "a long enough passphrase\n"
	p.Try(passphrase, "passphrase")
	client := p.Connect()
	client.Must("vant_set_memory", args{"file": "diary", "content": "harmless", "commit": true})
	client.Must("vant_set_memory", args{"file": "diary", "content": "regretted on a branch", "branch": "side"})
	client.Must("vant_set_memory", args{"file": "diary", "content": "regretted"})
	client.Must("vant_delete_memory", args{"file": "diary"})
	client.Must("vant_set_memory", args{"file": "other", "content": "first"})
	client.Must("vant_set_memory", args{"file": "other", "content": "second"})
	stored := func() bool {
		content, _ := os.ReadFile(filepath.Join(p.Home, "brain", ".git", "vantage", "history.db"))
		return strings.Contains(string(content), "regretted")
	}
	if p.Try("wrong\n", "memory", "forget", "diary").Status == 0 || !stored() {
		t.Fatal("a wrong passphrase was enough")
	}
	said := p.Try(passphrase, "memory", "forget", "diary")
	if stored() || !strings.Contains(said.Stdout, "still hold the note: agents/side, main") {
		t.Errorf("the text is still stored, or the answer is wrong: %+v", said)
	}
	client.Must("vant_restore", args{"file": "other"})
	client.Must("vant_restore", args{"file": "diary"})
	if got := client.Must("vant_get_memory", nil).Text(); got != `{"diary":"harmless","other":"first"}` {
		t.Errorf("got %s", got)
	}
}
