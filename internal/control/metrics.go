package control

import (
	"runtime"
	"strings"
	"unicode"

	"github.com/prometheus/client_golang/prometheus"

	"joiner.dev/joiner/internal/version"
)

// metrics are those that count events. Names that start with karpenter_ are Karpenter's, with its labels.
type metrics struct {
	all []prometheus.Collector

	claimsCreated, claimsTerminated, claimsDisrupted  *prometheus.CounterVec
	nodesCreated, nodesTerminated                     *prometheus.CounterVec
	disruptions, launchErrors                         *prometheus.CounterVec
	evictions, orphans, plansRejected, promisesLapsed prometheus.Counter
	scheduling                                        *prometheus.HistogramVec
	nodeTermination                                   *prometheus.SummaryVec
	podStartup                                        prometheus.Observer
	interruptions                                     *interruptionMetrics
}

func newMetrics() *metrics {
	m := &metrics{}
	m.claimsCreated = m.counter("karpenter_nodeclaims_created_total", "NodeClaims created.", "reason", "nodepool", "min_values_relaxed")
	m.claimsTerminated = m.counter("karpenter_nodeclaims_terminated_total", "NodeClaims terminated.", "nodepool", "capacity_type", "zone")
	m.claimsDisrupted = m.counter("karpenter_nodeclaims_disrupted_total", "NodeClaims that the controller deleted.", "reason", "nodepool", "capacity_type")
	m.nodesCreated = m.counter("karpenter_nodes_created_total", "Nodes registered.", "nodepool", "zone")
	m.nodesTerminated = m.counter("karpenter_nodes_terminated_total", "Nodes terminated.", "nodepool", "zone")
	m.disruptions = m.counter("karpenter_voluntary_disruption_decisions_total", "Voluntary disruptions begun.", "decision", "reason", "consolidation_type")
	m.launchErrors = m.counter("joiner_launch_errors_total", "Launches that failed.", "reason", "nodepool")
	m.evictions = m.counter("joiner_pods_evicted_total", "Pods evicted from nodes that are leaving.").WithLabelValues()
	m.orphans = m.counter("joiner_orphans_terminated_total", "Machines terminated for having no NodeClaim.").WithLabelValues()
	m.plansRejected = m.counter("joiner_plans_rejected_total", "Plans that failed their check and were not applied.").WithLabelValues()
	m.promisesLapsed = m.counter("joiner_promises_lapsed_total", "Pods that did not schedule as planned and were planned for again.").WithLabelValues()
	m.scheduling = m.histogram("karpenter_scheduler_scheduling_duration_seconds", "Time taken to make and check a plan.", "controller")
	m.nodeTermination = m.summary("karpenter_nodes_termination_duration_seconds", "Time from a node's deletion until it is gone.", "nodepool")
	m.podStartup = m.summary("karpenter_pods_startup_duration_seconds", "Time from a pod's creation until it is ready.").WithLabelValues()
	m.interruptions = m.newInterruptionMetrics()

	info := prometheus.NewGauge(prometheus.GaugeOpts{Name: "karpenter_build_info", Help: "Always 1; the labels describe the build.",
		ConstLabels: prometheus.Labels{"version": version.Version, "goversion": runtime.Version(), "goarch": runtime.GOARCH, "product": "joiner"}})
	info.Set(1)
	m.all = append(m.all, info)
	return m
}

func (m *metrics) counter(name, help string, labels ...string) *prometheus.CounterVec {
	vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	m.all = append(m.all, vec)
	return vec
}

func (m *metrics) histogram(name, help string, labels ...string) *prometheus.HistogramVec {
	vec := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 2, 20)}, labels)
	m.all = append(m.all, vec)
	return vec
}

func (m *metrics) summary(name, help string, labels ...string) *prometheus.SummaryVec {
	quantiles := map[float64]float64{0: 0, 0.5: 0.05, 0.9: 0.01, 0.99: 0.001, 1: 0}
	vec := prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: name, Help: help, Objectives: quantiles}, labels)
	m.all = append(m.all, vec)
	return vec
}

// Describe implements prometheus.Collector. It is empty, because the gauges' labels follow the cluster.
func (c *Controller) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *Controller) Collect(out chan<- prometheus.Metric) {
	for _, collector := range c.metrics.all {
		collector.Collect(out)
	}
	c.collectGauges(out)
}

// snakeCase turns "InstanceNotFound" into "instance_not_found".
func snakeCase(camel string) string {
	var b strings.Builder
	for i, r := range camel {
		if i > 0 && unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}
