package socket

// MethodVitals answers with Vitals.
const MethodVitals Method = "vitals"

// Vitals is what a hub holds at one moment. In a hub at rest, none of it should grow.
type Vitals struct {
	PID        int    `json:"pid"`
	Calls      int    `json:"calls"`
	Goroutines int    `json:"goroutines"`
	LiveBytes  uint64 `json:"live_bytes"`
}
