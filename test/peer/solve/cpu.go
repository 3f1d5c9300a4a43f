package main

import (
	"context"
	"syscall"
	"time"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	// Getrusage fails only for a bad argument.
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// cpuLimit is a context that expires by CPU time, so that a busy machine does not shorten Karpenter's turn.
// It works because the scheduler asks for Err before each pod.
type cpuLimit struct {
	context.Context
	deadline time.Duration
	asked    int
	expired  bool
}

func withCPULimit(ctx context.Context, limit time.Duration) *cpuLimit {
	return &cpuLimit{Context: ctx, deadline: cpuTime() + limit}
}

func (c *cpuLimit) Err() error {
	if c.asked++; c.asked%16 == 0 && cpuTime() >= c.deadline {
		c.expired = true
	}
	if c.expired {
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}
