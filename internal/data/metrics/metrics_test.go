package metrics

import (
	"strings"
	"testing"
)

func TestTheTextIsWhatPrometheusReads(t *testing.T) {
	var text strings.Builder
	var counter Counter[string]
	counter.Add("a\"b\\\n")
	counter.Add("a\"b\\\n")
	counter.Write(&text, "calls_total", "Calls.", func(source string) string { return Label("source", source) })
	var histogram Histogram
	for _, seconds := range []float64{0.5, 2, 100} {
		histogram.Observe(seconds)
	}
	histogram.Write(&text, "seconds", "Time.")
	for _, line := range []string{
		"# HELP calls_total Calls.", "# TYPE calls_total counter", `calls_total{source="a\"b\\\n"} 2`, "# TYPE seconds histogram",
		`seconds_bucket{le="0.1"} 0`, `seconds_bucket{le="0.5"} 1`, `seconds_bucket{le="60"} 2`, `seconds_bucket{le="+Inf"} 3`, "seconds_sum 102.5", "seconds_count 3",
	} {
		if !strings.Contains(text.String(), line+"\n") {
			t.Errorf("%s is not in:\n%s", line, &text)
		}
	}
}
