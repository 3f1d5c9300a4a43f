package decide

import (
	"slices"
	"time"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner"
	"joiner.dev/joiner/internal/planner/budget"
)

const (
	// Rounds follow each other quickly while they find something to do, and slowly otherwise.
	busyRoundGap, idleRoundGap = 2 * time.Second, 10 * time.Second
	// refillWithin keeps a node that has just emptied, for the pod that a rollout or a StatefulSet is about to make.
	refillWithin = 5 * time.Second
)

// disrupt looks for nodes to remove or replace by choice, if a round is due.
func (st *step) disrupt() {
	if !st.roundIsDue() {
		return
	}
	st.memory.Searched = model.Checkpoint{At: st.Now, Generation: st.Generation}
	scope := st.scope()
	round := &model.Disruption{}
	if slices.ContainsFunc(st.managed, func(n *model.Node) bool { return n.Phase != model.Starting }) {
		seeded := *st.Snapshot
		seeded.Settings.Seed += st.memory.Seed
		var faults []error
		round, faults = Round(&seeded, scope)
		st.result.Faults = append(st.result.Faults, faults...)
	}
	st.result.Round = round
	for _, a := range round.Actions {
		st.emit(Effect{Kind: Disrupt, Nodes: a.Remove, Action: a, Reason: a.Reason, Detail: a.Detail})
	}
	st.memory.Accounts = round.Accounts
	st.countMoves(round)
	st.runDown(round)
	st.warnOfOutage()
	st.scheduleAfter(round)
}

func (st *step) roundIsDue() bool {
	due := st.memory.NextRound
	unchanged := !st.memory.Searched.At.IsZero() && st.memory.Searched.Generation == st.Generation
	if unchanged && st.memory.Revisit.IsZero() {
		return false
	}
	if unchanged {
		due = latest(due, st.memory.Revisit)
	}
	if !st.reached(due) {
		return false
	}
	// The round must see the room that this step has given out.
	if !st.Settings.Shadow && st.gaveRoom() {
		st.wake(st.Now)
		return false
	}
	return true
}

func (st *step) gaveRoom() bool {
	return slices.ContainsFunc(st.result.Effects, func(e Effect) bool { return e.Kind == Buy || e.Kind == Disrupt })
}

// Scope returns the limits that the controller's memory would put on a round now.
func Scope(s *model.Snapshot) planner.Scope { return newStep(s).scope() }

func (st *step) scope() planner.Scope {
	accounts := st.memory.Accounts
	if accounts == nil {
		accounts = map[string]model.Account{}
	}
	return planner.Scope{Resting: st.resting, Accounts: accounts}
}

// resting returns what keeps a node out of every action for the moment, or nil.
func (st *step) resting(n *model.Node) *model.Kept {
	if memory := st.memory.Claims[n.Claim]; st.Now.Before(memory.CoolDown) {
		return &model.Kept{Cause: model.CauseTooRecent, Detail: memory.Why, Until: memory.CoolDown}
	}
	if kept := st.backedOff(n); kept != nil {
		return kept
	}
	if n.Assumed > 0 {
		return &model.Kept{Cause: model.CauseTooRecent, Detail: "pods are on their way to it", Until: st.Now.Add(idleRoundGap)}
	}
	if until := n.LastPodEvent.Add(refillWithin); st.Now.Before(until) && planner.Disturbance(n) == 0 {
		return &model.Kept{Cause: model.CauseTooRecent, Detail: "it has only just emptied", Until: until}
	}
	return nil
}

func (st *step) warnOfOutage() {
	outage := budget.Outage(st.Nodes)
	if outage == "" {
		return
	}
	for _, pool := range st.Pools {
		st.emit(Effect{Kind: Warn, Pool: pool.Name, Reason: DisruptionPaused, Detail: outage})
	}
}

// budgetsTurn is when schedules and windows may next change, which is on the minute.
func (st *step) budgetsTurn() time.Time { return st.Now.Truncate(time.Minute).Add(time.Minute) }

func (st *step) scheduleAfter(round *model.Disruption) {
	m := st.memory
	m.NextRound, m.Revisit = st.Now.Add(idleRoundGap), round.Again
	revisit := func(at time.Time) { m.Revisit = model.Earliest(m.Revisit, at) }
	for _, k := range round.Kept {
		revisit(k.Until)
		if k.Cause == model.CauseBudget {
			revisit(st.budgetsTurn())
		}
	}
	if !m.Revisit.IsZero() && m.Revisit.After(st.Now) && m.Revisit.Before(m.NextRound) {
		m.NextRound = latest(m.Revisit, st.Now.Add(busyRoundGap))
	}
	if len(round.Actions) > 0 && !st.Settings.Shadow {
		m.NextRound = st.Now.Add(busyRoundGap)
		revisit(st.Now)
	}
	if round.Unfinished {
		m.Seed++
	}
	if !m.Revisit.IsZero() {
		st.wake(latest(m.NextRound, m.Revisit))
	}
}
