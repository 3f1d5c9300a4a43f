package ec2

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	"joiner.dev/joiner/internal/model"
)

const (
	// shunFor is how long an offering is avoided after EC2 could not supply it.
	shunFor = 3 * time.Minute
	// holdFor is how long a launch is taken to be missing from AWS's counts. Pods take their addresses after the boot.
	holdFor = 2 * time.Minute
)

// supply tracks what is scarce: offerings that failed, subnets' addresses and reservations' instances.
type supply struct {
	// changed is called, with no lock held, when an offering may have become available or unavailable.
	changed func()

	mu      sync.Mutex
	shunned map[shortage]shun
	// free is AWS's last count for each subnet and reservation.
	free map[string]int
	// holds are what launches take from those counts, by claim.
	holds map[string]hold
	// cramped marks the subnets that were too small for a launch, until when.
	cramped map[string]time.Time
}

// shortage names offerings that cannot be had. An empty field matches all.
type shortage struct {
	instanceType, zone, capacityType string
	// within is the placement group or reservation to which the shortage is confined.
	within string
	// quota is a family of types that share a vCPU quota.
	quota string
	// subnet, alone, names one that EC2 found to be full.
	subnet string
}

type shun struct {
	until  time.Time
	reason string
	// fromCPU spares the types that are smaller than the one that broke a quota.
	fromCPU int64
}

type hold struct {
	// subnets has several elements while it is not known which zone EC2 will choose.
	subnets     []string
	addresses   int
	reservation string
	since       time.Time
	launched    bool
}

func newSupply(changed func()) *supply {
	return &supply{
		changed: changed, shunned: map[shortage]shun{}, free: map[string]int{}, holds: map[string]hold{}, cramped: map[string]time.Time{},
	}
}

func (s *supply) shun(what shortage, reason string, fromCPU int64) {
	s.mu.Lock()
	if old, found := s.shunned[what]; found {
		fromCPU = min(fromCPU, old.fromCPU)
	}
	s.shunned[what] = shun{until: time.Now().Add(shunFor), reason: reason, fromCPU: fromCPU}
	s.mu.Unlock()
	s.changed()
}

// expire forgets what has grown old.
func (s *supply) expire(now time.Time) {
	s.mu.Lock()
	before := len(s.shunned) + len(s.cramped)
	maps.DeleteFunc(s.shunned, func(_ shortage, v shun) bool { return now.After(v.until) })
	maps.DeleteFunc(s.cramped, func(_ string, until time.Time) bool { return now.After(until) })
	changed := len(s.shunned)+len(s.cramped) != before
	maps.DeleteFunc(s.holds, func(_ string, h hold) bool {
		old := now.Sub(h.since) > holdFor
		changed = changed || old && h.reservation != ""
		return old
	})
	s.mu.Unlock()
	if changed {
		s.changed()
	}
}

// countAddresses records a subnet's free addresses.
func (s *supply) countAddresses(subnet string, free int) {
	s.mu.Lock()
	old := s.free[subnet]
	s.free[subnet] = free
	_, cramped := s.cramped[subnet]
	s.mu.Unlock()
	if (old == 0) != (free == 0) || cramped && old != free {
		s.changed()
	}
}

// countStock records a reservation's free instances, which include every launch confirmed before it was asked.
func (s *supply) countStock(reservation string, free int, asked time.Time) {
	s.mu.Lock()
	before := s.stockLeft(reservation)
	s.free[reservation] = free
	for claim, h := range s.holds {
		if h.reservation == reservation && h.launched && h.since.Before(asked) {
			h.reservation = ""
			s.holds[claim] = h
		}
	}
	changed := s.stockLeft(reservation) != before
	s.mu.Unlock()
	if changed {
		s.changed()
	}
}

func (s *supply) stock(reservations []awsv1.CapacityReservation) map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	stock := map[string]int{}
	for _, r := range reservations {
		stock[r.ID] = s.stockLeft(r.ID)
	}
	return stock
}

func (s *supply) stockLeft(reservation string) int {
	left := s.free[reservation]
	for _, h := range s.holds {
		if h.reservation == reservation {
			left--
		}
	}
	return max(left, 0)
}

// room is a subnet with the addresses that it has for certain, and those that it has if every undecided launch lands in it.
type room struct {
	awsv1.Subnet
	certain, worst int
}

// roomiest gives the best subnet of each zone.
func (s *supply) roomiest(subnets []awsv1.Subnet) map[string]room {
	best := map[string]room{}
	for _, subnet := range subnets {
		r := room{Subnet: subnet}
		if _, full := s.shunned[shortage{subnet: subnet.ID}]; !full {
			r.certain, r.worst = s.free[subnet.ID], s.free[subnet.ID]
		}
		for _, h := range s.holds {
			if slices.Contains(h.subnets, subnet.ID) {
				r.worst -= h.addresses
				if len(h.subnets) == 1 {
					r.certain -= h.addresses
				}
			}
		}
		if other, found := best[subnet.Zone]; !found || r.certain+r.worst > other.certain+other.worst {
			best[subnet.Zone] = r
		}
	}
	return best
}

// claimed is what one launch may use.
type claimed struct {
	choices []model.Choice
	subnets map[string]awsv1.Subnet
}

// claim narrows choices of one capacity type to those that have room, and holds that room for a claim.
// Of reserved choices it takes only the first that has stock, because a template names one reservation.
func (s *supply) claim(owner string, r *resolved, choices []model.Choice, addresses int) claimed {
	s.mu.Lock()
	delete(s.holds, owner)
	rooms, got := s.roomiest(r.class.Status.Subnets), claimed{subnets: map[string]awsv1.Subnet{}}
	h := hold{addresses: addresses, since: time.Now()}
	var tooSmall []string
	for _, c := range choices {
		best, reservation := rooms[c.Offering.Zone], c.Offering.StockID
		if best.certain < addresses {
			tooSmall = append(tooSmall, best.ID)
			continue
		}
		if reservation != "" && (h.reservation != "" || s.stockLeft(reservation) == 0) {
			continue
		}
		got.choices, got.subnets[best.Zone], h.reservation = append(got.choices, c), best.Subnet, reservation
	}
	for _, subnet := range got.subnets {
		h.subnets = append(h.subnets, subnet.ID)
	}
	if len(got.choices) > 0 {
		s.holds[owner] = h
	}
	for _, subnet := range tooSmall {
		s.cramped[subnet] = time.Now().Add(shunFor)
	}
	s.mu.Unlock()
	if len(tooSmall) > 0 || h.reservation != "" {
		s.changed()
	}
	return got
}

// settle narrows a claim's hold to the subnet that its instance went to. With no subnet, it releases the hold.
func (s *supply) settle(owner, subnet string) {
	s.mu.Lock()
	h, held := s.holds[owner]
	delete(s.holds, owner)
	if held && subnet != "" {
		h.subnets, h.launched, h.since = []string{subnet}, true, time.Now()
		s.holds[owner] = h
	}
	s.mu.Unlock()
	if h.reservation != "" && subnet == "" {
		s.changed()
	}
}

// markUnavailable says on each offering why it cannot be bought just now, if there is a reason.
func (s *supply) markUnavailable(r *resolved, types []*model.InstanceType) {
	s.mu.Lock()
	defer s.mu.Unlock()
	cramped := map[string]room{}
	for zone, best := range s.roomiest(r.class.Status.Subnets) {
		free, counted := s.free[best.ID]
		_, full := s.shunned[shortage{subnet: best.ID}]
		if _, failed := s.cramped[best.ID]; failed || full || counted && free == 0 {
			cramped[zone] = best
		}
	}
	if len(s.shunned)+len(cramped) == 0 {
		return
	}
	for _, it := range types {
		for i := range it.Offerings {
			o := &it.Offerings[i]
			if o.Unavailable == "" {
				o.Unavailable = s.shunReason(it, o, r.group.id)
			}
			// Smaller nodes may still fit in a zone where a large one did not.
			if best, found := cramped[o.Zone]; found && o.Unavailable == "" && r.addressesFor(it.Capacity.Pods) > best.certain {
				o.Unavailable = fmt.Sprintf("the subnets in %s have too few free IP addresses (%s has %d)", o.Zone, best.ID, max(best.certain, 0))
			}
		}
	}
}

func (s *supply) shunReason(it *model.InstanceType, o *model.Offering, group string) string {
	if o.StockID != "" {
		return s.shunned[shortage{capacityType: model.Reserved, within: o.StockID}].reason
	}
	for _, what := range [...]shortage{
		{instanceType: it.Name, zone: o.Zone, capacityType: o.CapacityType},
		{instanceType: it.Name, zone: o.Zone, capacityType: o.CapacityType, within: group},
		{capacityType: o.CapacityType, quota: quotaOf(it)},
		{capacityType: o.CapacityType},
	} {
		if v, found := s.shunned[what]; found && it.Capacity.CPU >= v.fromCPU {
			return v.reason
		}
	}
	return ""
}

// quotaOf names the vCPU quota that a type counts against.
func quotaOf(it *model.InstanceType) string {
	switch category := it.Labels[awsv1.LabelInstanceCategory]; {
	case category == "vt" || category == "gr":
		return "g"
	case category == "im" || category == "is" || len(category) == 1 && strings.Contains("acdhimrtz", category):
		return "standard"
	default:
		return category
	}
}
