package soak

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"joiner.dev/joiner/internal/sandbox"
	"joiner.dev/joiner/test/e2e/harness"
)

// passing is a workload that needs ten small nodes.
const passing = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: 100
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: example.com/app, resources: {requests: {cpu: 180m}}}]}`

// BenchmarkSteadyChurn has workloads and their nodes come and go. Once bounded caches have filled, the controller must not grow.
func BenchmarkSteadyChurn(b *testing.B) {
	// client-go's event recorder remembers 4,096 events, which about 35 cycles send.
	const cycles, warmAfter, mostGrowth = 80, 40, 1.05
	h := harness.Start(b, sandbox.Options{BootTime: time.Second, Dir: keptFolder(b)})
	h.MustApply(string(sandbox.PoolManifest(h.ClusterName)))
	h.Kubectl("patch", "nodepool", "default", "--type=json", "-p",
		`[{"op": "add", "path": "/spec/template/spec/requirements/-", "value": {"key": "karpenter.k8s.aws/instance-cpu", "operator": "In", "values": ["2"]}}]`)
	profiles := strings.TrimSuffix(h.RunJoiner("--disable-leader-election", "--enable-profiling").MetricsURL, "/metrics") + "/debug/pprof/"

	var warm, now footprint
	for cycle := 1; cycle <= cycles; cycle++ {
		name := fmt.Sprint("passing-", cycle)
		h.MustApply(fmt.Sprintf(passing, name))
		h.AwaitRunning("app="+name, 100)
		h.Kubectl("delete", "deployment", name)
		h.AwaitEmpty()
		now = footprint{
			heap:       profileFigure(b, profiles+"heap?gc=1&debug=1", `# HeapAlloc = (\d+)`) / (1 << 20),
			goroutines: profileFigure(b, profiles+"goroutine?debug=1", `total (\d+)`),
		}
		fmt.Fprintf(os.Stderr, "%s %d: %.1f MiB, %.0f goroutines\n", b.Name(), cycle, now.heap, now.goroutines)
		if cycle == warmAfter {
			warm = now
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(now.heap/warm.heap, "heap/warm")
	b.ReportMetric(now.goroutines/warm.goroutines, "goroutines/warm")
	if now.heap > mostGrowth*warm.heap || now.goroutines > mostGrowth*warm.goroutines {
		b.Errorf("the controller grew from %+v to %+v", warm, now)
	}
}

// footprint is the live heap in MiB, and the number of goroutines.
type footprint struct{ heap, goroutines float64 }

func profileFigure(b *testing.B, url, pattern string) float64 {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil)
	if err != nil {
		b.Fatal(err)
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		b.Fatal(err)
	}
	text, err := io.ReadAll(reply.Body)
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if err = errors.Join(err, reply.Body.Close()); err != nil || match == nil {
		b.Fatalf("%s has no %q (%v)", url, pattern, err)
	}
	figure, err := strconv.ParseFloat(string(match[1]), 64)
	if err != nil {
		b.Fatal(err)
	}
	return figure
}
