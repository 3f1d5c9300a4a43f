package plan

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

// memoryBudget is the heap up to which the command does not collect garbage. It runs once and ends, and
// nearly all that it allocates stays in use, so collecting earlier would cost time and free little.
const memoryBudget = 768 << 20

// collector holds the garbage collector's earlier settings. It is nil where the user has chosen their own.
type collector struct {
	percent int
	limit   int64
}

func tuneCollector() *collector {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	// A percentage and no limit while reading: the input's size is not known yet.
	return &collector{percent: debug.SetGCPercent(readingPercent), limit: debug.SetMemoryLimit(-1)}
}

// readingPercent lets the heap triple between collections, of which each would find little garbage.
const readingPercent = 200

// makeRoom turns collection off below the budget, or below half as much again as a larger input takes.
func (c *collector) makeRoom() {
	if c == nil {
		return
	}
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	if used := int64(heap[0].Value.Uint64()); used > memoryBudget*3/4 {
		debug.SetGCPercent(50)
		return
	}
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(memoryBudget)
}

func (c *collector) restore() {
	if c != nil {
		debug.SetGCPercent(c.percent)
		debug.SetMemoryLimit(c.limit)
	}
}
