package cloud

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// How long things may take. EKS's own operations are by far the slowest.
const (
	operationLimit   = 90 * time.Minute
	propagationLimit = 3 * time.Minute
	releaseLimit     = 15 * time.Minute
)

// Await polls until an operation is done or has failed.
func Await(ctx context.Context, what string, done func() (bool, error)) error {
	finished, err := Poll(ctx, operationLimit, done)
	if err == nil && !finished {
		return fmt.Errorf("gave up after %s of waiting for %s; run the command again to go on", operationLimit, what)
	}
	return err
}

// Poll reports whether something was done within a limit. It looks often at first, so that quick things end quickly.
func Poll(ctx context.Context, limit time.Duration, done func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(limit)
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, 15*time.Second) {
		if ok, err := done(); ok || err != nil || time.Now().After(deadline) {
			return ok, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// Call is the shape of every operation of the SDK.
type Call[In, Out, Options any] = func(context.Context, *In, ...func(*Options)) (*Out, error)

// Settle makes a call that refers to something new, and repeats it while AWS has not yet seen that thing everywhere.
func Settle[In, Out, Options any](ctx context.Context, call Call[In, Out, Options], in *In) (*Out, error) {
	return repeat(ctx, propagationLimit, notYetVisible, call, in)
}

// Do is Settle for a call whose result is of no use.
func Do[In, Out, Options any](ctx context.Context, call Call[In, Out, Options], in *In) error {
	_, err := Settle(ctx, call, in)
	return err
}

// Edit returns Do as a function to run later.
func Edit[In, Out, Options any](call Call[In, Out, Options], in *In) func(context.Context) error {
	return func(ctx context.Context) error { return Do(ctx, call, in) }
}

// Remove returns a function that makes a deleting call. It repeats the call while the resource's last users let go
// of it, and takes "not found" for success.
func Remove[In, Out, Options any](call Call[In, Out, Options], in *In) func(context.Context) error {
	return func(ctx context.Context) error {
		if _, err := repeat(ctx, releaseLimit, stillInUse, call, in); !NotFound(err) {
			return err
		}
		return nil
	}
}

func repeat[In, Out, Options any](ctx context.Context, limit time.Duration, again func(error) bool, call Call[In, Out, Options], in *In) (out *Out, err error) {
	if _, stopped := Poll(ctx, limit, func() (bool, error) {
		out, err = call(ctx, in)
		return err == nil || !again(err), nil
	}); stopped != nil {
		return nil, stopped
	}
	return out, err
}

func notYetVisible(err error) bool {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(err.Error()), phrase) })
	}
	switch code := Code(err); code {
	case "NoSuchEntity":
		return !says("not attachable") // a managed policy that is misspelt will not appear
	case "InvalidParameterException", "InvalidParameterValue", "ValidationError":
		return says("could not be assumed", "role does not exist", "request does not exist", "error in role params", "managed policies associated",
			"policy must include", "invalid principal", "principalarn is invalid", "instance profile", "trust policy", "noderole",
			"launch template does not exist", "launch template could not be found")
	case "QueueDeletedRecently", "AWS.SimpleQueueService.QueueDeletedRecently":
		return true
	case "ResourceInUseException":
		return says("in progress")
	default:
		return strings.HasSuffix(code, "ID.NotFound") && code != "InvalidAMIID.NotFound"
	}
}

func stillInUse(err error) bool {
	return slices.Contains([]string{"DependencyViolation", "ResourceInUse", "ResourceInUseException", "InvalidIPAddress.InUse", "ScalingActivityInProgress"}, Code(err))
}

// Optional returns nil for an empty text, which is how the SDK leaves a field out.
func Optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
