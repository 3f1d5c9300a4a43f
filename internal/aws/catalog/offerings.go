package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
)

const (
	// SpotEstimate is the share of the on-demand price that stands in for an unknown spot price.
	SpotEstimate = 0.4
	// dedicatedEstimate is the same for dedicated tenancy.
	dedicatedEstimate = model.UnusualSurcharge
)

// Options are what InstanceTypes cannot read from a class. The zero value suits offline use.
type Options struct {
	// Zones defaults to those of the class's resolved subnets, and then to the catalogue's.
	Zones []Zone
	// ReservedENIs is how many of a node's interfaces hold no pods.
	ReservedENIs int
	// MemoryOverhead defaults to DefaultMemoryOverhead.
	MemoryOverhead *float64
	// Dedicated adds on-demand offerings of dedicated tenancy. See NeedsDedicated.
	Dedicated bool
	// PublicSubnets says that the class's subnets give a node a public address unless the class declines it.
	PublicSubnets bool
	// PlacementStrategy is that of the class's placement group, if it has one.
	PlacementStrategy string
	// ReservationStock is how many instances are left in each of the class's resolved reservations.
	// One that is absent has none left.
	ReservationStock map[string]int
}

// NeedsDedicated reports whether a pool's or claim's requirements rule out shared tenancy.
func NeedsDedicated(requirements karpv1.Requirements) bool {
	shared := map[string]string{awsv1.LabelInstanceTenancy: DefaultTenancy}
	return slices.ContainsFunc(requirements, func(r karpv1.Requirement) bool {
		return r.Key == awsv1.LabelInstanceTenancy &&
			!meets(shared, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
	})
}

// InstanceTypes returns every type, in name order, as a class would configure it. A nil class is plain AL2023.
// The offerings of a type that the class cannot run on say why in Unavailable.
//
// The caller owns the types and their offerings, but the maps are shared and must not be changed.
func (c *Catalog) InstanceTypes(class *awsv1.EC2NodeClass, options Options) ([]*model.InstanceType, error) {
	if class == nil {
		class = &awsv1.EC2NodeClass{Spec: awsv1.EC2NodeClassSpec{AMIFamily: awsv1.AMIFamilyAL2023}}
	}
	b, err := c.newBuilder(class, options)
	if err != nil {
		return nil, err
	}
	if b.expressions, err = compileExpressions(class.Spec.Kubelet); err != nil {
		return nil, err
	}
	labels := c.labelsByBuild[b.sizing.family.windowsBuild]()
	extras := b.extras(Disks(class))
	types, pointers := make([]model.InstanceType, len(c.Types)), make([]*model.InstanceType, len(c.Types))
	for i := range c.Types {
		t := &c.Types[i]
		sizing, reserved, unsized := b.sizingOf(t)
		disk := sizing.disk(t)
		capacity := sizing.capacity(t, disk)
		allocatable, overreserved := sizing.allocatable(t, capacity)
		if disk != nil {
			// kubelet must also start on the smallest.
			_, overreserved = sizing.allocatable(t, capacity.With(model.Storage, disk.LeastGiB*gib))
		}
		types[i] = model.InstanceType{
			Name: t.Name, Labels: labels[i], Capacity: capacity, Allocatable: allocatable, Disk: disk, Extras: extras + b.sizing.growthPrice(disk),
			Speed: speed(t), Accelerated: t.GPU.Name != "" || t.Accelerator.Name != "", PartialGPU: t.GPU.Name != "" && t.GPU.Count == 0,
			Reserved: reserved, VolumeLimits: b.volumeLimits(t), Offerings: b.offerings(t, cmp.Or(b.obstacle(t, labels[i]), unsized, overreserved)),
		}
		pointers[i] = &types[i]
	}
	return pointers, nil
}

// builder holds what all types of one class share.
type builder struct {
	class       *awsv1.EC2NodeClass
	familyName  string
	options     Options
	sizing      *sizing
	expressions expressions
	markets     []market
	bootDisks   int64
	// reservations has the interruptible ones last: all are free, and of equals the planner takes the first.
	reservations []awsv1.CapacityReservation
	limits       map[int64]map[string]int
	// all backs every type's offerings, to save an allocation for each.
	all []model.Offering
}

// market is a zone, with the labels of each way to buy there.
type market struct {
	zone string
	// foreign marks a zone of another region than the catalogue's, where its prices are only a guide.
	foreign                   bool
	onDemand, spot, dedicated map[string]string
}

func (c *Catalog) newBuilder(class *awsv1.EC2NodeClass, options Options) (*builder, error) {
	name := class.Family()
	f, known := families[name]
	if !known {
		return nil, fmt.Errorf("spec.amiFamily: %q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(families)), ", "))
	}
	sizing, err := newSizing(class, f, options)
	if err != nil {
		return nil, err
	}
	b := &builder{
		class: class, familyName: name, options: options, sizing: sizing,
		bootDisks: int64(max(len(Disks(class)), len(f.disks), 1)), limits: map[int64]map[string]int{},
	}
	for _, interruptible := range []bool{false, true} {
		for _, r := range class.Status.CapacityReservations {
			if r.Interruptible == interruptible {
				b.reservations = append(b.reservations, r)
			}
		}
	}
	for _, zone := range c.zonesFor(class, options) {
		m := market{
			zone:      zone.Name,
			onDemand:  OfferingLabels(c.Region, zone, model.OnDemand, DefaultTenancy),
			spot:      OfferingLabels(c.Region, zone, model.Spot, DefaultTenancy),
			dedicated: OfferingLabels(c.Region, zone, model.OnDemand, DedicatedTenancy),
		}
		m.foreign = m.onDemand[corev1.LabelTopologyRegion] != c.Region
		b.markets = append(b.markets, m)
	}
	b.all = make([]model.Offering, 0, 2*len(b.markets)*len(c.Types))
	return b, nil
}

func (c *Catalog) zonesFor(class *awsv1.EC2NodeClass, options Options) []Zone {
	zones := slices.Clone(options.Zones)
	if len(zones) == 0 {
		for _, subnet := range class.Status.Subnets {
			zones = append(zones, Zone{subnet.Zone, subnet.ZoneID})
		}
	}
	if len(zones) == 0 {
		return c.Zones
	}
	for i, zone := range zones {
		if at := slices.IndexFunc(c.Zones, func(z Zone) bool { return z.Name == zone.Name }); at >= 0 && zone.ID == "" {
			zones[i] = c.Zones[at]
		}
	}
	slices.SortStableFunc(zones, func(a, b Zone) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(zones, func(a, b Zone) bool { return a.Name == b.Name })
}

func (b *builder) volumeLimits(t *Type) map[string]int {
	attachments := t.EBSAttachments
	if attachments == 0 {
		attachments = t.estimatedAttachments()
	}
	limits := b.limits[attachments]
	if limits == nil {
		limits = map[string]int{EBSDriver: int(max(attachments-b.bootDisks, 1))}
		b.limits[attachments] = limits
	}
	return limits
}

func (b *builder) offerings(t *Type, obstacle string) []model.Offering {
	start := len(b.all)
	for i := range b.markets {
		m := &b.markets[i]
		if m.foreign || t.Zones == nil || slices.Contains(t.Zones, m.zone) {
			b.addPriced(t, m)
			b.addReserved(t, m)
		}
	}
	offerings := slices.Clip(b.all[start:])
	if obstacle != "" {
		for i := range offerings {
			offerings[i].Unavailable = obstacle
		}
	}
	return offerings
}

func (b *builder) addPriced(t *Type, m *market) {
	add := func(capacityType string, labels map[string]string, price float64, estimated bool) {
		if price > 0 {
			b.all = append(b.all, model.Offering{Zone: m.zone, CapacityType: capacityType, Labels: labels, Price: price, Estimated: estimated})
		}
	}
	share := func(of float64) float64 { return math.Round(t.OnDemand*of*1e6) / 1e6 }
	add(model.OnDemand, m.onDemand, t.OnDemand, t.Estimated)
	if t.Spot == nil || m.foreign {
		add(model.Spot, m.spot, share(SpotEstimate), true)
	} else {
		add(model.Spot, m.spot, t.Spot[m.zone], false)
	}
	if b.options.Dedicated {
		add(model.OnDemand, m.dedicated, share(dedicatedEstimate), true)
	}
}

func (b *builder) addReserved(t *Type, m *market) {
	for _, r := range b.reservations {
		if r.InstanceType != t.Name || r.AvailabilityZone != m.zone {
			continue
		}
		o := model.Offering{
			Zone: m.zone, CapacityType: model.Reserved, Labels: maps.Clone(m.onDemand),
			StockID: r.ID, Stock: b.options.ReservationStock[r.ID],
		}
		o.Labels[karpv1.LabelCapacityType] = model.Reserved
		AddReservationLabels(o.Labels, r)
		if r.State == awsv1.ReservationStateExpiring {
			o.Unavailable = "capacity block " + r.ID + " is about to end"
		}
		b.all = append(b.all, o)
	}
}
