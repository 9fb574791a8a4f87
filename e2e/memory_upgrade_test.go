package e2e

import (
	"archive/zip"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

// oldMemory holds the folders brain and memory of a home, as commit ef1de1b wrote them in recordOldMemory.
// To make it again, build that commit and run:
//
//	go test ./e2e -run TestOldMemoryOpensWhole -record-memory-with PROGRAM
const oldMemory = "testdata/memory-ef1de1b.zip"

var recordMemoryWith = flag.String("record-memory-with", "", "write "+oldMemory+" anew with this program")

// agentsFolder is where a home keeps what agents have read. It is named after the brain's path.
func (w *workplace) agentsFolder() string {
	return filepath.Join(w.Home, "memory", fmt.Sprintf("%.12x", sha256.Sum256([]byte(w.folder))))
}

func recordOldMemory(t *testing.T, program string) {
	w := newWorkplace(t)
	w.Program = program
	server := w.Vant()
	writer, drafter := server.As("writer"), server.As("drafter")
	writer.Must("vant_set_memory", `{"file":"plan","content":"committed\n","commit":true}`)
	drafter.Must("vant_switch_branch", `{"name":"side"}`)
	drafter.Must("vant_set_memory", `{"file":"idea","content":"committed on the branch\n","commit":true}`)
	drafter.Must("vant_set_memory", `{"file":"idea","content":"first draft\n"}`)
	drafter.Must("vant_set_memory", `{"file":"idea","content":"second draft\n"}`)
	writer.Must("vant_set_memory", `{"file":"plan","content":"never committed\n"}`)
	w.save(notesFolder+"plan.md", "by hand\n")
	writer.Must("vant_set_memory", `{"file":"plan","content":"the latest\n"}`)
	writer.Must("vant_set_memory", `{"file":"old/gone","content":"its only copy\n"}`)
	writer.Must("vant_delete_memory", `{"file":"old/gone"}`)
	// The version that this agent reads is in no commit and in no history.
	w.save(notesFolder+"list.md", "one\n")
	server.As("reader").Must("vant_get_memory", `{"files":["list"]}`)
	w.save(notesFolder+"list.md", "zero\none\n")
	writer.Must("vant_lock", `{"action":"acquire","agentId":"writer"}`)
	w.Run("stop")

	kept := t.TempDir()
	w.must(os.Rename(w.agentsFolder(), filepath.Join(w.Home, "memory", "agents")))
	for _, folder := range []string{"brain", "memory"} {
		w.must(os.Rename(filepath.Join(w.Home, folder), filepath.Join(kept, folder)))
	}
	file, err := os.Create(oldMemory)
	w.must(err)
	archive := zip.NewWriter(file)
	w.must(archive.AddFS(os.DirFS(kept)))
	w.must(archive.Close())
	w.must(file.Close())
}

// withOldMemory unpacks oldMemory. Its lease has run out since, so that one date is moved.
func withOldMemory(t *testing.T) *workplace {
	w := newWorkplace(t)
	archive, err := zip.OpenReader(oldMemory)
	w.must(err)
	defer archive.Close()
	w.must(os.CopyFS(w.Home, archive))
	w.must(os.Rename(filepath.Join(w.Home, "memory", "agents"), w.agentsFolder()))

	const lease = "refs/vantage/leases/brain"
	message := w.git("log", "-1", "--format=%B", lease)
	message = strings.Replace(message, gjson.Get(message, "expires").Str, time.Now().Add(time.Hour).UTC().Format(time.RFC3339), 1)
	w.git("update-ref", lease, w.gitWith(message, "commit-tree", lease+"^{tree}"))
	return w
}

func TestOldMemoryOpensWhole(t *testing.T) {
	t.Parallel()
	if *recordMemoryWith != "" {
		recordOldMemory(t, *recordMemoryWith)
	}
	t.Run("with git", func(t *testing.T) { checkOldMemory(withOldMemory(t), true) })
	t.Run("without git", func(t *testing.T) {
		w := withOldMemory(t)
		w.Env = append(w.Env, "PATH="+t.TempDir())
		checkOldMemory(w, false)
	})
}

func checkOldMemory(w *workplace, hasGit bool) {
	t := w.t
	// Agents may still hold the revisions that they were told before the upgrade.
	toldBefore := w.git("log", "-1", "--format=%H", "--grep=^Update plan", "--skip=1", "refs/vantage/history")[:12]
	w.Run("call", "vant_search")
	w.Run("stop") // so that what follows is read from what the first start left
	server := w.Vant()
	writer, drafter, reader := server.As("writer"), server.As("drafter"), server.As("reader")
	get := func(agent testkit.Vant, name string) string {
		return agent.Must("vant_get_memory", map[string]any{"files": []string{name}}).Map()[name].Str
	}
	versions := func(agent testkit.Vant, name string) (texts string) {
		for _, revision := range agent.Must("vant_history", map[string]string{"file": name}).Get("revisions.#.revision").Array() {
			agent.Must("vant_restore", map[string]string{"file": name, "revision": revision.Str})
			texts += get(agent, name)
		}
		return texts
	}

	wantEqual(t, "a write past the lock", reader.Call("vant_set_memory", `{"file":"list","content":"x"}`).Get("token").Str, "locked")
	wantEqual(t, "released by its holder", writer.Must("vant_lock", `{"action":"release"}`).Get("released").Bool(), true)
	reader.Must("vant_set_memory", `{"file":"list","content":"one\ntwo\n"}`)
	wantEqual(t, "merged by what was read", get(reader, "list"), "zero\none\ntwo\n")
	wantEqual(t, "the checked-out branch", get(writer, "plan")+get(writer, "idea"), "the latest\n")
	wantEqual(t, "the agent's own branch", get(drafter, "plan")+get(drafter, "idea"), "committed\nsecond draft\n")

	// A commit that is made when the hub stops lists the latest text once more.
	wantText(t, versions(writer, "plan"), "the latest\nby hand\nnever committed\ncommitted\n")
	writer.Must("vant_restore", map[string]string{"file": "plan", "revision": toldBefore})
	writer.Must("vant_restore", `{"file":"old/gone"}`)
	wantEqual(t, "restored", get(writer, "plan")+get(writer, "old/gone"), "never committed\nits only copy\n")
	wantText(t, versions(drafter, "idea"), "second draft\nfirst draft\ncommitted on the branch\n")
	if hasGit {
		drafter.Must("vant_merge", `{"branch":"side"}`)
		wantEqual(t, "after a merge", get(writer, "idea")+w.git("fsck", "--strict", "--no-dangling"), "committed on the branch\n")
	}
}
