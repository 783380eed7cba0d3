// Package memory keeps tfreplan within its limit, and within what `ulimit -v` or `ulimit -d` allows.
//
// A plan of a few hundred kilobytes can unpack to gigabytes of values, and a Go program that
// cannot get memory dies with a dump of its stacks. Watch lets the process end with a message instead.
package memory

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Limit is the most that the values of a run may take.
	Limit = 2 << 30
	// arena is a little more than the step in which Go takes address space.
	arena = 72 << 20
	// small is a heap that is never refused. Go has taken the address space for it at the start.
	small = 32 << 20
)

// Watch calls exhausted, once, when little memory is left. The process then has to end.
func Watch(exhausted func()) {
	debug.SetGCPercent(50) // a plan's values stay alive to the end, and by default the heap would grow to twice their size
	// Past half of the total, the collector would take nearly all of the time to win the rest.
	total := min(room(), 2*Limit)
	debug.SetMemoryLimit(min(max(small, total*2/3), debug.SetMemoryLimit(-1)))
	go func() {
		for range time.Tick(5 * time.Millisecond) {
			if measure("/memory/classes/heap/objects:bytes") > small && (room() < max(arena, total/3) || measure("/gc/heap/live:bytes") > max(small, total/2)) {
				exhausted()
				return
			}
		}
	}()
}

func measure(metric string) int64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
