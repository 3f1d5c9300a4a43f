// Package decide is the one step that decides everything: when to buy, move, wait and give up.
//
// It has no client, clock, lock or goroutine. Time and memory come in with the snapshot, and go out with the result.
// The controller, replay and explain all call it, and nothing that it returns has skipped the plan's check.
package decide

import (
	"maps"
	"slices"
	"time"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/budget"
)

// When the cluster changes, a step follows the last after LeastGap if a pod has begun to wait, and otherwise after Gap.
const LeastGap, Gap = 50 * time.Millisecond, 500 * time.Millisecond

// LongestGap is for the changes that wake nobody, such as a PodDisruptionBudget's.
const LongestGap = 10 * time.Second

// Result is what one step has decided.
type Result struct {
	Effects []Effect
	// Plan is set if the step planned for pending pods. It says why each that is unplaced waits.
	Plan *model.Plan
	// Round is set if the step looked for nodes to disrupt. It says why each other node stays.
	Round *model.Disruption
	// Memory is for the next step, which is due at WakeAt unless that is zero, and whenever the cluster changes.
	Memory model.StepMemory
	WakeAt time.Time
	// Faults are bugs in Joiner that the step has worked around.
	Faults []error
}

// Step decides what to do now. It does not change the snapshot.
func Step(s *model.Snapshot) *Result {
	st := newStep(s)
	st.provision()
	if s.Writing {
		return st.result
	}
	st.advanceActions()
	st.expire()
	st.countVacating()
	st.repair()
	st.scaleIn()
	st.dropStalled()
	st.disrupt()
	st.terminateDrifted()
	st.forget()
	return st.result
}

type step struct {
	*model.Snapshot
	result *Result
	// memory is the result's.
	memory *model.StepMemory
	// managed are the nodes of our claims, and claims finds them by name.
	managed []*model.Node
	claims  map[string]*model.Node
	pools   map[string]*model.Pool
	counted map[string]budget.Census
	// turnTaken is set once a single node has been planned for.
	turnTaken bool
}

func newStep(s *model.Snapshot) *step {
	st := &step{Snapshot: s, result: &Result{Memory: s.Memory.Clone()}}
	st.memory = &st.result.Memory
	st.claims, st.pools = make(map[string]*model.Node, len(s.Nodes)), make(map[string]*model.Pool, len(s.Pools))
	for _, n := range s.Nodes {
		if n.Claim != "" && !n.Foreign {
			st.managed, st.claims[n.Claim] = append(st.managed, n), n
		}
	}
	for _, pool := range s.Pools {
		st.pools[pool.Name] = pool
	}
	return st
}

func (st *step) emit(e Effect) { st.result.Effects = append(st.result.Effects, e) }

// wake asks for another step by then.
func (st *step) wake(at time.Time) { st.result.WakeAt = model.Earliest(st.result.WakeAt, at) }

// reached reports whether a time has come, and asks to be woken then if not.
func (st *step) reached(at time.Time) bool {
	if st.Now.Before(at) {
		st.wake(at)
		return false
	}
	return true
}

// forget drops what is remembered of nodes and pools that have gone.
func (st *step) forget() {
	// A replacement that has vanished is still to be blamed for it.
	awaited := map[string]bool{}
	for _, n := range st.managed {
		if n.Action != nil {
			for _, claim := range n.Action.Replacements {
				awaited[claim] = true
			}
		}
	}
	maps.DeleteFunc(st.memory.Claims, func(claim string, _ model.ClaimMemory) bool { return st.claims[claim] == nil && !awaited[claim] })
	maps.DeleteFunc(st.memory.Pools, func(pool string, _ model.PoolMemory) bool { return st.pools[pool] == nil })
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
