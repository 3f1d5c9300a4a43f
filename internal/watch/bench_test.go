package watch_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// BenchmarkChurn replaces one pod and takes a snapshot, in a cluster of 5,000 nodes and 150,000 pods of 3,000 workloads.
// It reports the heap before and after, which should be the same.
func BenchmarkChurn(b *testing.B) {
	const nodes, pods, workloads = 5000, 150_000, 3000
	state, version := newState(), 0
	stamp := func(object client.Object) client.Object {
		version++
		object.SetResourceVersion(strconv.Itoa(version))
		object.SetUID(types.UID(fmt.Sprintf("%036d", version)))
		return object
	}
	pod := func(serial int) client.Object {
		return stamp(newPod(fmt.Sprint("app-", serial/(pods/workloads)), serial, fmt.Sprint("node-", serial%nodes)))
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for serial := range nodes {
		state.Apply(stamp(newNode(serial)))
		state.Apply(stamp(newClaim(serial)))
	}
	for serial := range pods {
		state.Apply(pod(serial))
	}
	state.Synced()
	state.Snapshot()
	before, serial := heap(), 0
	for b.Loop() {
		state.Remove(pod(serial))
		state.Apply(pod(pods + serial))
		state.Snapshot()
		serial++
	}
	b.ReportMetric(before, "MiB-before")
	b.ReportMetric(heap(), "MiB-after")
	runtime.KeepAlive(state)
}
