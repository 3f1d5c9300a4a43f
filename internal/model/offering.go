package model

import (
	"cmp"
	"maps"
	"slices"
)

// Capacity types, in the order in which they are preferred.
const (
	Reserved = "reserved"
	Spot     = "spot"
	OnDemand = "on-demand"
)

// InstanceType is a kind of machine, as one node class would configure it.
type InstanceType struct {
	Name string
	// Labels are those that every node of this type gets, deprecated beta forms included.
	Labels                map[string]string
	Capacity, Allocatable Resources
	// VolumeLimits is the attach limit per CSI driver. A driver that is absent has none.
	VolumeLimits map[string]int
	// Reserved is set if the class works out for each type what its kubelet sets aside.
	Reserved *ReservedAmounts `json:",omitempty"`
	// Disk is set if the volume for pods' storage is sized to each node.
	Disk *Disk `json:",omitempty"`
	// Extras is what a node's volumes and public address cost an hour.
	Extras float64 `json:",omitempty"`
	// Speed is one vCPU's CoreMark score, or zero if that is not known.
	Speed float64 `json:",omitempty"`
	// Accelerated is set for a type with GPUs or the like, even if pods cannot ask for them. PartialGPU is set if it has only a part of one.
	Accelerated, PartialGPU bool `json:",omitempty"`
	Offerings               []Offering
}

// Offering is one way to buy an instance type.
type Offering struct {
	Zone, CapacityType string
	// Labels are what this offering adds to its type's: zone, region, capacity type, reservation.
	Labels map[string]string
	// Price is per hour. It is zero for capacity that is already paid for.
	Price float64
	// Estimated marks a price that is a guess, not a quote.
	Estimated bool
	// Unavailable, when set, is why the offering cannot be bought just now.
	Unavailable string
	// Short is set if that is a shortage, which will pass.
	Short bool `json:",omitempty"`
	// Interruptions counts the machines of this offering that were lately taken back.
	Interruptions int `json:",omitempty"`
	// StockID names a finite supply (a reservation, a set of hosts), of which Stock machines are left.
	// Offerings with the same StockID draw on the same supply, across pools too.
	StockID string
	Stock   int
}

// EditOfferings returns the types with an edit made to each offering. It copies what the edit changes, since pools share their types.
func EditOfferings(types []*InstanceType, edit func(*InstanceType, *Offering) (changed bool)) []*InstanceType {
	types = slices.Clone(types)
	var o Offering
	for i, shared := range types {
		for j := range shared.Offerings {
			o = shared.Offerings[j]
			if !edit(shared, &o) {
				continue
			}
			if types[i] == shared {
				types[i] = new(*shared)
				types[i].Offerings = slices.Clone(shared.Offerings)
			}
			types[i].Offerings[j] = o
		}
	}
	return types
}

// WithOfferingsEdited returns copies of the pools, with EditOfferings applied to the types of each.
func WithOfferingsEdited(pools []*Pool, edit func(*InstanceType, *Offering) (changed bool)) []*Pool {
	pools = slices.Clone(pools)
	for i, pool := range pools {
		pools[i] = new(*pool)
		pools[i].Types, pools[i].Shortlist = EditOfferings(pool.Types, edit), nil
	}
	return pools
}

// Choice is one machine that a launch may receive. Offering points into Type.Offerings, unless a launch option has raised its price.
type Choice struct {
	Type     *InstanceType
	Offering *Offering
}

// ValuesOf returns the values that the choices have for a label, sorted and each once.
func ValuesOf(choices []Choice, key string) []string {
	values := map[string]bool{}
	for _, c := range choices {
		values[cmp.Or(c.Offering.Labels[key], c.Type.Labels[key])] = true
	}
	delete(values, "")
	return slices.Sorted(maps.Keys(values))
}

// UnmetMinValues returns a requirement for whose label the choices have too few values, or nil.
// With no value at all, the label is not one that machines bring.
func UnmetMinValues(requirements []Requirement, choices []Choice) *Requirement {
	for i, r := range requirements {
		if r.MinValues <= 1 {
			continue
		}
		if values := len(ValuesOf(choices, r.Key)); values > 0 && values < r.MinValues {
			return &requirements[i]
		}
	}
	return nil
}

// ReservedAmounts are a kubelet's kubeReserved and systemReserved.
type ReservedAmounts struct{ Kube, System map[string]string }
