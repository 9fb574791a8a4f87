package hub

import (
	"os"
	"runtime"
	"runtime/metrics"

	"github.com/vantage-mcp/vantage-mcp/internal/door/socket"
)

func (h *hub) vitals() socket.Vitals {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	h.lifetime.mu.Lock()
	defer h.lifetime.mu.Unlock()
	return socket.Vitals{
		PID: os.Getpid(), Goroutines: runtime.NumGoroutine(), LiveBytes: max(live[0].Value.Uint64(), ballastBytes) - ballastBytes,
		Calls: h.lifetime.calls - 1, // this visit counts as one
	}
}
