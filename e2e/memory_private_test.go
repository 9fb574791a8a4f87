package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// writeEveryWay writes a note by each way that can lead to a commit, and syncs after each. Its texts start with word.
func (w *workplace) writeEveryWay(name, word string) {
	w.t.Helper()
	for _, call := range []struct {
		tool      string
		arguments map[string]any
	}{
		{"vant_set_memory", map[string]any{"file": name, "content": word + " plain\n"}},
		{"vant_set_memory", map[string]any{"file": name, "content": word + " committed\n", "append": true, "commit": true}},
		{"vant_commit", map[string]any{"message": "All"}},
		{"vant_set_memory", map[string]any{"file": name + "-drafted", "content": word + " drafted\n", "branch": "side"}},
		{"vant_set_memory", map[string]any{"file": name + "-branched", "content": word + " branched\n", "branch": "side", "commit": true}},
		{"vant_merge", map[string]any{"branch": "side"}},
	} {
		w.agent().Must(call.tool, call.arguments)
		w.sync()
	}
	wantEqual(w.t, "the note", w.get(name), word+" plain\n"+word+" committed\n")
}

func TestIgnoredNotesAreNeverPushed(t *testing.T) {
	t.Parallel()
	for where, ignore := range map[string]func(other, w *workplace){
		"the global file": func(_, w *workplace) { w.save("../../.config/git/ignore", "private/\n") },
		"core.excludesFile": func(_, w *workplace) {
			w.save("../../ignored", "private/\n")
			w.git("config", "--global", "core.excludesFile", "~/ignored")
		},
		"a place that only the owner's shell knows": func(_, w *workplace) {
			w.save("../../settings/git/ignore", "private/\n")
			bare := w.Env
			w.Env = append(slices.Clone(bare), "XDG_CONFIG_HOME="+filepath.Join(w.User, "settings"))
			w.Run("memory", "connect", w.git("remote", "get-url", "origin"))
			w.Run("stop")
			w.Env = bare
		},
		"another machine's rules": func(other, _ *workplace) { other.publish(map[string]string{".gitignore": "private/\n"}) },
		"a folder's own rules":    func(other, _ *workplace) { other.publish(map[string]string{notesFolder + ".gitignore": "/private\n"}) },
	} {
		t.Run(where, func(t *testing.T) {
			other, remote := remoteWith(t, map[string]string{notesFolder + "start.md": "start\n"})
			w := cloneOf(t, remote).share(remote)
			ignore(other, w)
			w.sync()
			w.save(notesFolder+"private/diary.md", "unspeakable by hand\n")
			w.set("open", "for everyone\n")
			w.writeEveryWay("private/plan", "unspeakable")
			wantText(t, w.everythingIn(remote), "for everyone")
			wantNoText(t, w.everythingIn(remote), "unspeakable", "diary")
			wantEqual(t, "the ignored note", w.get("private/diary"), "unspeakable by hand\n")
		})
	}
}

func TestFilteredNotesAreNeverPushedInClear(t *testing.T) {
	t.Parallel()
	a, remote := remoteWith(t, map[string]string{".gitattributes": notesFolder + "vault/** filter=seal\n"})
	a.sealWithFilter()
	a.publish(map[string]string{notesFolder + "vault/old.md": "unspeakable and unedited\n", notesFolder + "vault/both.md": "unspeakable start\n"})
	a.share(remote).writeEveryWay("vault/new", "unspeakable")
	wantEqual(t, "what the remote holds", a.git("-C", remote, "show", "main:"+notesFolder+"vault/old.md"), base64.StdEncoding.EncodeToString([]byte("unspeakable and unedited\n")))

	b := newWorkplace(t)
	b.sealWithFilter()
	b.share(remote)
	wantEqual(t, "a merged note on the other machine", b.get("vault/new-drafted"), "unspeakable drafted\n")
	a.set("vault/both", "unspeakable from a\nunspeakable start\n")
	b.set("vault/both", "unspeakable start\nunspeakable from b\n")
	for _, w := range []*workplace{a, b, a} {
		w.sync()
	}
	wantEqual(t, "a note that both changed", a.get("vault/both"), "unspeakable from a\nunspeakable start\nunspeakable from b\n")
	a.agent().Must("vant_restore", `{"file":"vault/both","revision":"side"}`)
	wantEqual(t, "a restored note", a.get("vault/both"), "unspeakable start\n")
	a.agent().Must("vant_switch_branch", `{"name":"side"}`)
	wantEqual(t, "a note on a branch", a.get("vault/old"), "unspeakable and unedited\n")

	b.git("config", "--global", "filter.seal.clean", `text=$(cat); case $text in *fails*) exit 1; esac; echo "$text" | base64`)
	b.set("vault/both", "unspeakable while the filter fails\n")
	b.set("open", "for everyone\n")
	b.sync()
	wantText(t, b.memoryTroubles(), "vault/both")
	wantText(t, a.everythingIn(remote), "for everyone")
	wantNoText(t, a.everythingIn(remote), "unspeakable")
}

func TestCredentialsStayOutOfCommits(t *testing.T) {
	t.Parallel()
	for kind, key := range map[string]string{
		"a stored secret": "plum-orchard-4417-lantern",
		// These are put together here so that no scanner takes this file for a leak.
		"a GitHub token": "ghp" + "_R8kq2LmX7vB4nT9cW1zY6hJ3sD5fG0aPeU2i",
		"a private key":  "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + strings.Repeat("b3BlbnNzaC1rZXktdjEAAAAABG5vbmU", 3) + "\n-----END OPENSSH PRIVATE KEY-----",
	} {
		t.Run(kind, func(t *testing.T) {
			w, remote := remoteWith(t, nil)
			w.share(remote).RunWith("plum-orchard-4417-lantern\n", "secret", "tracker")
			harmless, answer := w.set("open", "for everyone\n"), w.set("access", "Use "+key+"\n")
			if answer.Get("@keys").Raw == harmless.Get("@keys").Raw {
				t.Errorf("the answer does not say that the note stays out of commits: %s", answer.Text())
			}
			w.save(notesFolder+"pasted.md", key+"\n")
			w.agent().Must("vant_set_memory", map[string]any{"file": "aside", "content": key, "branch": "side", "commit": true})
			w.agent().Must("vant_commit", `{"message":"All"}`)
			w.sync()
			wantText(t, w.memoryTroubles(), "access", "pasted")
			wantNoText(t, w.git("log", "--patch", "--format=%B", "--branches", "--output-indicator-new= "), strings.Split(key, "\n")[0])

			w.set("access", "Ask the owner for the key.\n")
			w.sync()
			wantText(t, w.everythingIn(remote), "for everyone", "Ask the owner")
			wantNoText(t, w.everythingIn(remote), key)
		})
	}
}

func TestRewrittenHistoryStaysRewritten(t *testing.T) {
	t.Parallel()
	a, remote := remoteWith(t, map[string]string{notesFolder + "start.md": "start\n"})
	a.publish(map[string]string{notesFolder + "server.md": "host: example\nword: unspeakable\n", notesFolder + "dropped.md": "only in the old history\n"})
	b := cloneOf(t, remote).share(remote)
	b.agent().Must("vant_set_memory", `{"file":"mine","content":"committed here\n","commit":true}`)
	b.agent().Must("vant_set_memory", `{"file":"idea","content":"on a branch\n","branch":"side","commit":true}`)
	b.set("start", "start\nnot committed here\n")

	a.save(notesFolder+"server.md", "host: example\n")
	a.must(os.Remove(filepath.Join(a.folder, notesFolder, "dropped.md")))
	a.git("commit", "--all", "--amend", "--no-edit")
	a.git("push", "--force", "origin", "main")
	a.git("-C", remote, "gc", "--prune=now")

	b.Configure("[memory]\nremote = %q\n", remote)
	b.set("later", "written afterwards\n")
	testkit.Await(t, "the write to be pushed by itself", func() bool { return a.tryGit("", "-C", remote, "show", "main:"+notesFolder+"later.md").Status == 0 })
	b.sync()
	wantText(t, a.everythingIn(remote), "committed here", "not committed here", "on a branch")
	wantNoText(t, a.everythingIn(remote), "unspeakable", "only in the old history")
	wantEqual(t, "the scrubbed note", b.get("server"), "host: example\n")
	wantEqual(t, "the dropped note", b.get("dropped"), "")
	b.agent().Must("vant_restore", `{"file":"dropped"}`)
	wantEqual(t, "once restored", b.get("dropped"), "only in the old history\n")
}

func TestAScrubbedLineIsNotCarriedOver(t *testing.T) {
	t.Parallel()
	const server = notesFolder + "server.md"
	for name, c := range map[string]struct {
		meanwhile func(b *workplace)
		newRoot   bool
	}{
		"an edit beside it":         {meanwhile: func(b *workplace) { b.set("server", b.get("server")+"port: 22\n") }},
		"a commit beside it":        {meanwhile: func(b *workplace) { b.save(server, b.onDisk(server)+"port: 22\n"); b.git("commit", "-am", "Port") }},
		"a history with a new root": {meanwhile: func(b *workplace) { b.set("server", b.get("server")+"port: 22\n") }, newRoot: true},
		"a draft beside it": {meanwhile: func(b *workplace) {
			b.agent().Must("vant_set_memory", `{"file":"server","content":"port: 22\n","append":true,"branch":"side"}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			a, remote := remoteWith(t, nil)
			a.publish(map[string]string{server: "host: example\nword: unspeakable\n"})
			b := cloneOf(t, remote).share(remote)
			c.meanwhile(b)
			a.save(server, "host: example\n")
			a.git("commit", "--all", "--amend", "--no-edit")
			if c.newRoot {
				a.git("reset", a.git("commit-tree", "-m", "Afresh", "HEAD^{tree}"))
			}
			a.git("push", "--force", "origin", "main")
			a.git("-C", remote, "gc", "--prune=now")
			b.git("fetch", "origin") // as an editor does in the background
			b.agent().Must("vant_sync", `{"direction":"pull"}`)
			b.Run("stop")
			b.sync()
			wantText(t, a.everythingIn(remote), "port: 22")
			wantNoText(t, a.everythingIn(remote), "unspeakable")
		})
	}
}
