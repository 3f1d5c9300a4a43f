package planner

import (
	"errors"
	"fmt"
	"slices"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	"joiner.dev/joiner/internal/model"
)

// Replacement plans where one node's pods go, and what is bought while the node still runs.
func Replacement(s *model.Snapshot, n *model.Node) (*model.Plan, error) {
	without := s.Without([]*model.Node{n})
	// A node that a static pool lacks anyway is no replacement.
	lacking := replicasOf(s, n.Pool)
	for _, other := range without.Nodes {
		if other.Pool == n.Pool && other.Phase != model.Leaving {
			lacking--
		}
	}
	return replacement(without, n, lacking)
}

// CanRefill reports whether the node's pods would have room once it has gone, and has freed its place
// in a static pool or a capacity reservation.
func CanRefill(s *model.Snapshot, n *model.Node) bool {
	after := s.Without([]*model.Node{n})
	after.Nodes = slices.DeleteFunc(after.Nodes, func(other *model.Node) bool { return other.Claim == n.Claim })
	if n.CapacityType == model.Reserved {
		after.Pools = withOneMore(after.Pools, n.Labels[awsv1.LabelCapacityReservationID])
	}
	_, err := replacement(after, n, 1)
	return err == nil
}

// replicasOf is -1 for a pool that is not static.
func replicasOf(s *model.Snapshot, name string) int {
	for _, pool := range s.Pools {
		if pool.Name == name && pool.Replicas != nil {
			return *pool.Replicas
		}
	}
	return -1
}

// replacement plans without the node. If its pool is static, the plan must buy at least one there, and as many as it lacks.
func replacement(without *model.Snapshot, n *model.Node, lacking int) (*model.Plan, error) {
	plan := provision(without, func(other *model.Node) bool {
		return other.Phase == model.Starting || without.Settings.NodeRepair && other.Unhealthy != ""
	})
	bought := 0
	for _, planned := range plan.Nodes {
		if planned.Pool.Name == n.Pool {
			bought++
		}
	}
	if replicasOf(without, n.Pool) >= 0 && bought < max(1, lacking) {
		return nil, errors.New("its static pool can launch no replacement")
	}
	if len(plan.Unplaced) > 0 {
		pod := plan.Unplaced[0]
		return nil, fmt.Errorf("a pod of %s/%s would have nowhere to go: %s", pod.Class.Namespace, pod.Class.Workload, pod.Reason)
	}
	return plan, nil
}

// withOneMore returns copies of the pools in which a stock has one more machine.
func withOneMore(pools []*model.Pool, stock string) []*model.Pool {
	return model.WithOfferingsEdited(pools, func(_ *model.InstanceType, o *model.Offering) bool {
		if stock == "" || o.StockID != stock {
			return false
		}
		o.Stock++
		return true
	})
}

// IsShielded reports whether an annotation or a PodDisruptionBudget keeps a node from going for a reason.
func IsShielded(s *model.Snapshot, n *model.Node, reason string) bool {
	return newGuards(s).shield(n, reason) != nil
}
