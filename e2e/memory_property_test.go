package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var (
	memorySeed  = flag.Uint64("memory-seed", 1, "the first seed of TestMemoryAgreesWithGit")
	memorySeeds = flag.Uint64("memory-seeds", 3, "how many seeds TestMemoryAgreesWithGit tries")
	memorySteps = flag.Int("memory-steps", 60, "how many steps TestMemoryAgreesWithGit takes for each seed")
)

// TestMemoryAgreesWithGit has agents and owners work at random in two clones. Every write adds a line
// that occurs nowhere else, so that it can be looked for in the notes and on the remote.
func TestMemoryAgreesWithGit(t *testing.T) {
	t.Parallel()
	for seed := *memorySeed; seed < *memorySeed+*memorySeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := newSharedWork(t, seed)
			for range *memorySteps {
				s.step(s.clones[s.random.IntN(2)])
			}
			s.settle()
			s.checkNothingIsLost()
			s.checkNothingLeaked()
		})
	}
}

// The remote's rules ignore private/ but for one note, each owner's own ignore *.local.md, and vault/ is filtered.
var (
	openNotes    = []string{"log", "work/plan", "private/shown"}
	sealedNotes  = []string{"vault/keys", "vault/deep/diary"}
	ignoredNotes = []string{"private/diary", "work/scratch.local"}
)

type sharedWork struct {
	t      *testing.T
	random *rand.Rand
	remote string
	oracle *workplace // has the same rules and filter, and only ever runs plain git
	clones [2]*workplace
	lines  map[string]writtenLine // all that were acknowledged
}

type writtenLine struct {
	note string
	on   *workplace
}

func newSharedWork(t *testing.T, seed uint64) *sharedWork {
	s := &sharedWork{t: t, random: rand.New(rand.NewPCG(seed, 0)), lines: map[string]writtenLine{}}
	s.oracle, s.remote = remoteWith(t, map[string]string{
		".gitignore": notesFolder + "private/*\n!" + notesFolder + "private/shown.md\n", ".gitattributes": notesFolder + "vault/** filter=seal\n",
	})
	s.clones = [2]*workplace{cloneOf(t, s.remote), cloneOf(t, s.remote)}
	for _, w := range append(s.clones[:], s.oracle) {
		w.sealWithFilter()
		w.save("../../.config/git/ignore", "*.local.md\n")
	}
	for i, w := range s.clones {
		w.share(s.remote)
		w.git("branch", fmt.Sprint("agents/side", i))
	}
	return s
}

func (s *sharedWork) branchOf(w *workplace) string {
	return fmt.Sprint("side", slices.Index(s.clones[:], w))
}

func (s *sharedWork) newLine(w *workplace) (note, line string) {
	all := slices.Concat(openNotes, sealedNotes, ignoredNotes)
	note = all[s.random.IntN(len(all))]
	line = fmt.Sprintf("line %d of %s\n", len(s.lines), note)
	s.lines[line] = writtenLine{note, w}
	return note, line
}

func (s *sharedWork) step(w *workplace) {
	log := func(what ...any) { s.t.Log(append([]any{"clone", slices.Index(s.clones[:], w)}, what...)...) }
	call := func(tool string, arguments map[string]any) {
		log(tool, testkit.JSON(arguments))
		w.agent().Must(tool, arguments)
	}
	// Git may refuse the owner, as when there is nothing to commit.
	git := func(arguments ...string) bool {
		status := w.tryGit("", arguments...).Status
		log("git", arguments, "ends with", status)
		return status == 0
	}
	commit := s.random.IntN(3) == 0
	switch s.random.IntN(21) {
	case 0, 1, 2:
		note, line := s.newLine(w)
		call("vant_set_memory", map[string]any{"file": note, "content": line, "append": true, "commit": commit})
	case 3, 4:
		note, line := s.newLine(w)
		read := w.get(note)
		if s.random.IntN(2) == 0 {
			call("vant_sync", map[string]any{}) // may change the note behind the agent's back
		}
		call("vant_set_memory", map[string]any{"file": note, "content": read + line, "commit": commit})
	case 5, 6:
		note, line := s.newLine(w)
		call("vant_set_memory", map[string]any{"file": note, "content": line, "append": true, "commit": commit, "branch": s.branchOf(w)})
	case 7:
		call("vant_merge", map[string]any{"branch": s.branchOf(w), "keep_both": true})
	case 8:
		call("vant_commit", map[string]any{"message": "Some notes"})
	case 9, 10, 11:
		call("vant_sync", map[string]any{"direction": []string{"pull", "push", "both"}[s.random.IntN(3)]})
	case 12, 13:
		note, line := s.newLine(w)
		log("adds by hand", line)
		w.save(notesFolder+note+".md", w.onDisk(notesFolder+note+".md")+line)
	case 14:
		if git("add", "--all"); !commit {
			git("commit", "-m", "By hand")
		}
	case 15:
		git("add", "--all")
		git("commit", "-m", "Before pulling")
		if git("pull", "--no-rebase", "--no-edit", "origin", "main") {
			git("push", "origin", "main")
		} else {
			w.git("reset", "--hard") // git cannot even abort a merge that clashes in a filtered file
		}
	case 16:
		if w.git("status", "--porcelain") != "" && git("stash", "--include-untracked") {
			call("vant_search", map[string]any{"query": "line"})
			w.git("stash", "pop")
		}
	case 17:
		git("gc", "--prune=now")
	case 18:
		note := openNotes[s.random.IntN(len(openNotes))]
		if w.get(note) != "" {
			call("vant_delete_memory", map[string]any{"file": note, "commit": commit})
			call("vant_restore", map[string]any{"file": note})
		}
	case 19:
		log("stops the hub")
		w.Run("stop")
	case 20:
		git("add", "--all")
		git("commit", "-m", "Before switching")
		w.git("switch", "agents/"+s.branchOf(w))
		note, line := s.newLine(w)
		call("vant_set_memory", map[string]any{"file": note, "content": line, "append": true, "commit": commit})
		git("add", "--all")
		git("commit", "-m", "On the agent's branch")
		w.git("switch", "main")
	}
}

// settle merges and syncs everything.
func (s *sharedWork) settle() {
	for _, w := range s.clones {
		w.agent().Must("vant_merge", map[string]any{"branch": s.branchOf(w), "keep_both": true})
		w.agent().Must("vant_commit", `{"message":"The rest"}`)
		w.sync()
	}
	s.clones[0].sync()
	s.oracle.git("pull", "origin", "main")
}

func (s *sharedWork) checkNothingIsLost() {
	for _, line := range slices.Sorted(maps.Keys(s.lines)) {
		written := s.lines[line]
		holder, text := written.on, ""
		if !slices.Contains(ignoredNotes, written.note) {
			holder = s.oracle
		}
		if text = holder.onDisk(notesFolder + written.note + ".md"); !strings.Contains(text, line) && holder != s.oracle {
			// An ignored note is in no commit, so a merge may leave it on its branch.
			onBranch := holder.Connect()
			onBranch.Must("vant_switch_branch", map[string]string{"name": s.branchOf(holder)})
			text = onBranch.Must("vant_get_memory", map[string]any{"files": []string{written.note}}).Get("@this").Map()[written.note].Str
		}
		if copies := strings.Count(text, line); copies != 1 {
			s.t.Errorf("%q is %d times in:\n%s", line, copies, text)
		}
	}
	for _, w := range s.clones {
		wantEqual(s.t, "git's complaints", w.git("status", "--porcelain")+w.git("fsck", "--strict", "--no-dangling"), "")
		for _, note := range slices.Concat(openNotes, sealedNotes) {
			wantEqual(s.t, note+", beside a plain clone's", w.get(note), s.oracle.onDisk(notesFolder+note+".md"))
		}
	}
}

func (s *sharedWork) checkNothingLeaked() {
	everything := s.oracle.everythingIn(s.remote)
	for line, written := range s.lines {
		if !slices.Contains(openNotes, written.note) && strings.Contains(everything, line) {
			s.t.Errorf("the remote can read %q", line)
		}
	}
	// Each version of a file that was ever pushed must be what git add makes of it.
	s.oracle.git("fetch", "origin")
	versions := map[[2]string]bool{}
	for change := range strings.Lines(s.oracle.git("log", "--remotes", "-m", "--raw", "--no-abbrev", "--no-renames", "--diff-filter=AM", "--format=")) {
		if fields := strings.Fields(change); len(fields) == 6 {
			versions[[2]string{fields[5], fields[3]}] = true
		}
	}
	for version := range versions {
		path, blob := version[0], version[1]
		if s.oracle.tryGit("", "check-ignore", "--no-index", path).Status == 0 {
			s.t.Errorf("%s was pushed, which git ignores", path)
		}
		text := s.oracle.tryGit("", "cat-file", "--filters", "--path="+path, blob).Stdout
		wantEqual(s.t, "what git add makes of "+path, s.oracle.gitWith(text, "hash-object", "--stdin", "--path="+path), blob)
	}
}
