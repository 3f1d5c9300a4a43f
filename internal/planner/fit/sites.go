package fit

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner/bitset"
)

// unknownName stands for a candidate's hostname. It is no valid label value, so no selector names it.
const unknownName = "<new>"

// nameField is the key under which a node's name is matched.
const nameField = "\x00metadata.name"

// Label returns one of the labels that the node has, or would have.
func (s *Site) Label(key string) (string, bool) {
	if s.Node != nil {
		if key == nameField {
			return s.Node.Name, true
		}
		value, ok := s.Node.Labels[key]
		return value, ok
	}
	switch key {
	case corev1.LabelHostname, nameField:
		return unknownName, true
	case model.RegisteredLabel, model.InitializedLabel:
		return "true", true
	}
	for _, labels := range [...]map[string]string{s.Variant.Labels, s.Offering.Labels, s.Type.Labels, s.Pool.Labels} {
		if value, ok := labels[key]; ok {
			return value, true
		}
	}
	return "", false
}

// ShortlistOf applies a pool's requirements to its types.
func ShortlistOf(pool *model.Pool) *model.Shortlist {
	machine, custom := splitRequirements(pool)
	choices := choicesMeeting(pool, machine)
	slices.SortStableFunc(choices, func(a, b model.Choice) int { return cmp.Compare(a.Offering.Price, b.Offering.Price) })
	return &model.Shortlist{Choices: choices, Custom: custom}
}

func (s *State) listSites(pods []model.PodGroup) {
	// Among equals, the pool with the later name goes first, as in Karpenter.
	pools := slices.SortedFunc(slices.Values(s.Snapshot.Pools), func(a, b *model.Pool) int { return cmp.Compare(b.Name, a.Name) })
	type candidate struct {
		model.Choice
		variant *Variant
		cost    float64
		serial  int
	}
	var candidates []candidate
	largest := largestCPU(s.Snapshot, pods)
	for _, pool := range pools {
		if pool.NotReady != "" {
			continue
		}
		shortlist := pool.Shortlist
		if shortlist == nil {
			shortlist = ShortlistOf(pool)
		}
		variants := variantsOf(pool, withOptions(pool, shortlist.Custom, pods), pods)
		for _, v := range variants {
			v.dropUsual()
		}
		candidates = slices.Grow(candidates, len(shortlist.Choices)*len(variants))
		for _, choice := range shortlist.Choices {
			cost := costOf(pool, choice, largest)
			for _, v := range variants {
				switch {
				case !v.unusual:
					candidates = append(candidates, candidate{choice, v, cost, len(candidates)})
				case choice.Offering.CapacityType == model.OnDemand:
					dearer := surcharged(choice)
					candidates = append(candidates, candidate{dearer, v, costOf(pool, dearer, largest), len(candidates)})
				}
			}
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.cost, b.cost), a.serial-b.serial)
	})
	s.Sites = make([]Site, 0, len(s.Snapshot.Nodes)+len(candidates))
	for _, n := range s.Snapshot.Nodes {
		s.Sites = append(s.Sites, Site{Node: n})
	}
	for _, c := range candidates {
		s.Sites = append(s.Sites, Site{Pool: c.variant.pool, Choice: c.Choice, Cost: c.cost, Variant: c.variant})
	}
	s.all = s.sitesWhere(func(*Site) bool { return true })
	s.nodes = s.sitesWhere(func(site *Site) bool { return site.Node != nil && site.Node.Phase != model.Leaving })
}

func (s *State) sitesWhere(keep func(*Site) bool) bitset.Set {
	return bitset.Of(len(s.Sites), func(i int) bool { return keep(&s.Sites[i]) })
}

// InStock reports whether a candidate can be launched just now.
func (s *Site) InStock() bool {
	return s.Offering.Unavailable == "" && (s.Offering.StockID == "" || s.Offering.Stock > 0)
}

func (s *State) rankTiers() {
	s.onOffer = s.sitesWhere(func(site *Site) bool { return site.Node == nil && site.Pool.Replicas == nil && site.InStock() })
	s.buyable = s.onOffer.Filter(func(i int) bool { return s.Sites[i].Open })
	type rank struct{ suspicion, weight int }
	tiers := map[rank]bitset.Set{}
	for i := range s.buyable.All() {
		r := rank{s.Suspicion(i), s.Sites[i].Pool.Weight}
		if _, known := tiers[r]; !known {
			tiers[r] = bitset.New(len(s.Sites))
		}
		tiers[r].Add(i)
	}
	for _, r := range slices.SortedFunc(maps.Keys(tiers), func(a, b rank) int { return cmp.Or(a.suspicion-b.suspicion, b.weight-a.weight) }) {
		size := 0
		for kind := plain; kind <= partialGPU; kind++ {
			if tier := tiers[r].Filter(func(i int) bool { return s.Sites[i].kind() <= kind }); tier.Len() > size {
				s.Tiers, size = append(s.Tiers, tier), tier.Len()
			}
		}
	}
	for i := len(s.Snapshot.Nodes); i < len(s.Sites); i++ {
		if s.Sites[i].Offering.Short && s.Sites[i].Open {
			s.Short = append(s.Short, i)
		}
	}
}

// Suspicion counts the labels that a candidate shares with machines of its pool that lately failed to join.
func (s *State) Suspicion(site int) (count int) {
	for _, suspect := range s.Sites[site].Pool.Suspects {
		if value, _ := s.Sites[site].Label(suspect.Key); value == suspect.Value && s.Snapshot.Now.Before(suspect.Until) {
			count++
		}
	}
	return count
}

// column is one label across all sites, with its values numbered.
type column struct {
	id     int
	values []string
	// of is each site's value, or -1 where the label is absent.
	of []int32
}

func (s *State) column(key string) *column {
	if c, ok := s.columns[key]; ok {
		return c
	}
	c := &column{id: len(s.columns), of: make([]int32, len(s.Sites))}
	numbers := map[string]int32{}
	for i := range s.Sites {
		value, ok := s.Sites[i].Label(key)
		if !ok {
			c.of[i] = -1
			continue
		}
		number, known := numbers[value]
		if !known {
			number = int32(len(c.values))
			numbers[value] = number
			c.values = append(c.values, value)
		}
		c.of[i] = number
	}
	s.columns[key] = c
	return c
}
