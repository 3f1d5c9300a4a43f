package controller

import (
	"strings"

	"joiner.dev/joiner/internal/controller/core"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/budget"
)

var (
	eligibleGauge = gauge("karpenter_voluntary_disruption_eligible_nodes", "Nodes that the latest round could consider.", "reason")
	allowedGauge  = gauge("karpenter_nodepools_allowed_disruptions", "How many more of a pool's nodes its budgets let go now.", "nodepool", "reason")
	pausedGauge   = gauge("joiner_nodepools_disruption_paused", "1 while a pause, the breaker or an outage stops a pool's voluntary disruption.", "nodepool")
)

func (out gauges) setDisruption(view core.View) {
	s := view.Snapshot
	census, outage := budget.Count(s.Nodes), budget.Outage(s.Nodes)
	for _, pool := range s.Pools {
		paused := 0.0
		if budget.Halted(pool, outage) != "" {
			paused = 1
		}
		out.set(pausedGauge, paused, pool.Name)
	}
	for _, reason := range []string{model.Empty, model.Underutilized, model.Drifted} {
		if view.Disruption != nil {
			out.set(eligibleGauge, float64(view.Disruption.Eligible[reason]), strings.ToLower(reason))
		}
		for _, pool := range s.Pools {
			out.set(allowedGauge, float64(budget.Allowed(pool.Disruption, census[pool.Name], reason, s.Now).Nodes), pool.Name, reason)
		}
	}
	if s.Settings.NodeRepair {
		out.setRepairs(s, census)
	}
}

func (out gauges) setRepairs(s *model.Snapshot, census map[string]budget.Census) {
	due := 0
	for _, n := range s.Nodes {
		if n.Unhealthy != "" && !n.DoNotRepair && n.Phase != model.Leaving && !s.Now.Before(n.RepairAt) {
			due++
		}
	}
	out.set(eligibleGauge, float64(due), strings.ToLower(model.Unhealthy))
	for _, pool := range s.Pools {
		allowed := budget.Allowed(pool.Disruption, census[pool.Name], model.Unhealthy, s.Now)
		out.set(allowedGauge, float64(allowed.Nodes), pool.Name, model.Unhealthy)
	}
}
