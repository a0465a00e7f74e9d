//go:build js

package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// The collector has the one thread while it runs, and an instance's memory never shrinks. GOGC
// suits neither: a percentage that spares a small heap lets a large one grow too far. So it is off
// (see src/engine.ts), and a memory limit that rises with the live data decides.
const (
	leastGarbage = 24 << 20 // between two collections, or half of the live data if that is more
	firstLimit   = leastGarbage + 8<<20
)

func init() {
	debug.SetMemoryLimit(firstLimit)
	raiseLimitAfterCollection()
}

// raiseLimitAfterCollection does so after each. If it is late, the next comes early, and gives it a turn.
func raiseLimitAfterCollection() {
	runtime.SetFinalizer(new(*byte), func(**byte) {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/goal:bytes"}}
		metrics.Read(heap)
		live, goal := int64(heap[0].Value.Uint64()), int64(heap[1].Value.Uint64())
		if lacking := live + max(leastGarbage, live/2) - goal; lacking > 0 {
			debug.SetMemoryLimit(debug.SetMemoryLimit(-1) + lacking)
		}
		raiseLimitAfterCollection()
	})
}
