package record

import (
	"cmp"
	"slices"
	"strings"

	"joiner.dev/joiner/internal/model"
)

// mostNames bounds the type names in one annotation to about 100 KiB, of the 256 that an object may have.
// A shortage of every type in every zone takes some 2,000.
const mostNames = 6000

// anyType stands in a reason for the type's name, which EC2 quotes, so that types can share the entry.
const anyType = "{type}"

// unavailableOf lists a pool's unavailable offerings. Types that are out in the same zones for the same reason share an entry.
func unavailableOf(pool *model.Pool) (all []Unavailable) {
	type key struct{ zones, capacityType, why string }
	index, names := map[key]int{}, 0
	for _, t := range pool.Types {
		for _, own := range unavailableOfType(t) {
			k := key{strings.Join(own.Zones, " "), own.CapacityType, own.Why}
			at, listed := index[k]
			if names == mostNames || !listed && len(all) == mostEntries {
				continue
			}
			if !listed {
				at, index[k] = len(all), len(all)
				all = append(all, own)
			}
			all[at].InstanceTypes = append(all[at].InstanceTypes, t.Name)
			names++
		}
	}
	return all
}

// unavailableOfType leaves InstanceTypes empty.
func unavailableOfType(t *model.InstanceType) (own []Unavailable) {
	for _, o := range t.Offerings {
		// Any reader can work out what follows from the pool and its class alone.
		if !o.Short || o.StockID != "" {
			continue
		}
		why := strings.ReplaceAll(o.Unavailable, t.Name, anyType)
		at := slices.IndexFunc(own, func(u Unavailable) bool { return u.CapacityType == o.CapacityType && u.Why == why })
		if at < 0 {
			at = len(own)
			own = append(own, Unavailable{CapacityType: o.CapacityType, Why: why})
		}
		own[at].Zones = append(own[at].Zones, o.Zone)
	}
	return own
}

// stockOf counts a reservation that cannot be used just now as having none left.
func stockOf(pool *model.Pool) map[string]int {
	stock := map[string]int{}
	for _, t := range pool.Types {
		for _, o := range t.Offerings {
			if o.CapacityType != model.Reserved {
				continue
			}
			stock[o.StockID] = o.Stock
			if o.Unavailable != "" {
				stock[o.StockID] = 0
			}
		}
	}
	return stock
}

// OfferingOf names what a node was bought as.
func OfferingOf(n *model.Node) string { return n.InstanceType + " " + n.Zone + " " + n.CapacityType }

func pricesOf(nodes []*model.Node, pool *model.Pool) map[string]float64 {
	prices := map[string]float64{}
	for _, n := range nodes {
		if n.Pool == pool.Name && n.Launched && !n.PriceUnknown && len(prices) < mostEntries {
			prices[OfferingOf(n)] = n.Price
		}
	}
	return prices
}

// Correct returns the types as the controller last saw them.
func (m *Memory) Correct(types []*model.InstanceType) []*model.InstanceType {
	type offering struct{ instanceType, zone, capacityType string }
	why := map[offering]string{}
	for _, u := range m.Unavailable {
		for _, name := range u.InstanceTypes {
			for _, zone := range u.Zones {
				why[offering{name, zone, u.CapacityType}] = strings.ReplaceAll(u.Why, anyType, name)
			}
		}
	}
	return model.EditOfferings(types, func(t *model.InstanceType, o *model.Offering) bool {
		unavailable := cmp.Or(why[offering{t.Name, o.Zone, o.CapacityType}], o.Unavailable)
		stock, counted := m.Stock[o.StockID]
		if !counted {
			stock = o.Stock
		}
		if unavailable == o.Unavailable && stock == o.Stock {
			return false
		}
		o.Short = o.Short || o.Unavailable == "" && unavailable != ""
		o.Unavailable, o.Stock = unavailable, stock
		return true
	})
}
