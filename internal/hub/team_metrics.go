package hub

import (
	"io"
	"runtime"
	runtimemetrics "runtime/metrics"
	"strconv"

	"github.com/vantage-mcp/vantage-mcp/internal/data/metrics"
	"github.com/vantage-mcp/vantage-mcp/internal/gate/audit"
)

// counts are a replica's metrics. No label names a principal, and none holds text that a client chose.
type counts struct {
	calls    metrics.Counter[callKind]
	seconds  metrics.Histogram
	answers  metrics.Counter[int]
	requests metrics.Counter[string]
}

type callKind struct{ source, category, outcome string }

func (c *counts) countCall(source string, record *audit.Record) {
	c.calls.Add(callKind{source, string(record.Category), record.Event})
	if record.By != "" {
		c.seconds.Observe(float64(record.Milliseconds) / 1000)
	}
}

func (h *hub) writeMetrics(to io.Writer) {
	c := &h.replica.counts
	c.calls.Write(to, "vantage_calls_total", "Calls that passed the gate, by how they ended.", func(kind callKind) string {
		return metrics.Label("source", kind.source) + "," + metrics.Label("category", kind.category) + "," + metrics.Label("outcome", kind.outcome)
	})
	c.seconds.Write(to, "vantage_call_seconds", "How long calls that were allowed took at their source.")
	c.answers.Write(to, "vantage_http_responses_total", "Answers to clients and browsers.", func(status int) string {
		return metrics.Label("code", strconv.Itoa(status))
	})
	c.requests.Write(to, "vantage_request_events_total", "Requests that were forwarded, lost on their way, or refused by a limit.", func(event string) string {
		return metrics.Label("event", event)
	})

	load, heap := h.http.Load(), []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(heap)
	oneIf := map[bool]int{true: 1}
	for _, gauge := range []struct {
		name, help string
		value      int
	}{
		{"vantage_ready", "1 if the replica is ready.", oneIf[h.readiness() == nil]},
		{"vantage_database_up", "1 if the replica can renew its lease.", oneIf[h.Team.Replicas.ReachesDatabase()]},
		{"vantage_config_applied", "0 while config.toml has an error, so that the last good settings hold.", oneIf[h.configProblem() == ""]},
		{"vantage_replicas", "Replicas that this one knows, with itself.", len(h.Team.Replicas.Others()) + 1},
		{"vantage_principals", "People and bots that this replica remembers.", load.Principals},
		{"vantage_sessions", "MCP sessions and stateless agents that this replica serves.", load.Sessions},
		{"vantage_open_requests", "Requests that wait for an answer.", load.Requests},
		{"vantage_open_streams", "Streams and forwarders that are connected.", load.Streams},
		{"vantage_waiting_approvals", "Calls that wait for a decision.", len(h.gate.Approvals.Pending())},
		{"vantage_log_backlog_records", "Audit records that are not yet in the database.", h.audit.Backlog().Records},
		{"go_goroutines", "Goroutines that exist.", runtime.NumGoroutine()},
		{"go_gc_heap_live_bytes", "Heap that was in use at the last collection.", int(heap[0].Value.Uint64())},
	} {
		metrics.WriteGauge(to, gauge.name, gauge.help, int64(gauge.value))
	}
}
