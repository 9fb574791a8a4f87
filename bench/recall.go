package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var (
	locomo     = flag.String("locomo", "", "for the recall section: a folder that holds locomo10.json, from github.com/snap-research/locomo")
	notesData  = flag.String("questions", "", "for the recall section: a folder with notes.jsonl and questions.jsonl (see docs/search.md)")
	recallSize = flag.Int("recall-notes", 10_000, "for the recall section: how many generated notes a search is timed on, or 0")
	recallPeer = flag.Bool("basic-memory", true, "for the recall section: also measure basic-memory")
)

// The ranking was tuned on this many of LoCoMo's conversations, from the first.
const tunedConversations = 5

// A testBrain has notes by name, and questions about them.
type testBrain struct {
	notes     map[string]string
	questions []question
}

type question struct {
	text, kind string
	answeredBy []string
}

// A noteSearch returns the names of the top five notes.
type noteSearch func(query string) []string

// recall counts a question as found if one of the top five notes answers it.
func recall(r *run) {
	found, asked := map[string][2]int{}, map[string]int{}
	for _, brain := range slices.Concat(r.notesBrain(), r.locomoBrains()) {
		searches := r.searchesOf(brain.notes)
		for _, q := range brain.questions {
			counts := found[q.kind]
			for i, search := range searches {
				if slices.ContainsFunc(search(q.text), func(name string) bool { return slices.Contains(q.answeredBy, name) }) {
					counts[i]++
				}
			}
			found[q.kind] = counts
			asked[q.kind]++
		}
		r.cleanUp()
	}
	for _, kind := range slices.Sorted(maps.Keys(asked)) {
		share := func(i int) string { return fmt.Sprintf("%.1f%%", 100*float64(found[kind][i])/float64(asked[kind])) }
		var peer string
		if *recallPeer {
			peer = "basic-memory: " + share(1)
		}
		row(fmt.Sprintf("Right note in the top five, %s, %d questions", kind, asked[kind]), share(0), peer, "", "")
	}
	if *recallSize > 0 {
		recallSpeed(r)
	}
}

func recallSpeed(r *run) {
	// Made-up words would cost either model several tokens each, so the notes have real ones, from the model's list.
	list, err := os.ReadFile(testkit.Need(r, "minilm/vocab.txt"))
	r.check(err)
	text, notes := newProse(), map[string]string{}
	text.vocabulary = regexp.MustCompile(`(?m)^[a-z]{3,}$`).FindAllString(string(list), -1)
	for i := range *recallSize {
		notes[fmt.Sprint("note-", i)] = text.note()
	}
	var steps []func()
	for _, search := range r.searchesOf(notes) {
		steps = append(steps, func() { search(text.words(3)) })
	}
	times, measure := medians(5, 10, steps...), fmt.Sprintf("Search, %d notes", len(notes))
	if row(measure, short(times[0]), "", "", "10 ms"); *recallPeer {
		row(measure, short(times[0]), "basic-memory: "+short(times[1]), fmt.Sprintf("%.1fx faster", float64(times[1])/float64(times[0])), "2x faster")
	}
}

// searchesOf returns our search of some notes, and then the peer's. Each has indexed all of them.
func (r *run) searchesOf(notes map[string]string) []noteSearch {
	p, brain := r.searchingProduct(), r.TempDir()
	r.writeNotes(filepath.Join(brain, "models", "public"), notes)
	call := stdioAgent(p, brain)
	searches := []noteSearch{func(query string) []string {
		return texts(call("vant_search", object{"query": query, "limit": 5}).Get("results.#.file"))
	}}
	start := time.Now()
	searches[0]("anything")
	if awaitVectors(p); len(notes) > 0 && len(notes) == *recallSize {
		row(fmt.Sprintf("Until all of %d notes have vectors", len(notes)), short(time.Since(start)), "", "", "")
	}
	if *recallPeer {
		searches = append(searches, r.basicMemory(testkit.NewProduct(r), notes))
	}
	return searches
}

func (r *run) writeNotes(folder string, notes map[string]string) {
	for name, content := range notes {
		path := filepath.Join(folder, name+".md")
		r.check(os.MkdirAll(filepath.Dir(path), 0o777))
		r.check(os.WriteFile(path, []byte(content), 0o666))
	}
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.Str)
	}
	return all
}

func (r *run) notesBrain() []testBrain {
	if *notesData == "" {
		row("Notes and questions are not measured without -questions", "", "", "", "")
		return nil
	}
	lines := func(name string) (all []gjson.Result) {
		data, err := os.ReadFile(filepath.Join(*notesData, name))
		r.check(err)
		for line := range strings.Lines(string(data)) {
			all = append(all, gjson.Parse(line))
		}
		return all
	}
	brain := testBrain{notes: map[string]string{}}
	for _, note := range lines("notes.jsonl") {
		brain.notes[note.Get("file").Str] = note.Get("content").Str
	}
	for _, q := range lines("questions.jsonl") {
		brain.questions = append(brain.questions, question{q.Get("query").Str, q.Get("kind").Str, texts(q.Get("relevant"))})
	}
	return []testBrain{brain}
}

// locomoBrains gives each conversation a brain with a note per dated chat. Questions that cite no evidence are left out.
func (r *run) locomoBrains() (brains []testBrain) {
	if *locomo == "" {
		row("LoCoMo is not measured without -locomo", "", "", "", "")
		return nil
	}
	data, err := os.ReadFile(filepath.Join(*locomo, "locomo10.json"))
	if os.IsNotExist(err) {
		data, err = os.ReadFile(filepath.Join(*locomo, "data", "locomo10.json"))
	}
	r.check(err)
	cited := regexp.MustCompile(`D:?(\d+):`)
	for i, sample := range gjson.ParseBytes(data).Array() {
		brain, chats, kind := testBrain{notes: map[string]string{}}, sample.Get("conversation").Map(), "LoCoMo's conversations tuned on"
		if i >= tunedConversations {
			kind = "LoCoMo's other conversations"
		}
		for number := 1; chats["session_"+strconv.Itoa(number)].Exists(); number++ {
			key := "session_" + strconv.Itoa(number)
			var note strings.Builder
			fmt.Fprintf(&note, "# %s\n\n", chats[key+"_date_time"].Str)
			for _, turn := range chats[key].Array() {
				fmt.Fprintf(&note, "%s: %s\n", turn.Get("speaker").Str, turn.Get("text").Str)
			}
			brain.notes[fmt.Sprint("chat-", number)] = note.String()
		}
		for _, asked := range sample.Get("qa").Array() {
			q := question{text: asked.Get("question").Str, kind: kind}
			for _, match := range cited.FindAllStringSubmatch(asked.Get("evidence").Raw, -1) {
				q.answeredBy = append(q.answeredBy, "chat-"+match[1])
			}
			if q.answeredBy != nil {
				brain.questions = append(brain.questions, q)
			}
		}
		brains = append(brains, brain)
	}
	return brains
}
