package plan

import (
	"fmt"
	"slices"

	"joiner.dev/joiner/internal/decide"
	"joiner.dev/joiner/internal/load"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/ui/report"
)

// exposure is what becomes of some nodes' pods once those nodes have gone, as every node does in the end.
type exposure struct {
	stranded []model.Unplaced
	warnings []string
}

// examineEdit plans anew for the pods of the nodes that the input drifts, and of every node of an edited pool.
// Pods that the unedited pools could not take either are not the edit's doing, and get a warning.
func examineEdit(in *load.Input, s *model.Snapshot, drifted map[string]bool) (e exposure, err error) {
	edited := in.EditedPools()
	affected := func(n *model.Node) bool { return drifted[n.Name] || edited[n.Pool] }
	plan := planWithout(s, affected)
	e.warnings = spotWarnings(s, plan, affected)
	already := map[[2]string]int{}
	if len(plan.Unplaced) > 0 && len(edited) > 0 {
		before, _, err := in.Snapshot(in.Set.Originals(), s.Now)
		if err != nil {
			return e, err
		}
		for _, u := range planWithout(before, affected).Unplaced {
			already[workloadOf(u.Class)] += u.Count
		}
	}
	for _, u := range plan.Unplaced {
		workload := workloadOf(u.Class)
		if already[workload] < u.Count && u.Class.Unsupported == "" {
			e.stranded = append(e.stranded, u)
			continue
		}
		already[workload] -= u.Count
		e.warnings = append(e.warnings, fmt.Sprintf("%s/%s, %s, could get no other node, with or without this edit: %s",
			workload[0], workload[1], report.Plural(u.Count, "running pod"), u.Reason))
	}
	return e, nil
}

func workloadOf(c *model.PodClass) [2]string { return [2]string{c.Namespace, c.Workload} }

func planWithout(s *model.Snapshot, goes func(*model.Node) bool) *model.Plan {
	var nodes []*model.Node
	for _, n := range s.Nodes {
		if n.Claim != "" && n.Phase != model.Leaving && goes(n) {
			nodes = append(nodes, n)
		}
	}
	if nodes == nil {
		return &model.Plan{}
	}
	after := s.Without(nodes)
	after.Pools = withoutShortages(s.Pools)
	plan, _ := decide.Provision(after) // A fault leaves its pods unplaced, with the fault as their reason.
	return plan
}

// withoutShortages sets aside what EC2 lately had none of, so that the verdict on an edit does not change by the minute.
func withoutShortages(pools []*model.Pool) []*model.Pool {
	return model.WithOfferingsEdited(pools, func(_ *model.InstanceType, o *model.Offering) bool {
		if !o.Short {
			return false
		}
		o.Unavailable, o.Short = "", false
		return true
	})
}

// spotWarnings names the workloads that keep state, and that the edit moves off on-demand nodes for good.
func spotWarnings(s *model.Snapshot, plan *model.Plan, affected func(*model.Node) bool) (warnings []string) {
	steady := map[*model.PodClass]bool{}
	for _, n := range s.Nodes {
		if affected(n) && n.Drift != "" && n.CapacityType != model.Spot {
			for _, g := range n.Pods {
				steady[g.Class] = g.Class.Kind == "StatefulSet" || len(g.Class.Volumes) > 0
			}
		}
	}
	warn := func(capacityType string, pods []model.PodGroup) {
		for _, g := range pods {
			text := fmt.Sprintf("%s %s/%s keeps state, and would move from on-demand to spot nodes", g.Class.Kind, g.Class.Namespace, g.Class.Workload)
			if capacityType == model.Spot && steady[g.Class] && !slices.Contains(warnings, text) {
				warnings = append(warnings, text)
			}
		}
	}
	for _, n := range plan.Nodes {
		warn(n.Choices[0].Offering.CapacityType, n.Pods)
	}
	for _, e := range plan.Existing {
		warn(e.Node.CapacityType, e.Pods)
	}
	return warnings
}
