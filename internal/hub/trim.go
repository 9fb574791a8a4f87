package hub

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

const (
	quietBytes = 256 << 10 // more than the chores of a tick allocate
	quietTicks = 3
)

// collectLessOften suits a replica, whose heap is small beside what its calls allocate. At Go's default, collecting
// is the largest single cost of a call. The operator's GOGC comes first.
func collectLessOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}

// A heapTrimmer gives memory back to the system once the hub has gone quiet. Go by itself would keep it for minutes.
type heapTrimmer struct {
	allocated uint64
	sinceTrim uint64 // allocated since memory was last given back
	quiet     int
}

func (k *heapTrimmer) tick() {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	recent := sample[0].Value.Uint64() - k.allocated
	k.allocated, k.sinceTrim = k.allocated+recent, k.sinceTrim+recent
	if k.quiet++; recent > quietBytes {
		k.quiet = 0
	}
	if k.quiet >= quietTicks && k.sinceTrim > 2<<20 {
		k.sinceTrim = 0
		debug.FreeOSMemory()
	}
}
