package main

import (
	"flag"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/vantage-mcp/vantage-mcp/internal/testkit"
)

var seed = flag.Uint64("seed", 1, "for the generated notes, texts, queries and choices")

// longEchoed is 20 kB of arguments for the tool echo.
var longEchoed = `{"text":"` + strings.Repeat(`A line of a document, with \"quotes\".\n`, 500) + `"}`

type object = map[string]any

// prose makes notes of about 500 bytes from 20,000 words, of which a few are common and most are rare.
type prose struct {
	*rand.Zipf
	vocabulary []string // if it is nil, the words are made up
}

func newProse() prose {
	return prose{Zipf: rand.NewZipf(rand.New(rand.NewPCG(*seed, 2)), 1.1, 8, 20_000)}
}

func (p prose) words(count int) string {
	words := make([]string, count)
	for i := range words {
		if rank := p.Uint64(); p.vocabulary == nil {
			words[i] = "w" + strconv.FormatUint(rank*7919+50_000, 36)
		} else {
			words[i] = p.vocabulary[rank%uint64(len(p.vocabulary))]
		}
	}
	return strings.Join(words, " ")
}

func (p prose) note() string { return p.words(40) + "\n" + p.words(40) + "\n" }

// document returns about so many bytes, in lines with quotes that JSON has to escape.
func (p prose) document(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(p.words(9) + ` "` + p.words(2) + "\".\n")
	}
	return text.String()
}

// git returns a way to run the git program in a folder, which must succeed.
func (r *run) git(p *testkit.Product) func(folder string, arguments ...string) string {
	return func(folder string, arguments ...string) string {
		settings := []string{"-C", folder, "-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"}
		outcome := testkit.Finish(p.Command("git", append(settings, arguments...)...), "")
		if outcome.Status != 0 {
			r.Fatalf("git %v: %s", arguments, outcome.Stderr)
		}
		return outcome.Stdout
	}
}
