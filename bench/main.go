// Bench measures the built program beside a floor or a peer, in one run, and prints a Markdown table.
//
//	go run ./bench [flags] [SECTION...]
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

type section struct {
	name    string
	measure func(*run)
}

var sections = []section{
	{"gateway", gateway},
	{"calls", calls},
	{"policy", largePolicy},
	{"tasks", tasks},
	{"peers", peers},
	{"blender-peer", blenderPeer},
	{"scale", scale},
	{"doors", everyDoor},
	{"http", httpDoor},
	{"console", console},
	{"team", team},
	{"protocol", protocol},
	{"sandbox", sandboxedStart},
	{"scene", scene},
	{"render", renders},
	{"code", codeMode},
	{"memory", brains},
	{"recall", recall},
	{"search", searchSpeed},
	{"relevance", relevance},
	{"openapi", openAPI},
	{"examples", apiExamples},
}

func main() {
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(sections, func(s section) bool { return s.name == name }) {
			fmt.Fprintf(os.Stderr, "no section is named %q\n", name)
			os.Exit(2)
		}
	}
	fmt.Printf("%s; seed %d.\n", machine(), *seed)
	for _, s := range sections {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), s.name) {
			continue
		}
		fmt.Printf("\n## %s\n\n", s.name)
		if !slices.Contains([]string{"tasks", "doors", "examples"}, s.name) { // which have columns of their own
			heading("Measure", "vantage-mcp", "Beside it", "Ratio", "Target")
		}
		r := new(run)
		s.measure(r)
		r.cleanUp()
	}
}

// A run is one section's use of the machine. It stands in for a test toward package testkit.
type run struct{ cleanups []func() }

func (*run) Helper()            {}
func (r *run) Cleanup(f func()) { r.cleanups = append(r.cleanups, f) }

func (r *run) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	r.cleanUp()
	os.Exit(1)
}

func (r *run) Skipf(format string, args ...any) { r.Fatalf(format, args...) }

func (r *run) TempDir() string {
	dir, err := os.MkdirTemp("", "vantage-bench-")
	r.check(err)
	r.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

func (r *run) check(err error) {
	if err != nil {
		r.Fatalf("%v", err)
	}
}

func (r *run) cleanUp() {
	for len(r.cleanups) > 0 {
		last := r.cleanups[len(r.cleanups)-1]
		r.cleanups = r.cleanups[:len(r.cleanups)-1]
		last()
	}
}

func heading(columns ...string) {
	row(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

// row prints one line of the table.
func row(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

// compare prints our time as a multiple of another's.
func compare(measure string, ours time.Duration, other string, theirs time.Duration, target string) {
	row(measure, short(ours), other+": "+short(theirs), fmt.Sprintf("%.2fx", float64(ours)/float64(theirs)), target)
}

// short rounds to three digits.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// medians takes turns between the contenders, so that all meet the same load. In each of the
// rounds it times each contender's step as many times as a turn has steps.
func medians(rounds, steps int, contenders ...func()) []time.Duration {
	times := make([][]time.Duration, len(contenders))
	for range rounds {
		for i, step := range contenders {
			for range steps {
				start := time.Now()
				step()
				times[i] = append(times[i], time.Since(start))
			}
		}
	}
	middle := make([]time.Duration, len(times))
	for i, all := range times {
		middle[i] = median(all)
	}
	return middle
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
