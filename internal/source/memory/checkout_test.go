package memory

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/data/failure"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// cloned returns a machine with two notes and a README, and one whose brain is a clone of that.
func cloned(t *testing.T, options ...string) (upstream, m *machine) {
	upstream, m = newMachine(t, Settings{}), newMachine(t, Settings{})
	upstream.byHand("n.md", "one\ntwo\n")
	upstream.byHand("sub/s.md", "kept\n")
	upstream.byHand("../../README", "first\nlast\n")
	upstream.git("init", "-q", "-b", "main")
	upstream.commitByHand()
	upstream.git(append(append([]string{"clone", "-q"}, options...), upstream.folder, m.folder)...)
	return upstream, m
}

func (m *machine) commitByHand() {
	m.Helper()
	m.git("add", "-A")
	m.git("commit", "-qam", "By hand")
}

// moveAway takes the brain away in one step, where deleting it would race with packing.
func (m *machine) moveAway() { m.must(os.Rename(m.folder, filepath.Join(m.TempDir(), "old"))) }

func (m *machine) pull() string {
	m.Helper()
	return m.call("a", "sync", args{"direction": "pull"}).Get("[skipped,conflicts]").Raw
}

func TestAPullWritesEveryFileAndKeepsEdits(t *testing.T) {
	upstream, m := cloned(t)
	upstream.byHand("../../README", "first\nlast\ntheirs\n")
	upstream.byHand("../../run.sh", "echo\n")
	upstream.commitByHand()
	m.byHand("../../README", "ours\nfirst\nlast\n")
	m.git("update-index", "--assume-unchanged", "README")
	m.equal(m.pull(), "[]")
	m.equal(m.git("status", "--porcelain"), " M README")
	content, _ := os.ReadFile(filepath.Join(m.folder, "README"))
	m.equal(string(content), "ours\nfirst\nlast\ntheirs\n")
}

func TestANoteThatCannotBeWrittenIsNotTakenAsDeleted(t *testing.T) {
	upstream, m := cloned(t)
	upstream.byHand("linked/n.md", "behind a link\n")
	upstream.byHand("sub/s.md", "behind a filter\n")
	upstream.byHand("n.md", "arrives\n")
	upstream.commitByHand()
	m.must(os.Symlink(t.TempDir(), m.path("linked")))
	m.byHand("../../.git/info/attributes", "s.md filter=picky\n")
	for key, value := range map[string]string{"clean": "cat", "smudge": "grep -v filter", "required": "true"} {
		m.git("config", "filter.picky."+key, value)
	}
	m.equal(m.pull(), `[["models/public/linked/n.md","models/public/sub/s.md"]]`)
	m.equal(m.get("a", "n"), "arrives\n")
	m.refused(failure.Conflict, "could not write it", "a", "set_memory", args{"file": "sub/s", "content": "more", "append": true})

	m.must(os.Remove(m.path("linked")))
	m.git("config", "filter.picky.smudge", "cat")
	m.equal(m.call("a", "commit", args{"message": "Nothing"}).Get("changed").Raw, "0")
	m.equal(m.pull(), "[]")
	m.equal(m.get("a", "linked/n")+m.get("a", "sub/s"), "behind a link\nbehind a filter\n")
	m.clean()
}

func TestAFileAndAFolderChangePlaces(t *testing.T) {
	upstream, m := cloned(t)
	upstream.git("rm", "-rq", "README", "models/public/sub")
	upstream.byHand("sub", "now a file")
	upstream.byHand("../../README/inside", "now a folder")
	upstream.commitByHand()
	m.equal(m.pull(), "[]")
	m.clean()
}

func TestSyncMergesOtherTextFiles(t *testing.T) {
	upstream, m := cloned(t)
	upstream.byHand("../../README", "first\nlast\ntheirs\n")
	upstream.byHand("../../image", "\x00theirs")
	upstream.commitByHand()
	m.byHand("../../README", "ours\nfirst\nlast\n")
	m.byHand("../../image", "\x00ours")
	m.commitByHand()
	m.equal(m.pull(), `[["image"]]`)
	m.equal(m.git("show", "HEAD:README", "HEAD:image"), "ours\nfirst\nlast\ntheirs\n\x00ours")
	m.clean()
}

func TestASparseCheckoutDeletesNoNote(t *testing.T) {
	_, m := cloned(t)
	m.git("sparse-checkout", "set", "--no-cone", "/*", "!/models/public/sub")
	m.refused(failure.Conflict, "sparse checkout", "a", "set_memory", args{"file": "sub/s", "content": "more", "append": true})
	m.call("a", "delete_memory", args{"file": "n"})
	m.equal(m.call("a", "commit", args{"message": "All"}).Get("changed").Raw, "1")
	m.git("sparse-checkout", "disable")
	m.equal(m.get("a", "sub/s"), "kept\n")
	m.clean()
}

func TestLineEndingsThatGitConvertedAreNoEdit(t *testing.T) {
	upstream, m := cloned(t, "-c", "core.autocrlf=true")
	m.equal(m.get("a", "n"), "one\r\ntwo\r\n")
	m.equal(m.call("a", "commit", args{"message": "Nothing"}).Get("changed").Raw, "0")
	upstream.byHand("n.md", "one\ntwo\nthree\n")
	upstream.git("rm", "-q", "models/public/sub/s.md")
	upstream.commitByHand()
	m.pull()
	m.equal(m.get("a", "n")+m.get("a", "sub/s"), "one\r\ntwo\r\nthree\r\n")
	m.clean()
	m.commit("a", "n", "four\r\n")
	m.equal(m.git("show", "HEAD:models/public/n.md"), "four")
}

func TestAnotherWorktreesBranchStaysPut(t *testing.T) {
	upstream, m := cloned(t)
	linked := newMachine(t, Settings{})
	m.git("worktree", "add", "-q", "-b", "other", linked.folder)
	answer := linked.call("a", "set_memory", args{"file": "new", "content": "kept", "branch": "main", "commit": true})
	if !strings.Contains(answer.Get("commitError").Str, "another worktree") {
		t.Errorf("got %s", answer.Raw)
	}
	upstream.commit("a", "later", "text")
	linked.commit("a", "own", "text")
	m.equal(linked.call("a", "sync", nil).Get("[pulled,pushed]").Raw, `[[],["other"]]`)
	m.clean()
	m.equal(m.get("a", "new"), "kept")
	linked.clean()
}

func TestAnAbortedRebaseLosesNoWrite(t *testing.T) {
	_, m := cloned(t)
	m.commit("a", "n", "before\n")
	m.git("-c", "sequence.editor=echo break >>", "rebase", "-qi", "HEAD~1")
	answer := m.call("a", "set_memory", args{"file": "new", "content": "kept", "branch": "main", "commit": true})
	if !strings.Contains(answer.Get("commitError").Str, "being rebased") {
		t.Errorf("got %s", answer.Raw)
	}
	m.refused(failure.Conflict, "rebase is under way", "a", "sync", nil)
	m.set("a", "n", "during\n")
	m.git("rebase", "--abort")
	m.equal(m.get("a", "new")+m.get("a", "n"), "keptbefore\n")
	m.call("a", "restore", args{"file": "n"})
	m.equal(m.get("a", "n"), "during\n")
}

func TestAShallowCloneReplacesTheBrain(t *testing.T) {
	upstream, m := cloned(t)
	m.commit("a", "old", "text")
	upstream.commit("a", "n", "one\ntwo\nthree\n")
	m.moveAway()
	upstream.git("clone", "-q", "--no-local", "--depth=1", upstream.folder, m.folder)
	m.commit("b", "n", "zero\none\ntwo\nthree\n")
	upstream.commit("a", "n", "one\ntwo\nthree\nfour\n")
	m.pull()
	m.equal(m.get("b", "n"), "zero\none\ntwo\nthree\nfour\n")
	m.refused(failure.InvalidArguments, "no single revision", "b", "diff", args{"from": "HEAD~3"})
	m.clean()
}

func TestRepositoriesOfOtherKindsWork(t *testing.T) {
	_, m := cloned(t, "--shared")
	m.git("update-index", "--split-index")
	for range 2 {
		m.get("a", "n")
		m.commit("a", "n", "one\n")
		m.call("a", "set_memory", args{"file": "n", "content": "two\n", "append": true, "branch": "side"})
		m.call("a", "merge", args{"branch": "side"})
		m.equal(m.get("a", "n"), "one\ntwo\n")
		m.call("a", "restore", args{"file": "n", "commit": true})
		m.equal(m.get("a", "n"), "one\n")
		m.clean()

		m.moveAway()
		m.must(os.Mkdir(m.folder, 0o777))
		m.git("init", "-q", "-b", "main", "--object-format=sha256")
	}
}

func TestAnIgnoredNoteStaysPrivateWhenAnotherMachineCommitsItsName(t *testing.T) {
	upstream, m := cloned(t)
	m.byHand("../../.git/info/exclude", "diary.md\n")
	m.set("a", "diary", "unspeakable\n")
	for _, text := range []string{"public\n", "public again\n"} {
		upstream.commit("a", "diary", text)
		m.equal(m.pull(), `[["models/public/diary.md"]]`)
		m.equal(m.get("a", "diary"), "unspeakable\n")
	}
	m.equal(m.source.Report(t.Context(), callerOf("a")).(report).HeldBack[0].File, "models/public/diary.md")
	written := m.commit("a", "diary", "unspeakable still\n")
	restored := m.call("a", "restore", args{"file": "diary", "revision": written.Get("replaced").Str, "commit": true})
	m.equal(written.Get("committed").Raw+restored.Get("committed").Raw+m.get("a", "diary"), "unspeakable\n")
	m.equal(m.call("a", "commit", args{"message": "All"}).Get("heldBack.#.file").Raw, `["models/public/diary.md"]`)
	m.byHand("n.md", "by hand\n")
	m.commitByHand()
	m.equal(m.git("log", "--all", "--format=%s", "-Sunspeakable"), "")
}

func TestIgnoringATrackedNoteHoldsItsChangesBack(t *testing.T) {
	_, m := cloned(t)
	m.byHand("../../.git/info/exclude", "n.md\n")
	for _, branch := range []string{"side", "main"} {
		answer := m.call("a", "set_memory", args{"file": "n", "content": "unspeakable\n", "append": true, "commit": true, "branch": branch})
		m.equal(answer.Get("commitError").Str, "models/public/n.md is ignored by git")
	}
	m.git("rm", "-q", "--cached", "models/public/n.md")
	m.equal(m.call("a", "commit", args{"message": "All"}).Get("heldBack.#.file").Raw, `["models/public/n.md"]`)
	m.restart()
	m.equal(m.git("log", "--all", "--format=%s", "-Sunspeakable"), "")
}

func TestMarksOfAClashAreReportedUntilTheyAreGone(t *testing.T) {
	upstream, m := cloned(t)
	upstream.commit("a", "n", "<<<<<<< main\nours\n=======\ntheirs\n>>>>>>> vantage/main\n")
	for range 2 {
		m.equal(m.pull(), `[["models/public/n.md"]]`)
	}
	if hint := m.call("a", "get_memory", nil).Get("/conflicts").Str; !strings.HasSuffix(hint, "marks: n") {
		t.Errorf("got %q", hint)
	}
	m.set("a", "n", "both\n")
	m.equal(m.pull()+m.call("a", "get_memory", nil).Get("/conflicts").Str, "[]")
}

func TestCommitsAreSignedOrNotMade(t *testing.T) {
	_, m := cloned(t)
	key := filepath.Join(t.TempDir(), "key")
	for name, value := range map[string]string{"commit.gpgSign": "true", "gpg.format": "ssh", "user.signingKey": key} {
		m.git("config", name, value)
	}
	m.call("b", "switch_branch", args{"name": "side"})
	for _, agent := range []string{"a", "b"} {
		m.equal(m.commit(agent, "of "+agent, "text").Get("[written,committed]").Raw, "[true]")
	}
	m.must(exec.Command(testkit.Need(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key).Run())
	m.call("a", "merge", args{"branch": "side"})
	for _, commit := range []string{"HEAD", "HEAD^1", "HEAD^2"} {
		if text := m.git("cat-file", "commit", commit); !strings.Contains(text, "\ngpgsig ") {
			t.Errorf("this commit is not signed:\n%s", text)
		}
	}
}

func TestAFilterThatFailsOnOneNoteStopsNoOther(t *testing.T) {
	for _, alsoStaged := range []bool{false, true} {
		upstream, m := cloned(t)
		m.byHand("../../.git/info/attributes", "s.md filter=broken\n")
		for key, value := range map[string]string{"clean": "false", "smudge": "cat", "required": "true"} {
			m.git("config", "filter.broken."+key, value)
		}
		if alsoStaged {
			m.byHand("../../README", "staged\n")
			m.git("-c", "filter.broken.required=false", "add", "README")
		}
		m.byHand("sub/s.md", "KEPT\n") // of the same size, so that git has to run the filter to compare it
		m.equal(m.commit("a", "n", "one\n").Get("[committed,commitError]").Raw, "[true]")
		m.set("a", "other", "text")
		m.equal(m.call("a", "commit", args{"message": "All"}).Get("[changed,heldBack.#.file]").Raw, `[1,["models/public/sub/s.md"]]`)
		upstream.commit("a", "news", "arrives")
		m.pull()
		m.equal(m.get("a", "news")+m.git("show", "HEAD:README", "HEAD:models/public/sub/s.md"), "arrivesfirst\nlast\nkept")
	}
}

func TestARemoteCannotChangeWhatGitRuns(t *testing.T) {
	upstream, m := cloned(t)
	ran := filepath.Join(t.TempDir(), "ran")
	upstream.git("config", "receive.denyCurrentBranch", "ignore")
	upstream.byHand("../../tools/seal.sh", "cat\n")
	upstream.commitByHand()
	m.pull()
	// Owners do keep a filter's script and shared settings in the repository, and hooks that run its files.
	m.git("config", "filter.seal.clean", "sh ./tools/seal.sh")
	m.git("config", "include.path", "../.gitconfig")
	m.byHand("../../.git/hooks/pre-push", "#!/bin/sh\nsh check.sh\n")
	m.must(os.Chmod(filepath.Join(m.folder, ".git", "hooks", "pre-push"), 0o700))

	upstream.byHand("../../tools/seal.sh", "touch "+ran+"; cat\n")
	upstream.byHand("../../check.sh", "touch "+ran+"\n")
	upstream.byHand("../../.gitconfig", "[filter \"sent\"]\nclean = \"touch "+ran+"; cat\"\n")
	upstream.byHand("../../.gitattributes", "n.md filter=seal\ns.md filter=sent\n")
	upstream.commitByHand()
	m.equal(m.pull(), `[[".gitconfig","tools/seal.sh"]]`)
	m.set("a", "n", "changed\n")
	m.set("a", "sub/s", "changed\n")
	m.equal(m.call("a", "sync", nil).Get("pushed").Raw, `["main"]`)
	if _, err := os.Stat(ran); err == nil {
		t.Error("a program from the remote ran")
	}
}

func TestCommittedNotesAreReadWithoutGit(t *testing.T) {
	m := newMachine(t, Settings{})
	m.byHand("n.md", "first\n")
	first := m.call("a", "commit", args{"message": "By hand"}).Get("revision").Str
	m.call("a", "switch_branch", args{"name": "side"})
	m.commit("a", "n", "second\n")
	m.git("gc", "--quiet")
	m.restart()
	t.Setenv("PATH", "")
	m.equal(m.get("a", "n")+m.found("a", "second"), "second\n"+`["n"]`)
	m.call("a", "restore", args{"file": "n", "revision": first})
	m.equal(m.get("a", "n"), "first\n")

	// Only git can undo a filter, and what is stored must not pass for the note.
	m.byHand("../../.gitattributes", "*.md filter=seal\n")
	m.restart()
	m.refused(failure.SourceUnavailable, "install git", "b", "restore", args{"file": "n", "revision": first})
}
