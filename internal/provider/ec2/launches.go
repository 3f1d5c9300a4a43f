package ec2

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"joiner.dev/joiner/internal/provider"
)

// launches is this process's memory of fleet calls. Losing it costs only time: the requests on the claims,
// EC2's tokens and the instances' tags are enough to find out again.
type launches struct {
	sending singleflight.Group

	mu      sync.Mutex
	byToken map[string]*launch
	// promised has the request that counts on a claim, until that claim has been told the outcome.
	promised map[string]promise

	recallLock sync.Mutex
	recalled   bool
}

type promise struct {
	text  provider.Request
	token string
}

type launch struct {
	// maybeSent is the last time at which a call may have gone out whose answer is not known, or zero.
	maybeSent time.Time
	outcome   *outcome
	touched   time.Time
}

// outcome is the final word on a request.
type outcome struct {
	// instances is sorted by ID.
	instances []*instance
	// shortfall is why the remaining claims got nothing.
	shortfall error
}

func newLaunches() *launches {
	return &launches{byToken: map[string]*launch{}, promised: map[string]promise{}}
}

// begin records a new request, and forgets those that nobody has asked about for a while.
func (l *launches) begin(r request, text provider.Request, keepFor time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.byToken, func(_ string, old *launch) bool { return time.Since(old.touched) > keepFor })
	maps.DeleteFunc(l.promised, func(_ string, old promise) bool { return l.byToken[old.token] == nil })
	l.byToken[r.Token] = &launch{touched: time.Now()}
	for _, uid := range r.Claims {
		l.promised[uid] = promise{text, r.Token}
	}
}

// update changes a launch under the lock, and returns a copy. One that is not remembered may have been sent until now.
func (l *launches) update(token string, change func(*launch)) launch {
	l.mu.Lock()
	defer l.mu.Unlock()
	current := l.byToken[token]
	if current == nil {
		current = &launch{maybeSent: time.Now()}
		l.byToken[token] = current
	}
	current.touched = time.Now()
	if change != nil {
		change(current)
	}
	return *current
}

// conclude records an outcome, unless there is one already, and returns the one that stands.
func (l *launches) conclude(token string, o *outcome) *outcome {
	return l.update(token, func(current *launch) {
		if current.outcome == nil {
			current.outcome = o
		}
	}).outcome
}

func (l *launches) promisedTo(uid string) provider.Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.promised[uid].text
}

// release frees a claim to be prepared afresh.
func (l *launches) release(uid, token string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.promised[uid].token == token {
		delete(l.promised, uid)
	}
}

// recallRequests reads, once, the requests that an earlier process left on claims. That process may have
// stopped before storing a shared request on all of its claims, and the rest must not buy a second time.
func (p *Provider) recallRequests(ctx context.Context) error {
	l := p.launches
	l.recallLock.Lock()
	defer l.recallLock.Unlock()
	if l.recalled {
		return nil
	}
	claims, err := claimsOf(ctx, p.fresh, "")
	if err != nil {
		return err
	}
	waiting := map[string]bool{}
	for _, claim := range claims {
		waiting[string(claim.UID)] = claim.Status.ProviderID == "" && claim.Annotations[provider.RequestAnnotation] == ""
	}
	for _, claim := range claims {
		text := provider.Request(claim.Annotations[provider.RequestAnnotation])
		r, err := parseRequest(text)
		if err != nil {
			continue // Launch reports it for the claim that has it
		}
		for _, uid := range r.Claims {
			if waiting[uid] {
				l.update(r.Token, func(*launch) { l.promised[uid] = promise{text, r.Token} })
			}
		}
	}
	l.recalled = true
	return nil
}
