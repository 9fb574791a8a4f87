package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestASHA256BrainSyncsThroughGitea(t *testing.T) {
	t.Parallel()
	remote := testkit.StartGitea(t).NewRepositoryOf(t, "brain", "sha256")
	a := newWorkplace(t)
	a.git("init", "--object-format=sha256")
	a.set("log", "start\n")
	a.share(remote)
	b := cloneOf(t, remote).share(remote)
	wantEqual(t, "the format", b.git("rev-parse", "--show-object-format"), "sha256")

	a.set("log", "from a\nstart\n")
	b.agent().Must("vant_set_memory", `{"file":"log","content":"start\nfrom b\n","branch":"side"}`)
	b.agent().Must("vant_merge", `{"branch":"side"}`)
	for _, w := range []*workplace{a, b, a} {
		w.sync()
	}
	wantEqual(t, "the merged note", a.get("log"), "from a\nstart\nfrom b\n")
	wantEqual(t, "acquired", a.agent().Must("vant_lock", `{"action":"acquire"}`).Get("acquired").Bool(), true)
	wantEqual(t, "acquired twice", b.agent().Must("vant_lock", `{"action":"acquire"}`).Get("acquired").Bool(), false)
	a.agent().Must("vant_lock", `{"action":"release"}`)
	wantEqual(t, "git's complaints", a.git("fsck", "--strict", "--no-dangling")+a.git("status", "--porcelain"), "")
	a.agent().Must("vant_restore", map[string]string{"file": "log", "revision": a.git("rev-list", "--max-parents=0", "HEAD")})
	wantEqual(t, "the restored note", a.get("log"), "start\n")
}

func TestAnObsidianVaultSyncsThroughGitea(t *testing.T) {
	t.Parallel()
	remote := testkit.StartGitea(t).NewRepository(t, "vault")
	const daily = "---\ntags: [daily]\ncreated: 2026-03-05\n---\n# Thursday\n\n- [ ] Call about [[Projects/Caf\u00e9 menu (v2)|the menu]]\n\n![[plan.png]]\n"
	shared := map[string]string{
		"Daily Notes/2026-03-05.md":          daily,
		"Projects/Caf\u00e9 menu (v2).md":    "# Menu\r\n\r\nSaffron buns, saved on Windows.\r\n",
		"Projects/[draft] 100% #1 & more.md": "Names that mean something to git.\n",
		"Projects/-n.md":                     "Looks like an option.\n",
		"People/Re\u0301sume\u0301.md":       "Saved on a Mac.\n",
		"📥 Inbox/読書.md":                      "> [!note]\n> 本\n",
		"Untitled.md":                        "",
	}
	a := newWorkplace(t)
	a.git("init")
	a.git("remote", "add", "origin", remote)
	a.publish(map[string]string{
		".gitignore":                         ".DS_Store\nworkspace.json\n",
		notesFolder + ".obsidian/app.json":   `{"attachmentFolderPath":"Attachments"}`,
		notesFolder + "Attachments/plan.png": "\x89PNG\r\n\x1a\n\x00\x00",
		notesFolder + "Board.canvas":         `{"nodes":[]}`,
	})
	for file, content := range shared {
		a.save(notesFolder+file, content)
	}
	for _, file := range []string{".obsidian/workspace.json", ".obsidian/app.json", ".obsidian/plugins/copilot/data.json", ".trash/Old.md", ".DS_Store"} {
		a.save(notesFolder+file, `{"key":"unspeakable"}`)
	}
	a.agent().Must("vant_commit", `{"message":"The vault"}`)
	a.share(remote)

	b := newWorkplace(t).share(remote)
	for file, content := range shared {
		wantEqual(t, file, b.onDisk(notesFolder+file), content)
	}
	for _, w := range []*workplace{a, b} {
		wantEqual(t, "notes", int(w.agent().Must("vant_search", nil).Get("titles.#").Int()), len(shared))
		wantEqual(t, "hidden files found", w.agent().Must("vant_search", `{"query":"unspeakable"}`).Get("results.#").Int(), 0)
		wantEqual(t, "a name as it is typed", w.get("People/R\u00e9sum\u00e9"), "Saved on a Mac.\n")
	}

	a.save(notesFolder+"Daily Notes/2026-03-05.md", strings.Replace(daily, "[ ]", "[x]", 1))
	a.git("mv", notesFolder+"Projects/-n.md", notesFolder+"Archived.md")
	a.git("commit", "-m", "Tick and tidy", "--", notesFolder+"Daily Notes", notesFolder+"Projects", notesFolder+"Archived.md")
	b.agent().Must("vant_set_memory", `{"file":"Daily Notes/2026-03-05","content":"- [ ] Order flour\n","append":true}`)
	b.agent().Must("vant_set_memory", `{"file":"Projects/[draft] 100% #1 & more","content":"Changed.\n","commit":true}`)
	for _, w := range []*workplace{a, b, a} {
		w.sync()
	}
	for _, w := range []*workplace{a, b} {
		wantText(t, w.get("Daily Notes/2026-03-05"), "[x] Call", "Order flour")
		wantEqual(t, "the moved and the changed note", w.get("Projects/-n")+w.get("Archived")+w.get("Projects/[draft] 100% #1 & more"), "Looks like an option.\nChanged.\n")
	}
	mirror := cloneOf(t, remote, "--mirror")
	wantNoText(t, mirror.everythingIn("."), "unspeakable")
	wantText(t, mirror.git("ls-tree", "-r", "--name-only", "main"), "plan.png", "Board.canvas", ".obsidian/app.json")
}

// A treeEntry is a line of a tree that git's own commands might refuse to make.
type treeEntry struct{ mode, path, content string }

// rawTree stores a tree with these entries, whatever their names. Those of one folder follow each other.
func (w *workplace) rawTree(entries []treeEntry) string {
	var listing strings.Builder
	for len(entries) > 0 {
		entry := entries[0]
		name, _, nested := strings.Cut(entry.path, "/")
		if nested {
			var inside []treeEntry
			for ; len(entries) > 0 && strings.HasPrefix(entries[0].path, name+"/"); entries = entries[1:] {
				inside = append(inside, treeEntry{entries[0].mode, entries[0].path[len(name)+1:], entries[0].content})
			}
			fmt.Fprintf(&listing, "040000 tree %s\t%s\n", w.rawTree(inside), name)
			continue
		}
		if entries = entries[1:]; entry.mode == "160000" {
			fmt.Fprintf(&listing, "160000 commit %s\t%s\n", entry.content, name)
		} else {
			fmt.Fprintf(&listing, "%s blob %s\t%s\n", entry.mode, w.gitWith(entry.content, "hash-object", "-w", "--stdin"), name)
		}
	}
	return w.gitWith(listing.String(), "mktree")
}

func TestARemoteRunsNothingAndWritesNothingOutsideTheBrain(t *testing.T) {
	t.Parallel()
	const file, program, link, submodule = "100644", "100755", "120000", "160000"
	const script = "#!/bin/sh\ntouch \"$HOME/outside/ran\"\n"
	var hooks []treeEntry
	for _, name := range []string{"pre-commit", "prepare-commit-msg", "post-commit", "post-merge", "post-checkout", "post-index-change", "pre-push", "reference-transaction"} {
		hooks = append(hooks, treeEntry{program, "hooks/" + name, script})
	}
	// Each case is a series of commits. The brain is two folders below the one that holds "outside".
	for name, commits := range map[string][][]treeEntry{
		"a path that climbs":      {{{file, notesFolder + "../../../../outside/n.md", "x"}}},
		"a path into .git":        {{{file, ".git/planted", "x"}, {file, notesFolder + "../../.git/planted.md", "x"}}},
		"a link, then a folder":   {{{link, notesFolder + "out", "../../../../outside"}}, {{file, notesFolder + "out/n.md", "x"}}},
		"a link and a folder":     {{{link, notesFolder + "out", "../../../../outside"}, {file, notesFolder + "out/n.md", "x"}}},
		"a note that is a link":   {{{link, notesFolder + "mine.md", "../../../../outside/kept.md"}}},
		"the notes as a link":     {{{link, "models/public", "../../../outside"}}},
		"hooks where git looks":   {hooks},
		"attributes and settings": {{{file, ".gitattributes", "* filter=hooks/run diff=hooks/run merge=hooks/run\n"}, {file, ".gitconfig", "[core]\nfsmonitor = hooks/run\n"}, {program, "hooks/run", script}}},
		"a submodule": {{
			{file, ".gitmodules", "[submodule \"s\"]\npath = s\nurl = ext::sh -c touch% $HOME/outside/ran\nupdate = !touch $HOME/outside/ran\n"},
			{submodule, "s", strings.Repeat("1", 40)},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			sender, remote := remoteWith(t, nil)
			w := cloneOf(t, remote).share(remote)
			w.save("../../outside/kept.md", "untouchable")
			// Owners do keep their hooks in the repository, and have submodules follow.
			w.git("config", "core.hooksPath", "hooks")
			w.git("config", "submodule.recurse", "true")
			for _, entries := range commits {
				sender.git("fetch")
				sender.git("push", "origin", sender.git("commit-tree", "-p", "origin/main", "-m", "Sent", sender.rawTree(entries))+":main")
				w.agent().Call("vant_sync", nil)
				wantNoText(t, w.agent().Call("vant_get_memory", nil).Text()+w.agent().Call("vant_search", `{"query":"untouchable"}`).Text(), "untouchable")
				for _, note := range []string{"mine", "out/n"} {
					w.agent().Call("vant_set_memory", map[string]any{"file": note, "content": "written here", "commit": true})
				}
				w.agent().Call("vant_sync", nil)
			}
			w.set("afterwards", "still works")
			wantEqual(t, "a note written afterwards", w.get("afterwards"), "still works")
			w.Run("stop")
			outside, _ := os.ReadDir(filepath.Join(w.User, "outside"))
			wantEqual(t, "outside the brain", fmt.Sprint(outside)+w.onDisk("../../outside/kept.md"), "[- kept.md]untouchable")
			wantEqual(t, "inside .git", w.onDisk(".git/planted")+w.onDisk(".git/planted.md"), "")
		})
	}
}
