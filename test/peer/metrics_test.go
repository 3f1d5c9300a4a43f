package peer

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// series is one line of a scrape. Labels are name="value" pairs, without the empty ones, which Prometheus drops.
type series struct {
	name   string
	labels []string
	value  float64
}

var (
	seriesLine = regexp.MustCompile(`(?m)^(\w+)(?:\{(.*)\})? (\S+)$`)
	labelPair  = regexp.MustCompile(`\w+="[^"]+"`)
)

func scrape(t *testing.T, url string) (all []series) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	text, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	for _, match := range seriesLine.FindAllStringSubmatch(string(text), -1) {
		value, err := strconv.ParseFloat(match[3], 64)
		must(t, err)
		all = append(all, series{match[1], labelPair.FindAllString(match[2], -1), value})
	}
	return all
}

func total(all []series, name, label string) (sum float64) {
	for _, s := range all {
		if s.name == name && slices.Contains(s.labels, label) {
			sum += s.value
		}
	}
	return sum
}

// compareMetrics requires, for one fleet, each of Karpenter's series among Joiner's, with its labels and value.
func compareMetrics(t *testing.T, theirs, ours []series) {
	for _, name := range []string{
		"karpenter_cluster_state_synced", "karpenter_cluster_state_node_count", "karpenter_nodepools_limit", "karpenter_nodepools_usage",
		"karpenter_nodes_allocatable", "karpenter_nodes_total_pod_requests", "karpenter_nodes_total_daemon_requests", "karpenter_pods_state",
	} {
		compared := 0
		for _, want := range theirs {
			// Karpenter's own pod is another by now. Joiner leaves out amounts of zero, and names an owner in short.
			if want.name != name || want.value == 0 || slices.Contains(want.labels, `namespace="kube-system"`) {
				continue
			}
			compared++
			labels := slices.DeleteFunc(want.labels, func(pair string) bool { return strings.HasPrefix(pair, "owner=") })
			if !slices.ContainsFunc(ours, func(got series) bool {
				return got.name == name && got.value == want.value && !slices.ContainsFunc(labels, func(pair string) bool { return !slices.Contains(got.labels, pair) })
			}) {
				t.Errorf("Joiner lacks %s%s %v", name, labels, want.value)
			}
		}
		if compared == 0 {
			t.Errorf("Karpenter has no %s to compare with", name)
		}
	}
}
