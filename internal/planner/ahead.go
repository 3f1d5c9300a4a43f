package planner

import (
	"cmp"
	"slices"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/fit"
	"joiner.dev/joiner/internal/planner/pack"
)

// A pool that grows a few pods at a time would get a tiny node for each step. Each has its own DaemonSets to pay for,
// keeps its pods waiting, and is soon merged. So a small purchase gets room for the growth that is likely to follow,
// as a slice does when it is appended to. The figures did best in replays of autoscaled services.
const (
	// SmallPurchase is the millicores up to which a purchase is enlarged, and counts towards a pool's growth.
	// It leaves a node of 16 vCPUs room for its DaemonSets. Larger nodes are no cheaper, and coarser to remove.
	SmallPurchase = 14_000
	// aheadOfGrowth is the part of a day's growth that is bought for.
	aheadOfGrowth = 0.1
	// aheadOfPool bounds that by a share of what the pool's pods request, since jobs that come and go look like growth.
	aheadOfPool = 0.08
	// usableSpare is the part of a pool's spare room that counts against that. It cannot all, since these pods found none.
	usableSpare = 0.5
)

// buyAhead enlarges the cheapest purchase, if its pool has lately been growing.
func (p *planner) buyAhead(d draft) {
	buy := slices.MinFunc(d.purchases, func(a, b *purchase) int { return cmp.Compare(p.Sites[a.first()].Cost, p.Sites[b.first()].Cost) })
	first := &p.Sites[buy.first()]
	growth := p.Snapshot.Memory.Pools[first.Pool.Name].Bought.At(p.Snapshot.Now)
	if growth == 0 || !p.mayGrow(buy) {
		return
	}
	load := p.loadAhead(buy, growth)
	if pack.Fits(load, first.Room) {
		return
	}
	for i := range p.eligible(buy).All() {
		site := &p.Sites[i]
		if !pack.Fits(load, site.Room) || !interchangeable(first, site) {
			continue
		}
		uses := largerUses(buy.machine.uses, p.quotas.usesOf(site))
		if upgrade(d.left, buy.machine.uses, uses, 1) {
			buy.machine = &machine{[]int{i}, uses, buy.machine.from, buy.machine.tier}
			buy.load, buy.ahead = load, true
		}
		return
	}
}

// mayGrow reports whether a purchase is one plain node, bought for lack of room, that no setting has chosen.
func (p *planner) mayGrow(buy *purchase) bool {
	first := &p.Sites[buy.first()]
	// Pods that must not share a node need more nodes, and not more room.
	apart := slices.ContainsFunc(buy.entries, func(e pack.Entry) bool { return len(buy.lots[e.Item].caps) > 0 })
	chosen := buy.machine.from != p.everything || len(buy.machine.sites) > 1 || first.Pool.MinOnDemand > 0 || first.Offering.StockID != ""
	return buy.copies == 1 && !apart && !chosen && !fit.IsAccelerated(first.Type)
}

// loadAhead is the purchase's load, raised to a slice of its pool's requests, so that the room suits the pool's usual pods.
func (p *planner) loadAhead(buy *purchase, growth float64) []int64 {
	requested, spare := p.useOf(p.Sites[buy.first()].Pool)
	share := min(aheadOfPool, min(SmallPurchase, aheadOfGrowth*growth)/float64(max(1, requested.CPU))) - usableSpare*spare
	load := slices.Clone(buy.load)
	for _, name := range []string{model.CPU, model.Memory, model.Pods} {
		d := slices.Index(p.Dimensions, name)
		load[d] = max(load[d], int64(share*float64(requested.Get(name))))
	}
	return load
}

// useOf returns what a pool's pods request, and how many more average pods its nodes would hold, as a share of them.
func (p *planner) useOf(pool *model.Pool) (requested model.Resources, spare float64) {
	nodes := slices.DeleteFunc(slices.Clone(p.Snapshot.Nodes), func(n *model.Node) bool { return n.Pool != pool.Name })
	for _, n := range nodes {
		for _, g := range n.Pods {
			if g.Class.Movable() {
				requested = requested.Plus(g.Class.Requests, g.Count)
			}
		}
	}
	pods := max(1, requested.Pods)
	for _, n := range nodes {
		if n.Phase == model.Ready || n.Phase == model.Starting {
			free := n.Allocatable.Plus(model.Requested(n.Pods), -1)
			more := min(free.CPU*pods/max(1, requested.CPU), free.Memory*pods/max(1, requested.Memory), free.Pods)
			spare += float64(max(0, more)) / float64(pods)
		}
	}
	return requested, spare
}
