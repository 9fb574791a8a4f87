// Package metrics counts, and writes the text format of Prometheus.
//
// The libraries for this read /proc or register types when the program starts, which every forwarder would pay for.
package metrics

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Label returns one label. Several are joined with commas.
func Label(name, value string) string {
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(value, "?")) + `"`
}

func writeHead(to io.Writer, name, kind, help string) {
	fmt.Fprintf(to, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

// WriteGauge writes a value that can go up and down.
func WriteGauge(to io.Writer, name, help string, value int64) {
	writeHead(to, name, "gauge", help)
	fmt.Fprintln(to, name, value)
}

// A Counter has a count for each key. Its zero value is ready for use.
type Counter[Key comparable] struct {
	mu     sync.Mutex
	counts map[Key]uint64
}

// Add counts one.
func (c *Counter[Key]) Add(key Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[Key]uint64{}
	}
	c.counts[key]++
}

// Write writes each count under the labels of its key.
func (c *Counter[Key]) Write(to io.Writer, name, help string, labels func(Key) string) {
	c.mu.Lock()
	counts := maps.Clone(c.counts)
	c.mu.Unlock()
	var lines []string
	for key, count := range counts {
		lines = append(lines, fmt.Sprintf("%s{%s} %d\n", name, labels(key), count))
	}
	slices.Sort(lines)
	writeHead(to, name, "counter", help)
	fmt.Fprint(to, strings.Join(lines, ""))
}

// bounds are the upper ends of a histogram's buckets, in seconds.
var bounds = [...]float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60}

// A Histogram sorts durations into buckets. Its zero value is ready for use.
type Histogram struct {
	mu      sync.Mutex
	buckets [len(bounds) + 1]uint64
	sum     float64
}

// Observe counts one duration.
func (h *Histogram) Observe(seconds float64) {
	bucket, _ := slices.BinarySearch(bounds[:], seconds)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.buckets[bucket]++
	h.sum += seconds
}

// Write writes the buckets, each of which includes those below it.
func (h *Histogram) Write(to io.Writer, name, help string) {
	h.mu.Lock()
	buckets, sum := h.buckets, h.sum
	h.mu.Unlock()
	writeHead(to, name, "histogram", help)
	var count uint64
	for i, bound := range bounds {
		count += buckets[i]
		fmt.Fprintf(to, "%s_bucket{le=\"%g\"} %d\n", name, bound, count)
	}
	count += buckets[len(bounds)]
	fmt.Fprintf(to, "%[1]s_bucket{le=\"+Inf\"} %[2]d\n%[1]s_sum %[3]g\n%[1]s_count %[2]d\n", name, count, sum)
}
