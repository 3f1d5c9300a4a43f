package watch

import (
	"time"

	"joiner.dev/joiner/internal/ingest"
	"joiner.dev/joiner/internal/model"
)

// An evicted pod comes back as a new one. In between, a vacancy keeps its promise: it is a pod of the same
// class that exists only in State.promised. A successor that kube-scheduler refuses takes the promise over.

// successorWithin is how long a vacancy lasts. A pod that was scaled in or has finished has no successor.
const successorWithin = 10 * time.Second

// bequeath leaves a vacancy for a pod that is going from its node.
func (s *State) bequeath(p *pod) {
	vacancy := &pod{Pod: Pod{Class: p.Class, State: ingest.Gone, Node: p.Node}, class: p.class, vacantUntil: s.config.Now().Add(successorWithin)}
	vacancy.class.pods++
	s.vacancies.add(vacancy.class, vacancy)
	s.promise(vacancy, p.promise)
}

func (p *pod) isVacancy() bool { return !p.vacantUntil.IsZero() }

func (s *State) endVacancy(vacancy *pod) {
	s.unpromise(vacancy)
	s.vacancies.remove(vacancy.class, vacancy)
	s.release(vacancy.class)
	s.config.Notify(Change{Kind: PromisesChanged})
}

// succeed lets a pod that has just been bound or refused stand for an evicted pod of its class, if there is one.
func (s *State) succeed(p *pod) {
	var best *pod
	for vacancy := range s.vacancies[p.class] {
		if best == nil || s.suits(vacancy, p) > s.suits(best, p) {
			best = vacancy
		}
	}
	if best == nil {
		return
	}
	// On an open node, the refusal shows that the room has gone.
	if promise := *best.promise; p.pending() && s.opensLater(promise.To) {
		promise.Made = s.config.Now()
		s.promise(p, &promise)
	}
	s.endVacancy(best)
}

// suits ranks vacancies so that those on nodes that are yet to open are left for the pods that must wait.
func (s *State) suits(vacancy, successor *pod) int {
	switch to := vacancy.promise.To; {
	case to == s.idOfNode(successor.Node):
		return 2
	case s.opensLater(to) == successor.pending():
		return 1
	}
	return 0
}

func (s *State) opensLater(id ID) bool {
	n := s.view(id)
	if n == nil {
		return false
	}
	_, held := s.held[n.Name]
	return n.Phase == model.Starting || n.Phase == model.Ready && held
}
