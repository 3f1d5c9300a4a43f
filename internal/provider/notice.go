package provider

import (
	"context"
	"time"
)

// Interrupter is a Provider that hears of machines about to be lost.
type Interrupter interface {
	// Interruptions calls handle for each notice until ctx ends. Notices may be repeated, late or
	// about machines of other clusters. One whose handler fails is delivered again.
	Interruptions(ctx context.Context, handle func(context.Context, Notice) error) error
}

// Notice is a warning about one machine.
type Notice struct {
	Kind NoticeKind
	// MachineID is the last element of the provider ID.
	MachineID string
	Sent      time.Time
}

// NoticeKind says what is about to happen.
type NoticeKind string

// The kinds of notice, named as in Karpenter's metrics.
const (
	SpotInterrupted        NoticeKind = "spot_interrupted"
	ReservationInterrupted NoticeKind = "capacity_reservation_interrupted"
	RebalanceRecommended   NoticeKind = "rebalance_recommendation"
	ScheduledChange        NoticeKind = "scheduled_change"
	InstanceStopped        NoticeKind = "instance_stopped"
	InstanceTerminated     NoticeKind = "instance_terminated"
	InstanceUnhealthy      NoticeKind = "instance_status"
)
