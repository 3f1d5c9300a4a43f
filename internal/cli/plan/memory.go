package plan

import (
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
)

// The command runs once and ends, and most of what it allocates stays in use. So it collects garbage
// seldom, until its memory nears a budget that holds Kubernetes' largest cluster.
const (
	memoryBudget   = 800 << 20
	readingPercent = 200
	planningRoom   = 256 << 20
)

// collector holds the garbage collector's earlier settings. It is nil where the user has chosen their own.
type collector struct {
	percent int
	limit   int64
}

func tuneCollector() *collector {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	return &collector{percent: debug.SetGCPercent(readingPercent), limit: debug.SetMemoryLimit(memoryBudget)}
}

// makeRoom lets planning run without a collection, unless the input has all but used up the budget.
func (c *collector) makeRoom() {
	if c == nil {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	live := int64(heap[0].Value.Uint64())
	if live > memoryBudget*3/4 {
		debug.SetGCPercent(50)
		debug.SetMemoryLimit(math.MaxInt64)
		return
	}
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(min(4*live+planningRoom, memoryBudget))
}

func (c *collector) restore() {
	if c != nil {
		debug.SetGCPercent(c.percent)
		debug.SetMemoryLimit(c.limit)
	}
}
