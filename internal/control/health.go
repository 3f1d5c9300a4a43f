package control

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/watch"
)

// strikesToBackOff is how many machines in a row must die before their pool rests. A time-out counts as that many.
const strikesToBackOff = 3

// poolHealth remembers whether each pool's claims have been turning into nodes.
type poolHealth struct {
	// classesChanged asks the pools' loop to read the classes' generations again.
	classesChanged atomic.Bool

	mu    sync.Mutex
	pools map[types.UID]*track
}

// track is a pool's record since it or its class was last edited.
type track struct {
	generation, classGeneration int64
	succeeded                   time.Time
	strikes, rests              int
	restUntil                   time.Time
	reason, message             string
}

// with calls use on a pool's track.
func (h *poolHealth) with(pool *karpv1.NodePool, use func(*track)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.pools[pool.UID]
	if t == nil || t.generation < pool.Generation {
		t = &track{generation: pool.Generation}
		if h.pools == nil {
			h.pools = map[types.UID]*track{}
		}
		h.pools[pool.UID] = t
	}
	use(t)
}

// backingOff says why a pool is resting, or "".
func (h *poolHealth) backingOff(pool *karpv1.NodePool) (why string) {
	h.with(pool, func(t *track) {
		if time.Now().Before(t.restUntil) {
			why = fmt.Sprintf("backing off until %s: %s", t.restUntil.UTC().Format(time.RFC3339), t.message)
		}
	})
	return why
}

// keepOnly forgets the pools that have been deleted.
func (h *poolHealth) keepOnly(pools []*karpv1.NodePool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	kept := map[types.UID]*track{}
	for _, pool := range pools {
		if t := h.pools[pool.UID]; t != nil {
			kept[pool.UID] = t
		}
	}
	h.pools = kept
}

// poolFailed counts a claim that never became a node. Enough of them rest the pool, longer each time,
// so that its pods go to the next one.
func (c *Controller) poolFailed(claim *karpv1.NodeClaim, reason, message string, strikes int) {
	pool := watch.Get[*karpv1.NodePool](c.state, "", poolOf(claim))
	if pool == nil {
		return
	}
	var rest time.Duration
	c.health.with(pool, func(t *track) {
		// One bad machine among good ones is not the pool's fault, and a batch that fails together counts once.
		if t.succeeded.After(claim.CreationTimestamp.Add(time.Second)) || time.Now().Before(t.restUntil) {
			return
		}
		if t.strikes += strikes; t.strikes >= strikesToBackOff {
			rest = backoff(time.Minute, t.rests, 30*time.Minute)
			t.rests, t.restUntil, t.reason, t.message = t.rests+1, time.Now().Add(rest), reason, message
		}
	})
	if rest > 0 {
		c.events.warn(pool, reason, fmt.Sprintf("Launching nothing for %s, so that other pools are tried: %s", rest, message))
		c.state.RefreshPools()
		time.AfterFunc(rest, c.state.RefreshPools)
	}
}

func (c *Controller) poolSucceeded(claim *karpv1.NodeClaim) {
	pool := watch.Get[*karpv1.NodePool](c.state, "", poolOf(claim))
	if pool == nil {
		return
	}
	resting := c.health.backingOff(pool) != ""
	c.health.with(pool, func(t *track) {
		*t = track{generation: t.generation, classGeneration: t.classGeneration, succeeded: time.Now()}
	})
	if resting {
		c.state.RefreshPools()
	}
	c.poolsChanged.raise()
}
