package e2e

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestAMergeInAShallowCloneUndoesNothing(t *testing.T) {
	t.Parallel()
	a, remote := remoteWith(t, map[string]string{notesFolder + "gone.md": "to be deleted\n", notesFolder + "plan.md": "old plan\n"})
	a.git("switch", "-c", "agents/side")
	a.save(notesFolder+"idea.md", "an idea\n")
	a.git("add", "--all")
	a.git("commit", "-m", "Idea")
	a.git("push", "origin", "agents/side")
	a.git("switch", "main")
	a.git("rm", notesFolder+"gone.md")
	a.publish(map[string]string{notesFolder + "plan.md": "new plan\n"})

	b := cloneOf(t, "file://"+remote, "--depth", "1", "--no-single-branch")
	b.git("branch", "agents/side", "origin/agents/side")
	if answer := b.agent().Call("vant_merge", `{"branch":"side"}`); answer.IsError() {
		wantText(t, answer.Text(), "shallow")
	} else {
		wantEqual(t, "the merged note", b.get("idea"), "an idea\n")
	}
	wantEqual(t, "the deleted and the edited note", b.get("gone")+b.get("plan"), "new plan\n")

	b.git("fetch", "--unshallow")
	b.agent().Must("vant_merge", `{"branch":"side"}`)
	wantEqual(t, "with the whole history", b.get("gone")+b.get("plan")+b.get("idea"), "new plan\nan idea\n")
}

func TestCommitsWaitForAnUnresolvedStash(t *testing.T) {
	t.Parallel()
	const plan = notesFolder + "plan.md"
	w, remote := remoteWith(t, map[string]string{plan: "first\n"})
	w.share(remote).save(plan, "stashed\n")
	w.git("stash")
	w.publish(map[string]string{plan: "second\n"})
	wantText(t, w.tryGit("", "stash", "pop").Stdout, "CONFLICT")

	w.agent().Must("vant_set_memory", `{"file":"other","content":"written meanwhile\n","commit":true}`)
	w.agent().Call("vant_commit", `{"message":"All"}`)
	w.agent().Call("vant_sync", nil)
	wantNoText(t, w.everythingIn(remote)+w.git("log", "--patch", "--branches"), "<<<<<<<")
	wantText(t, w.git("status", "--porcelain"), "UU "+plan)

	w.save(plan, "resolved\n")
	w.git("add", plan)
	w.sync()
	wantText(t, w.everythingIn(remote), "written meanwhile")
}

func TestTheOwnersEditOfAnotherFileStaysVisible(t *testing.T) {
	t.Parallel()
	a, remote := remoteWith(t, map[string]string{"README.md": "title\n"})
	b := cloneOf(t, remote).share(remote)
	b.save("README.md", "half finished\n")
	a.publish(map[string]string{"README.md": "changed elsewhere\n", notesFolder + "news.md": "from a\n"})
	b.set("reply", "from b\n")
	wantText(t, b.sync().Text(), "README.md")
	wantEqual(t, "the other machine's note", b.get("news"), "from a\n")
	wantText(t, b.onDisk("README.md"), "half finished")
	wantText(t, b.git("status", "--porcelain"), "M README.md")
	wantEqual(t, "the remote's file", b.git("-C", remote, "show", "main:README.md"), "changed elsewhere")
	wantText(t, b.everythingIn(remote), "from b")
	wantNoText(t, b.everythingIn(remote), "half finished")
}

func TestOneFileDoesNotStopTheOthers(t *testing.T) {
	t.Parallel()
	large := func(word string) string { return `"` + word + strings.Repeat("x", 20<<20) + `"` }
	submodule := func(w *workplace) {
		w.git("init", notesFolder+"odd")
		w.git("-C", notesFolder+"odd", "commit", "--allow-empty", "-m", "Inner")
		w.save(notesFolder+"odd/inner.md", "inner\n")
	}
	for kind, c := range map[string]struct{ before, after func(a, b *workplace) }{
		"a submodule": {
			func(a, _ *workplace) { submodule(a) },
			func(_, b *workplace) { submodule(b) },
		},
		"a large file that both change": {
			func(a, _ *workplace) { a.save(notesFolder+"odd.json", large("first")) },
			func(a, b *workplace) {
				a.save(notesFolder+"odd.json", large("from a"))
				b.save(notesFolder+"odd.json", large("from b"))
			},
		},
		"a repository with no commit": {
			func(*workplace, *workplace) {},
			func(_, b *workplace) { b.git("init", notesFolder+"odd"); b.save(notesFolder+"odd/inner.md", "inner\n") },
		},
		"a file here and a folder there": {
			func(*workplace, *workplace) {},
			func(a, b *workplace) { a.save(notesFolder+"odd.md/inner.md", "inner\n"); b.set("odd", "a file\n") },
		},
		"a name too long for the disk": {
			func(*workplace, *workplace) {},
			func(a, _ *workplace) {
				entry := "100644," + a.gitWith("x", "hash-object", "-w", "--stdin") + "," + notesFolder + "odd" + strings.Repeat("x", 300) + ".md"
				a.git("update-index", "--add", "--cacheinfo", entry)
				a.git("update-index", "--skip-worktree", entry[strings.Index(entry, notesFolder):])
			},
		},
		"a linked folder": {
			func(a, _ *workplace) { a.save(notesFolder+"odd/inner.md", "first\n") },
			func(a, b *workplace) {
				elsewhere := filepath.Join(b.User, "elsewhere")
				b.must(os.Rename(filepath.Join(b.folder, notesFolder, "odd"), elsewhere))
				b.must(os.Symlink(elsewhere, filepath.Join(b.folder, notesFolder, "odd")))
				a.save(notesFolder+"odd/inner.md", "second\n")
				b.t.Cleanup(func() { wantEqual(b.t, "the file behind the link", b.onDisk(notesFolder+"odd/inner.md"), "first\n") })
			},
		},
	} {
		t.Run(kind, func(t *testing.T) {
			a, remote := remoteWith(t, nil)
			c.before(a, nil)
			a.publish(nil)
			b := cloneOf(t, remote).share(remote)
			c.after(a, b)
			a.publish(map[string]string{notesFolder + "news.md": "from a\n"})
			b.set("reply", "from b\n")
			wantText(t, b.sync().Text()+b.memoryTroubles(), "odd")
			wantEqual(t, "the other machine's note", b.get("news"), "from a\n")
			b.set("reply", "from b, again\n")
			b.sync()
			wantEqual(t, "the remote's note", b.git("-C", remote, "show", "main:"+notesFolder+"reply.md"), "from b, again")
		})
	}
}

func TestGitLogTellsWhoChangedWhat(t *testing.T) {
	t.Parallel()
	w, remote := remoteWith(t, nil)
	w.share(remote).set("projects/garden", "tomatoes\n")
	w.sync()
	log := func(format string) string { return w.git("-C", remote, "log", "-1", "--format="+format, "main") }
	wantEqual(t, "the author", log("%an <%ae>"), "The Owner <owner@example.com>")
	wantText(t, log("%s"), "projects/garden")
	wantText(t, log("%(trailers)"), "scribe")
}

func TestACloneOfAnUnsharedBrainIsABackup(t *testing.T) {
	t.Parallel()
	w := newWorkplace(t)
	committed := func(name string) bool { return w.tryGit("", "show", "HEAD:"+notesFolder+name+".md").Status == 0 }
	w.set("first", "before the agent left\n")
	w.save(notesFolder+"unfinished.md", "the owner is still typ")
	w.client.Close()
	testkit.Await(t, "a commit once the agent has left", func() bool { return committed("first") })
	w.client = nil
	w.set("second", "before the hub stopped\n")
	w.Run("stop")
	wantEqual(t, "the clone's files", cloneOf(t, w.folder).git("ls-files"), notesFolder+"first.md\n"+notesFolder+"second.md")
}

// Some clients start the hub with almost no variables.
func TestSyncGetsTheOwnersVariablesWhoeverStartedTheHub(t *testing.T) {
	t.Parallel()
	w, remote := remoteWith(t, nil)
	short, err := os.MkdirTemp("", "agent") // a socket's path must be short
	w.must(err)
	t.Cleanup(func() { os.RemoveAll(short) })
	socket, err := net.Listen("unix", filepath.Join(short, "socket"))
	w.must(err)
	defer socket.Close()
	// This stands in for ssh: it reaches no host, and runs the server's side here if it has both variables.
	w.git("config", "--global", "core.sshCommand", `serve() { test -S "$SSH_AUTH_SOCK" && test -n "$https_proxy" && sh -c "$2"; }; serve`)
	w.git("config", "--global", "ssh.variant", "simple")

	proxy, err := net.Listen("tcp", "127.0.0.1:0") // A remembered proxy counts only while it accepts connections.
	w.must(err)
	defer proxy.Close()

	bare := w.Env
	w.set("first", "before connecting\n")
	w.Env = append(slices.Clone(bare), "SSH_AUTH_SOCK="+socket.Addr().String(), "https_proxy=http://me:unspeakable@"+proxy.Addr().String())
	w.share("server.invalid:" + remote)
	w.Env = bare
	w.client.Close()
	w.client = nil
	w.Run("stop")
	w.set("second", "after a restart\n")
	w.sync()
	wantText(t, w.everythingIn(remote), "before connecting", "after a restart")
	wantNoText(t, w.onDisk("../network.json")+w.onDisk("../memory/git-settings.json"), "unspeakable")
}

func TestNotesWorkWithoutGit(t *testing.T) {
	t.Parallel()
	w := newWorkplace(t)
	w.Env = append(w.Env, "PATH="+t.TempDir())
	w.set("plan", "one\n")
	other := w.Connect()
	other.Must("vant_get_memory", nil)
	w.set("plan", "zero\none\n")
	other.Must("vant_set_memory", `{"file":"plan","content":"one\ntwo\n"}`)
	w.Run("stop")
	wantEqual(t, "the merged note", w.get("plan"), "zero\none\ntwo\n")
	wantEqual(t, "found", other.Must("vant_search", `{"query":"zero"}`).Get("results.0.file").Str, "plan")
	w.agent().Must("vant_delete_memory", `{"file":"plan"}`)
	history := other.Must("vant_history", `{"file":"plan"}`).Get("revisions").Array()
	wantEqual(t, "versions", len(history), 4)
	wantText(t, other.Must("vant_diff", map[string]string{"file": "plan", "from": history[3].Get("revision").Str, "to": history[2].Get("revision").Str}).Text(), "+zero")
	other.Must("vant_restore", map[string]string{"file": "plan", "revision": history[3].Get("revision").Str})
	wantEqual(t, "the restored note", w.get("plan"), "one\n")

	for tool, arguments := range map[string]string{
		"vant_commit": `{"message":"All"}`, "vant_create_branch": `{"name":"side"}`, "vant_merge": `{"branch":"side"}`, "vant_sync": "{}",
		"vant_set_memory": `{"file":"kept","content":"written anyway","commit":true}`,
	} {
		wantText(t, strings.ToLower(other.Call(tool, arguments).Text()), "install git")
	}

	w.Run("stop")
	w.Env, w.client = w.Env[:len(w.Env)-1], nil
	w.Run("call", "vant_commit", `{"message":"Now with git"}`)
	wantEqual(t, "once git is installed", w.git("show", "HEAD:"+notesFolder+"kept.md")+w.git("fsck", "--strict", "--no-dangling"), "written anyway")
}

func TestCommitsAndMergesAreSignedAsTheOwnersAre(t *testing.T) {
	t.Parallel()
	a, remote := remoteWith(t, nil)
	w := cloneOf(t, remote).share(remote)
	key := filepath.Join(w.User, "key")
	w.must(w.Command(testkit.Need(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	for name, value := range map[string]string{"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": key} {
		w.git("config", name, value)
	}
	w.agent().Must("vant_set_memory", `{"file":"idea","content":"x","branch":"side","commit":true}`)
	w.set("plan", "x")
	w.agent().Must("vant_merge", `{"branch":"side"}`)
	a.publish(nil)
	w.sync()
	ours := strings.Fields(w.git("rev-list", "main", "--not", a.git("rev-parse", "HEAD")))
	wantEqual(t, "two commits and two merges", len(ours), 4)
	for _, commit := range ours {
		wantText(t, w.git("cat-file", "commit", commit), "SSH SIGNATURE")
	}
}
