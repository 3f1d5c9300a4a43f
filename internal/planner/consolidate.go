package planner

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/fit"
	"joiner.dev/joiner/internal/planner/pack"
)

const (
	// consolidationEffort is the step budget of each of the search's three parts.
	consolidationEffort = searchEffort / 2
	// strandingWeight is how much worse a node bought for stranded pods is than one bought beforehand.
	// They wait for it, and come a few at a time, so it is small and must be consolidated in its turn.
	strandingWeight = 3
)

// lead is some nodes whose removal looked worthwhile.
type lead struct {
	sites []int
	score float64
	// price is the nodes' own, an hour.
	price, saving, movePrice float64
}

// shareOf is one node's part of the saving.
func (l lead) shareOf(n *model.Node) float64 { return l.saving * n.Bill() / l.price }

// consolidate surveys single nodes and then small groups, each against the same state. It then takes
// the best leads in turn, and works each out again on top of those already taken.
func (d *disrupter) consolidate(sites []int) {
	sites = slices.DeleteFunc(sites, func(site int) bool { return !d.available(site, model.Underutilized) })
	if len(d.examined(sites)) == 0 || !d.searchIsDue(sites) {
		return
	}
	d.compile()
	rng := rand.New(rand.NewPCG(d.Snapshot.Settings.Seed, 2))
	// The price of a move follows the waste of the whole pool, however few nodes are examined.
	d.mostWastefulFirst(sites, rng)
	sites = d.examined(sites)
	d.effort = min(max(consolidationEffort/(2*len(sites)), searchEffort/200), replaceEffort)

	var leads []lead
	survey := func(group []int) {
		mark := d.Mark()
		if offer, kept := d.appraise(group); offer != nil {
			leads = append(leads, lead{group, offer.score(), offer.price, offer.saving, d.movePrice(offer, group)})
		} else if len(group) == 1 {
			d.kept[group[0]] = kept
		}
		d.Undo(mark)
	}
	end := d.steps + consolidationEffort
	singles := slices.Clone(sites)
	d.staleFirst(singles)
	for i := range singles {
		if d.steps > end {
			d.result.Unfinished, singles = true, singles[:i]
			break
		}
		survey(singles[i : i+1])
	}
	sites = slices.DeleteFunc(sites, func(site int) bool { return !slices.Contains(singles, site) })
	end = d.steps + consolidationEffort
	for _, group := range d.groupsOf(sites, rng) {
		if d.steps > end {
			break
		}
		survey(group)
	}

	leads = d.settle(singles, leads)
	slices.SortStableFunc(leads, func(a, b lead) int { return cmp.Compare(b.score, a.score) })
	end = d.steps + consolidationEffort
	for _, l := range leads {
		if !d.withinBudget(l.sites) {
			continue
		}
		if d.steps > end {
			d.result.Unfinished = true
			break
		}
		d.pursue(l.sites)
	}
}

func (d *disrupter) withinBudget(sites []int) bool {
	return !slices.ContainsFunc(sites, func(site int) bool { return !d.available(site, model.Underutilized) }) && d.budgetsHold(sites)
}

// pursue accepts a lead if it still pays, even if kube-scheduler does not follow the plan.
func (d *disrupter) pursue(sites []int) {
	way, kept := d.safestWay(sites)
	if way == nil {
		d.writeOff(sites, kept)
		return
	}
	// The same state and seed give the same outcome again.
	mark := d.Mark()
	offer, _ := way(sites)
	if offer == nil {
		d.Undo(mark)
		return
	}
	action := d.accept(model.Underutilized, "", sites, offer.outcome)
	action.Detail = fmt.Sprintf("%s for $%.4f/h give way to %s for $%.4f/h", nodeCount(len(sites)), offer.price, nodeCount(len(action.Plan.Nodes)), action.Plan.TotalHourlyCost())
	if len(action.Plan.Nodes) == 0 {
		action.Detail = fmt.Sprintf("the pods of %s fit on the others, which saves $%.4f/h", nodeCount(len(sites)), action.TotalSaving())
	} else if math.Abs(action.Covered) > negligible {
		action.Detail += fmt.Sprintf(", which after commitments saves $%.4f/h", action.TotalSaving())
	}
}

// appraisal is one way to find room for some nodes' pods.
type appraisal func(sites []int) (*offer, *model.Kept)

// safestWay chooses between filling the fleet's spare room, which is cheaper on paper, and leaving
// that room as a margin for kube-scheduler's choices. It returns why if neither pays.
func (d *disrupter) safestWay(sites []int) (best appraisal, kept *model.Kept) {
	mark, most := d.Mark(), math.Inf(-1)
	for _, way := range []appraisal{d.appraise, d.appraiseApart} {
		offer, why := way(sites)
		d.Undo(mark)
		if offer == nil {
			return best, cmp.Or(kept, why)
		}
		stranding := d.strandingCost(sites, offer.outcome)
		merit := offer.saving - strandingWeight*stranding
		if offer.saving -= stranding; d.unworthy(offer) == nil && merit > most {
			best, most = way, merit
		}
		kept = &model.Kept{Cause: model.CauseNoSaving, Detail: "its pods fit elsewhere, but too tightly for kube-scheduler to find that arrangement"}
		if stranding == 0 {
			break
		}
	}
	return best, kept
}

// appraiseApart buys room for all the pods.
func (d *disrupter) appraiseApart(sites []int) (*offer, *model.Kept) {
	roomy := d.roomy
	d.roomy = nil
	defer func() { d.roomy = roomy }()
	return d.appraise(sites)
}

func nodeCount(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}

// mostWastefulFirst orders nodes by the share of their price that their pods do not earn, at the
// resource prices of the best fleet. A little chance lets later rounds reach nodes that this one does not.
func (d *disrupter) mostWastefulFirst(sites []int, rng *rand.Rand) {
	loads, demand := map[int][]float64{}, make([]float64, len(d.Dimensions))
	for _, site := range sites {
		load := make([]float64, len(demand))
		for _, g := range d.podsAt(site) {
			if g.Class.Movable() {
				class := d.classOf[g.Class]
				for dim, n := range class.Size {
					load[dim] += float64(n) * float64(g.Count)
					demand[dim] += float64(n) * float64(g.Count)
				}
			}
		}
		loads[site] = load
	}
	var shapes []pack.Shape
	exotic := slices.ContainsFunc(sites, func(site int) bool { return fit.HasAccelerators(d.Sites[site].Node.Capacity) })
	for tier := range d.Tiers {
		// A fleet of plain machines is not measured against what it would never be given.
		if exotic || tier == 0 || !d.Tiers[tier].Covers(d.Tiers[tier-1]) {
			m := d.menuFor(d.everything, tier, maskList{d.Mask(d.Tiers[tier])}, true)
			for i, shape := range m.shapes {
				site := &d.Sites[m.machines[i].sites[0]]
				if site.Cost > 0 {
					shape.Price *= site.Bill() / site.Cost
				}
				shapes = append(shapes, shape)
			}
		}
	}
	prices, waste := pack.Prices(shapes, demand), map[int]float64{}
	spent, unearned := map[string]float64{}, map[string]float64{}
	for _, site := range sites {
		earned := 0.0
		for dim, n := range loads[site] {
			earned += prices[dim] * n
		}
		n := d.Sites[site].Node
		waste[site] = 1 - earned/max(1e-9, n.Bill()) + 0.1*rng.ExpFloat64()
		spent[n.Pool], unearned[n.Pool] = spent[n.Pool]+n.Bill(), unearned[n.Pool]+n.Bill()-earned
	}
	d.waste = map[string]float64{}
	for pool, price := range spent {
		d.waste[pool] = unearned[pool] / max(1e-9, price)
	}
	slices.SortStableFunc(sites, func(a, b int) int { return cmp.Compare(waste[b], waste[a]) })
}
