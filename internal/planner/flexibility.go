package planner

import (
	"cmp"
	"slices"
	"sort"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/fit"
)

const (
	// priceWindow is how much dearer than the first choice the alternatives may be.
	priceWindow = 1.25
	// spotPools is how many type-and-zone pools a spot launch should be able to draw on.
	spotPools = 10
	// spotShrink is the most room that a node gives up so that a slightly smaller type can stand in.
	spotShrink = 0.07
	// spotMarkup is the surcharge, in the packing's eyes, for each pool that a spot launch lacks.
	spotMarkup = 0.02
)

// launchGroups returns the ways to launch an option: itself first, then the companions that spot and
// minValues call for. There is none if minValues cannot be met.
func (p *planner) launchGroups(first option, options []option, waiveMinValues bool) [][]option {
	site := &p.Sites[first.site]
	group := []option{first}
	if site.Offering.CapacityType == model.Spot {
		group = p.spotGroup(first, options)
	}
	if waiveMinValues || len(minValuesOf(site.Pool)) == 0 {
		return [][]option{group}
	}
	if whole := p.withMinValues(group, options, func(o option) bool { return o.admits.Covers(first.admits) }); whole != nil {
		return [][]option{whole}
	}
	// No set of companions suits every pod that could use this option, so each mask gets its own.
	var groups [][]option
	for mask := range first.admits.All() {
		if part := p.withMinValues(group, options, func(o option) bool { return o.admits.Has(mask) }); part != nil {
			groups = append(groups, part)
		}
	}
	return groups
}

func (p *planner) spotGroup(first option, options []option) []option {
	site := &p.Sites[first.site]
	priceAt := func(i int) float64 { return p.Sites[options[i].site].Cost }
	var near []option
	from := sort.Search(len(options), func(i int) bool { return priceAt(i) >= site.Cost/priceWindow })
	for i := from; i < len(options) && priceAt(i) <= site.Cost*priceWindow; i++ {
		o, other := options[i], &p.Sites[options[i].site]
		if o.site != first.site && interchangeable(site, other) && o.admits.Covers(first.admits) && shrinkage(site, other) <= spotShrink {
			near = append(near, o)
		}
	}
	p.leastShrinkingFirst(site, near)
	return append([]option{first}, near[:min(len(near), spotPools-1)]...)
}

func (p *planner) scarcityMarkup(group []option) float64 {
	if p.Sites[group[0].site].Offering.CapacityType != model.Spot {
		return 1
	}
	return 1 + spotMarkup*float64(max(0, spotPools-len(group)))
}

// withMinValues extends the group until it has enough distinct values of each key, or returns nil.
func (p *planner) withMinValues(group, options []option, suits func(option) bool) []option {
	site := &p.Sites[group[0].site]
	var others []option
	for _, o := range options {
		if other := &p.Sites[o.site]; other.Variant == site.Variant && other.Offering.StockID == "" && suits(o) {
			others = append(others, o)
		}
	}
	p.leastShrinkingFirst(site, others)
	group = slices.Clone(group)
	for _, r := range minValuesOf(site.Pool) {
		seen := distinct{key: r.Key}
		for _, o := range group {
			seen.add(&p.Sites[o.site])
		}
		// A mixed launch prefers spot, so other capacity types come in only when they are what is counted.
		for _, sameKind := range []bool{true, false} {
			for _, o := range others {
				if other := &p.Sites[o.site]; len(seen.values) < r.MinValues && interchangeable(site, other) == sameKind && seen.add(other) {
					group = append(group, o)
				}
			}
		}
		if len(seen.values) < r.MinValues {
			return nil
		}
	}
	return group
}

func (p *planner) leastShrinkingFirst(site *fit.Site, options []option) {
	slices.SortFunc(options, func(a, b option) int {
		return cmp.Or(cmp.Compare(shrinkage(site, &p.Sites[a.site]), shrinkage(site, &p.Sites[b.site])), a.site-b.site)
	})
}

// shrinkage is the largest share of any of a's room that b lacks.
func shrinkage(a, b *fit.Site) float64 {
	worst := 0.0
	for d, room := range a.Room {
		if b.Room[d] < room {
			worst = max(worst, 1-float64(b.Room[d])/float64(room))
		}
	}
	return worst
}

// interchangeable reports whether one launch may as well receive b as a. Accelerators and bare metal
// are offered only in place of their like.
func interchangeable(a, b *fit.Site) bool {
	sameSupply := a.Offering.CapacityType == model.Reserved || a.Offering.StockID == "" && b.Offering.StockID == ""
	return a.Variant == b.Variant && a.Offering.CapacityType == b.Offering.CapacityType && sameSupply && keepsFloor(a, b) &&
		(fit.IsMetal(a.Type) || !fit.IsMetal(b.Type)) && (fit.IsAccelerated(a.Type) || !fit.IsAccelerated(b.Type)) &&
		(a.Type.PartialGPU || !b.Type.PartialGPU)
}

func minValuesOf(pool *model.Pool) []model.Requirement {
	var with []model.Requirement
	for i := range pool.Requirements {
		if pool.Requirements[i].MinValues > 1 {
			with = append(with, pool.Requirements[i])
		}
	}
	return with
}

// distinct collects the values that sites have for one label.
type distinct struct {
	key    string
	values []string
}

func (d *distinct) add(site *fit.Site) bool {
	value, ok := site.Label(d.key)
	if !ok || slices.Contains(d.values, value) {
		return false
	}
	d.values = append(d.values, value)
	return true
}

// unmetMinValues returns a requirement for which the sites have too few values, and those values.
func (p *planner) unmetMinValues(pool *model.Pool, sites []int) (unmet *model.Requirement, values []string) {
	for _, r := range minValuesOf(pool) {
		seen := distinct{key: r.Key}
		for _, i := range sites {
			seen.add(&p.Sites[i])
		}
		if len(seen.values) < r.MinValues {
			return &r, seen.values
		}
	}
	return nil, nil
}
