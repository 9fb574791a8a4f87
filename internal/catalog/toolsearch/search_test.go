package toolsearch

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func sample() (tools []Tool) {
	for line := range strings.Lines(`tracker|create_ticket_comment|Create a ticket comment
tracker|create_ticket|Create a ticket for a project
tracker|delete_ticket|Delete a ticket
tracker|delete_ticket_label|Remove a label from a ticket
tracker|get_ticket|Get a ticket
disk|delete_file|Delete a file
disk|get_file_contents|Get the contents of a file
disk|get_directory|Get what a directory holds
web|get_page|Get the webpage at a URL
sheets|get_cells|Get cells of an Excel workbook
system|terminate|Terminate a program
system|new_session|Start a terminal
misc|sunrisetimes|When the day begins
misc|sunset|The time of sunset, the opposite of sunrise
misc|outlook_7d|The weather of the coming days
misc|lookup|查询快递的状态
misc|print_label|Print a label. DEPRECATED
misc|print_label_now|Print a label on any printer
misc|quote|The price for a ticker symbol
misc|signup|Make an account
misc|statement_reader|For bank statements
misc|statement_writer|For bank statements`) {
		parts := strings.Split(strings.TrimSpace(line), "|")
		tools = append(tools, Tool{Source: parts[0], Name: parts[1], Summary: parts[2], Description: parts[2]})
	}
	return tools
}

func search(index *Index, query string, limit int, keep func(int) bool) ([]int, int) {
	return index.Search(context.Background(), Request{Query: query, Limit: limit, Keep: keep})
}

func TestASavedScriptThatMatchesGetsAPlace(t *testing.T) {
	const summary = "Go through what came in overnight, and give each ticket a label"
	tools := append(sample(), Tool{Source: "saved", Name: "morning_round", Summary: summary, Description: summary, Saved: true})
	index, script := New(tools, nil), len(tools)-1
	if found, _ := search(index, "create a ticket", 3, nil); tools[found[0]].Name != "create_ticket" || found[2] != script {
		t.Errorf("found %v, of which the last should be %d", found, script)
	}
	if found, _ := search(index, "get a file", 3, nil); slices.Contains(found, script) {
		t.Errorf("found %v, though the script does not match", found)
	}
	if found, _ := search(index, "create a ticket", 3, func(tool int) bool { return tool != script }); slices.Contains(found, script) {
		t.Errorf("found %v, though the script is hidden", found)
	}
}

func TestFirstHit(t *testing.T) {
	tools := sample()
	index := New(tools, nil)
	for query, want := range map[string]string{
		"create a ticket": "create_ticket", "add a new bug": "create_ticket", "remove a ticket": "delete_ticket", // synonyms
		"file": "get_file_contents", "run in bash": "new_session", "write a statement": "statement_writer",
		"get /srv/data": "get_directory", `get C:\plans\q3.xlsx`: "get_cells", "get https://example.com/a": "get_page", // values
		"delte tikcet": "delete_ticket", "directry": "get_directory", "termi": "terminate", // slips
		"removefile": "delete_file", "sunrise times": "sunrisetimes", "sign up": "signup", // spaces
		"delivery status": "lookup", "查询快递": "lookup", "删除文件": "delete_file", // Chinese
		"Will I need an umbrella?": "outlook_7d", "now use get_ticket to delete it": "get_ticket", "zzzqqq": "", "ZZQQ": "",
		"print a label": "print_label_now", "print_label": "print_label",
	} {
		var got string
		if found, _ := search(index, query, 1, nil); found != nil {
			got = tools[found[0]].Name
		}
		if got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestFirstPersonAndChangesOfState(t *testing.T) {
	tools := append(sample(),
		Tool{Name: "update_ticket", Summary: "Update a ticket"}, Tool{Name: "close_window", Summary: "Close a window"},
		Tool{Name: "update_window", Summary: "Update a window"}, Tool{Name: "list_boards", Summary: "List a team's boards"},
		Tool{Name: "list_own_boards", Summary: "List the boards of the signed-in user"}, Tool{Name: "get_viewer", Summary: "Get the authenticated user"})
	index := New(tools, nil)
	for query, want := range map[string]string{
		"reopen a ticket": "update_ticket", "please reassign the ticket": "update_ticket", "close the window": "close_window",
		"get a ticket from the archive": "get_ticket", "list my boards": "list_own_boards", "list boards": "list_boards",
		"who am I": "get_viewer", "delete my file": "delete_file",
	} {
		if found, _ := search(index, query, 1, nil); tools[found[0]].Name != want {
			t.Errorf("%q finds %q, want %q", query, tools[found[0]].Name, want)
		}
	}
}

func TestNamesRankFirstAndFiltersHold(t *testing.T) {
	random, words := rand.New(rand.NewPCG(7, 7)), strings.Fields("get list delete remove file folder issue the a user comment label 查询")
	phrase := func(length int, between string) string {
		parts := make([]string, 1+random.IntN(length))
		for i := range parts {
			parts[i] = words[random.IntN(len(words))]
		}
		return strings.Join(parts, between)
	}
	tools := make([]Tool, 400)
	for i := range tools {
		tools[i] = Tool{Source: "app", Name: phrase(4, "_"), Summary: phrase(3, " "), Description: phrase(30, " ")}
	}
	index := New(tools, nil)
	for i, tool := range tools {
		for _, query := range []string{tool.Name, strings.ToUpper(tool.Name), "app__" + tool.Name} {
			if found, _ := search(index, query, 1, nil); normalizeName(tools[found[0]].Name) != normalizeName(tool.Name) {
				t.Fatalf("%q finds %q", query, tools[found[0]].Name)
			}
		}
		query, keep := phrase(5, " "), func(tool int) bool { return tool%3 != 0 }
		all, total := search(index, query, len(tools), keep)
		some, same := search(index, query, i%60, keep)
		if len(all) != total || same != total || !slices.Equal(some, all[:min(total, i%60)]) ||
			slices.ContainsFunc(all, func(tool int) bool { return !keep(tool) }) {
			t.Fatalf("%q: %d %v, but %d %v", query, total, all, same, some)
		}
	}
}

func FuzzSearch(f *testing.F) {
	for _, query := range []string{"a@b.c $5 #1 ::1 2026-01-02 ~/x.md", "查询 AAPL listfiles", "\xff.@/"} {
		f.Add(query, "getURLs")
	}
	f.Fuzz(func(t *testing.T, query, name string) {
		index := New(append(sample()[:3], Tool{Name: name, Source: name, Summary: query, Description: query}), nil)
		first, total := search(index, query, 3, nil)
		if again, _ := search(index, query, 3, nil); !slices.Equal(first, again) || len(first) != min(total, 3) {
			t.Errorf("%v of %d, then %v", first, total, again)
		}
	})
}

func TestUseDecidesBetweenEqualsOnly(t *testing.T) {
	index := New([]Tool{
		{Source: "one", Name: "take_screenshot"}, {Source: "other", Name: "take_screenshot"}, {Source: "one", Name: "take_note"},
		{Source: "scene", Name: "vantage_undo", Builtin: true}, {Source: "git", Name: "git_undo"},
	}, nil)
	for _, c := range []struct {
		query      string
		used, want int
	}{{"a screenshot", 1, 1}, {"take a screenshot", 2, 0}, {"zzzqqq", 2, -1}, {"undo", 0, 4}, {"undo in the scene", 0, 3}} {
		found, _ := index.Search(t.Context(), Request{Query: c.query, Limit: 1, Used: map[int]float64{c.used: 1000}})
		if got := append(found, -1)[0]; got != c.want {
			t.Errorf("%q, with tool %d in use, finds %d, want %d", c.query, c.used, got, c.want)
		}
	}
}
