package aws

import (
	"slices"
	"sort"
	"sync"
	"time"
)

// clock is the simulator's time, and runs its timed events in order on one goroutine.
type clock struct {
	guard  sync.Mutex
	offset time.Duration
	events []event // by time

	wake, closed, stopped chan struct{}
	closeOnce             sync.Once
}

type event struct {
	at  time.Time
	run func()
}

func startClock() *clock {
	k := &clock{wake: make(chan struct{}, 1), closed: make(chan struct{}), stopped: make(chan struct{})}
	go k.runEvents()
	return k
}

// Close stops time: no hook is called once it returns, and waiting queue polls end.
func (k *clock) Close() {
	k.closeOnce.Do(func() { close(k.closed) })
	<-k.stopped
}

// Advance moves the simulator's clock forward, and returns once all that fell due has happened.
// It must not be called from a Kubelets hook.
func (k *clock) Advance(d time.Duration) {
	k.guard.Lock()
	k.offset += d
	k.guard.Unlock()
	for due := true; due; {
		done := make(chan bool, 1)
		k.after(0, func() { done <- k.untilNext() <= 0 })
		select {
		case due = <-done:
		case <-k.closed:
			return
		}
	}
}

func (k *clock) now() time.Time {
	k.guard.Lock()
	defer k.guard.Unlock()
	return time.Now().Add(k.offset)
}

// after schedules run, which is called with no lock held.
func (k *clock) after(d time.Duration, run func()) {
	at := k.now().Add(d)
	k.guard.Lock()
	place := sort.Search(len(k.events), func(i int) bool { return k.events[i].at.After(at) })
	k.events = slices.Insert(k.events, place, event{at, run})
	k.guard.Unlock()
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *clock) untilNext() time.Duration {
	k.guard.Lock()
	defer k.guard.Unlock()
	if len(k.events) == 0 {
		return time.Hour
	}
	return time.Until(k.events[0].at) - k.offset
}

func (k *clock) runEvents() {
	defer close(k.stopped)
	for {
		select {
		case <-k.closed:
			return
		case <-k.wake:
		case <-time.After(k.untilNext()):
			k.runFirstIfDue()
		}
	}
}

func (k *clock) runFirstIfDue() {
	if k.untilNext() > 0 {
		return
	}
	k.guard.Lock()
	first := k.events[0]
	k.events = k.events[1:]
	k.guard.Unlock()
	first.run()
}
