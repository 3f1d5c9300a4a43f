package awsapi

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	"golang.org/x/time/rate"
)

// callTimeout covers a call and its retries.
const callTimeout = time.Minute

// ErrReadOnly is returned in place of a call that could change something.
var ErrReadOnly = errors.New("refused, because Joiner is running read-only")

// gate is what every call passes through.
type gate struct {
	readOnly bool
	buckets  sync.Map // action -> *rate.Limiter
}

func (g *gate) install(stack *middleware.Stack) error {
	if err := stack.Initialize.Add(middleware.InitializeMiddlewareFunc("JoinerCall", g.call), middleware.After); err != nil {
		return err
	}
	// Just inside the retry loop, so that each attempt takes a token, and is signed after its wait.
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("JoinerAttempt", g.attempt), "Retry", middleware.After)
}

func (g *gate) call(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
	if g.readOnly && !onlyReads(awsmiddleware.GetOperationName(ctx)) {
		return middleware.InitializeOutput{}, middleware.Metadata{}, ErrReadOnly
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return next.HandleInitialize(ctx, in)
}

func (g *gate) attempt(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	service, operation := awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx)
	bucket, _ := g.buckets.LoadOrStore(service+":"+operation, newBucket(service, operation))
	if err := bucket.(*rate.Limiter).Wait(ctx); err != nil {
		return middleware.FinalizeOutput{}, middleware.Metadata{}, err
	}
	return next.HandleFinalize(ctx, in)
}

func onlyReads(operation string) bool {
	return strings.HasPrefix(operation, "Describe") || strings.HasPrefix(operation, "Get") || strings.HasPrefix(operation, "List")
}

// newBucket mirrors AWS's bucket for an action, less a share for others: the whole account draws on it.
func newBucket(service, operation string) *rate.Limiter {
	const share = 0.8
	burst, refill := 50.0, 5.0
	switch {
	case service == "SQS":
		return rate.NewLimiter(rate.Inf, 0)
	case operation == "RunInstances":
		burst, refill = 5, 2
	case operation == "TerminateInstances":
		burst, refill = 100, 5
	case operation == "CreateTags":
		burst, refill = 100, 10
	case service == "EC2" && onlyReads(operation):
		burst, refill = 100, 20
	}
	return rate.NewLimiter(rate.Limit(refill*share), int(burst*share))
}

// Backoff is how long to wait after a failed attempt, counted from 1.
func Backoff(attempt int) time.Duration {
	longest := 100 * time.Millisecond << min(attempt, 6)
	return longest/2 + rand.N(longest/2)
}
