package control

import (
	"context"
	"sync"
	"time"
)

// signal wakes one loop. Raising it never blocks, and raising it twice is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns when the signal is raised, when ctx ends, or after a timeout that is not zero.
// It reports whether the signal was raised.
func (s signal) wait(ctx context.Context, timeout time.Duration) bool {
	var expired <-chan time.Time
	if timeout != 0 {
		expired = time.After(timeout)
	}
	select {
	case <-s:
		return true
	case <-expired:
	case <-ctx.Done():
	}
	return false
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// step is one pass of a loop. It returns when it wants the next even if nothing wakes it, or zero for never.
type step func(context.Context) (time.Duration, error)

// repeat runs a step now and whenever it is woken, with at least `gap` between passes, until ctx ends.
func (c *Controller) repeat(ctx context.Context, name string, wake signal, gap time.Duration, pass step) error {
	for failures := 0; ctx.Err() == nil; {
		next, err := pass(ctx)
		if err != nil && ctx.Err() == nil {
			c.log.Error(name+" failed, and will be tried again", "error", err)
			sleep(ctx, backoff(time.Second, failures, 30*time.Second))
			failures++
			continue
		}
		failures = 0
		sleep(ctx, gap)
		if next == 0 || next > gap {
			wake.wait(ctx, max(next-gap, 0))
		}
	}
	return nil
}

// backoff doubles a delay for each failure, up to a limit.
func backoff(first time.Duration, failures int, limit time.Duration) time.Duration {
	return min(first<<min(failures, 16), limit)
}

// sooner returns the shorter of two waits, where zero is for ever.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// until is the wait for a moment, which is never the zero that means for ever.
func until(moment time.Time) time.Duration { return max(time.Until(moment), time.Millisecond) }

// inParallel calls do for each item, a few at a time, and returns each call's error.
func inParallel[T any](items []T, do func(T) error) []error {
	const width = 32
	errs := make([]error, len(items))
	slots := make(chan struct{}, width)
	var running sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		running.Go(func() {
			errs[i] = do(item)
			<-slots
		})
	}
	running.Wait()
	return errs
}
