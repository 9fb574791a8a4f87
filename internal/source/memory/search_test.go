package memory

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/vantage-mcp/vantage-mcp/internal/system/meaning"
	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

func TestMeaningKeepsToScopesAndBranches(t *testing.T) {
	m := newMachine(t, Settings{})
	m.options.Model = meaning.NewModel(t.Context(), filepath.Dir(testkit.Need(t, "minilm/all-MiniLM-L6-v2.packed")))
	m.options.Model.Configure(meaning.Settings{Enabled: true})
	m.restart()
	const fact, question = "The dog must never get chocolate.", "what food is dangerous for a puppy"
	m.set("a@shop", "pets", fact)
	m.call("b@blog", "switch_branch", args{"name": "draft"})
	m.equal(m.set("b@blog", "animals", fact).Get("repeats").Str, "")
	testkit.Await(t, "each to find its own note", func() bool {
		return m.found("a@shop", question)+m.found("b@blog", question) == `["pets"]["animals"]`
	})
	m.equal(m.found("c@blog", question)+m.found("token", question), "[][]")
}

func TestANewNoteNamesTheOneItRepeats(t *testing.T) {
	m := newMachine(t, Settings{})
	m.set("a", "deploys", "## Staging\nIt is wiped on Mondays.\n## Production\nReleases need two approvals and a green build.\n")
	m.equal(m.set("a", "rule", "A release needs a green build and two approvals.").Get("repeats").Str, "deploys")
	m.equal(m.set("a", "rule", "A release needs a green build, and two approvals.").Get("repeats").Str, "")
	m.equal(m.set("a", "other", "A release is announced in the chat.").Get("repeats").Str, "")
}

func TestAHitHasTheDayOnWhichItWasWritten(t *testing.T) {
	m := newMachine(t, Settings{})
	m.set("a", "log/2021-06-07", "apples")
	m.byHand("cloned.md", "pears")
	m.byHand("edited.md", "plums")
	for _, words := range [][]string{{"add", "--all"}, {"commit", "--message=Old"}} {
		git := exec.Command("git", append([]string{"-C", m.folder}, words...)...)
		git.Env = append(os.Environ(), "GIT_COMMITTER_DATE=2020-02-03T12:00:00")
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatal(err, string(output))
		}
	}
	m.byHand("edited.md", "more plums")
	edited := time.Date(2022, 3, 4, 12, 0, 0, 0, time.Local)
	if err := os.Chtimes(filepath.Join(m.folder, "models", "public", "edited.md"), edited, edited); err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{"apples": "2021-06-07", "pears": "2020-02-03", "plums": "2022-03-04"} {
		m.equal(m.call("a", "search", args{"query": query}).Get("results.0.date").Str, want)
	}
}
