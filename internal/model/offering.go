package model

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
	Offerings    []Offering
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
	// StockID names a finite supply (a reservation, a set of hosts), of which Stock machines are left.
	// Offerings with the same StockID draw on the same supply, across pools too.
	StockID string
	Stock   int
}

// Choice is one machine that a launch may receive. Offering points into Type.Offerings.
type Choice struct {
	Type     *InstanceType
	Offering *Offering
}
