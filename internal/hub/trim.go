package hub

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	quietBytes = 256 << 10 // more than the chores of a tick allocate
	quietTicks = 3
)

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
