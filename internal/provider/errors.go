package provider

import "errors"

// ErrorKind says what the controller should do about a failed launch.
type ErrorKind uint8

// The kinds of failure.
const (
	// OutcomeUnknown: a machine may have started. Replay the same request.
	OutcomeUnknown ErrorKind = iota
	// Throttled: nothing started. Replay the same request later.
	Throttled
	// NoCapacity: nothing started, and Class now shows those offerings as unavailable. Plan again.
	NoCapacity
	// Misconfigured: nothing started, and nothing will until someone fixes the cause.
	Misconfigured
	// Stale: nothing started, and this request never can. Prepare a new one.
	Stale
)

// Error is a classified failure.
type Error struct {
	Kind ErrorKind
	// Reason is a CamelCase word for conditions and metrics.
	Reason string
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// KindOf classifies any error. One that carries no kind has an unknown outcome.
func KindOf(err error) ErrorKind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return OutcomeUnknown
}
