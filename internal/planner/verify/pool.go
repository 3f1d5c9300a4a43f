package verify

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"joiner.dev/joiner/internal/model"
)

// shop is a pool with its custom labels chosen. It remembers the offerings that have passed.
type shop struct {
	pool     *model.Pool
	custom   map[string]string
	types    map[*model.InstanceType]bool
	machines map[*model.Offering]*machine
}

type shopKey struct {
	pool   *model.Pool
	custom string
}

func (c *checker) shopFor(n *model.NewNode) (*shop, error) {
	key := shopKey{pool: n.Pool}
	if len(n.Labels) > 0 {
		key.custom = fmt.Sprintf("%q", n.Labels)
	}
	if s := c.shops[key]; s != nil {
		return s, nil
	}
	for _, label := range slices.Sorted(maps.Keys(n.Labels)) {
		if option := optionOf(n.Pool, label); option != nil && !slices.Contains(option.Values, n.Labels[label]) {
			return nil, fmt.Errorf("pool %s cannot launch with %s=%s", n.Pool.Name, label, n.Labels[label])
		}
		if !isCustom(n.Pool, label) {
			return nil, fmt.Errorf("%s is not a custom label of pool %s", label, n.Pool.Name)
		}
	}
	s := &shop{pool: n.Pool, custom: n.Labels, machines: map[*model.Offering]*machine{}}
	s.types = make(map[*model.InstanceType]bool, len(n.Pool.Types))
	for _, t := range n.Pool.Types {
		s.types[t] = true
	}
	c.shops[key] = s
	return s, nil
}

func optionOf(pool *model.Pool, key string) *model.LaunchOption {
	for i := range pool.LaunchOptions {
		if pool.LaunchOptions[i].Key == key {
			return &pool.LaunchOptions[i]
		}
	}
	return nil
}

// sells reports whether a choice is one of its type's offerings. An unusual launch is only on demand, and has a surcharge.
func (s *shop) sells(choice model.Choice) bool {
	unusual, bought := s.pool.IsUnusual(s.custom), choice.Offering
	for i := range choice.Type.Offerings {
		o := &choice.Type.Offerings[i]
		if !unusual && o == bought {
			return true
		}
		if !unusual || o.CapacityType != model.OnDemand {
			continue
		}
		dearer := *o
		dearer.Price, dearer.Estimated = o.Price*model.UnusualSurcharge, true
		if reflect.DeepEqual(&dearer, bought) {
			return true
		}
	}
	return false
}

// isCustom reports whether the planner may choose a label's value: it is a launch option, or the pool has a requirement on it and nothing sets it.
func isCustom(pool *model.Pool, key string) bool {
	if optionOf(pool, key) != nil {
		return true
	}
	_, set := pool.Labels[key]
	if set || model.IsMachineLabel(key) || !slices.ContainsFunc(pool.Requirements, func(r model.Requirement) bool { return r.Key == key }) {
		return false
	}
	for _, t := range pool.Types {
		if _, set := t.Labels[key]; set {
			return false
		}
		for i := range t.Offerings {
			if _, set := t.Offerings[i].Labels[key]; set {
				return false
			}
		}
	}
	return true
}

// buy returns the machine that a choice gives, if the pool may launch it.
func (c *checker) buy(s *shop, choice model.Choice) (*machine, error) {
	if m := s.machines[choice.Offering]; m != nil && m.offered == choice {
		return m, nil
	}
	m := newMachine(s.pool, s.custom, choice)
	if !s.types[choice.Type] || !s.sells(choice) {
		return nil, m.blame(errors.New("the pool does not offer it"))
	}
	if speed := choice.Type.Speed; speed != 0 && speed < s.pool.MinSpeed {
		return nil, fmt.Errorf("its speed is %g, and the pool's least is %g", speed, s.pool.MinSpeed)
	}
	if why := choice.Offering.Unavailable; why != "" {
		return nil, m.blame(fmt.Errorf("it is unavailable: %s", why))
	}
	if r := brokenRequirement(s.pool, m); r != nil {
		return nil, m.blame(fmt.Errorf("it breaks the pool's requirement %s %s %v", r.Key, r.Operator, r.Values))
	}
	c.addDaemons(m, nil)
	s.machines[choice.Offering] = m
	return m, nil
}

func brokenRequirement(pool *model.Pool, m *machine) *model.Requirement {
	for i := range pool.Requirements {
		r := &pool.Requirements[i]
		if value, has := m.label(r.Key); !holds(r, value, has) {
			return r
		}
	}
	return nil
}

func holds(r *model.Requirement, value string, has bool) bool {
	switch r.Operator {
	case "Exists", "DoesNotExist":
		return has == (r.Operator == "Exists")
	case "In", "NotIn":
		return (has && slices.Contains(r.Values, value)) == (r.Operator == "In")
	}
	number, err := strconv.Atoi(value)
	if err != nil || len(r.Values) != 1 {
		return false
	}
	bound, err := strconv.Atoi(r.Values[0])
	if err != nil {
		return false
	}
	switch r.Operator {
	case "Gt":
		return number > bound
	case "Gte":
		return number >= bound
	case "Lt":
		return number < bound
	case "Lte":
		return number <= bound
	}
	return false
}

func minValues(pool *model.Pool, machines []*machine) error {
	for _, r := range pool.Requirements {
		var values []string
		for i := 0; i < len(machines) && len(values) < r.MinValues; i++ {
			if value, has := machines[i].label(r.Key); has && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		if len(values) < r.MinValues {
			return fmt.Errorf("its choices have %d values of %s, and minValues is %d", len(values), r.Key, r.MinValues)
		}
	}
	return nil
}

// limits checks each pool's limits, supposing that every launch receives its largest choice.
// A limit that is already exceeded is the plan's fault only if the plan adds to it.
func limits(s *model.Snapshot, p *model.Plan) error {
	for _, pool := range s.Pools {
		for _, name := range slices.Sorted(maps.Keys(pool.Limits)) {
			amount := func(capacity model.Resources) int64 {
				if name == model.Nodes {
					return 1
				}
				return capacity.Get(name)
			}
			var before, added int64
			for _, n := range s.Nodes {
				if n.Pool == pool.Name && n.Phase != model.Leaving {
					before += amount(n.Capacity)
				}
			}
			for _, n := range p.Nodes {
				var most int64
				for i := 0; n.Pool == pool && i < len(n.Choices); i++ {
					most = max(most, amount(n.Choices[i].Type.Capacity))
				}
				added += most
			}
			if added > 0 && before+added > pool.Limits[name] {
				return fmt.Errorf("pool %s may reach %s of %s, above its limit of %s", pool.Name,
					quantity(name, before+added), name, quantity(name, pool.Limits[name]))
			}
		}
	}
	return nil
}

// replicas checks that static pools grow only to their number, whatever is pending.
func replicas(s *model.Snapshot, p *model.Plan) error {
	count := map[string]int{}
	for _, n := range s.Nodes {
		if n.Phase != model.Leaving {
			count[n.Pool]++
		}
	}
	for _, n := range p.Nodes {
		if count[n.Pool.Name]++; n.Pool.Replicas != nil && count[n.Pool.Name] > *n.Pool.Replicas {
			return fmt.Errorf("new node %s: pool %s is static, with %d replicas", n.Name, n.Pool.Name, *n.Pool.Replicas)
		}
	}
	return nil
}

func quantity(name string, value int64) string {
	q := model.QuantityOf(name, value)
	return q.String()
}

// stock checks that each finite supply lasts even if every launch that may draw on it does.
func stock(p *model.Plan) error {
	drawn := map[string]int{}
	for _, n := range p.Nodes {
		var counted []string
		for _, choice := range n.Choices {
			id := choice.Offering.StockID
			if id == "" || slices.Contains(counted, id) {
				continue
			}
			counted = append(counted, id)
			if drawn[id]++; drawn[id] > choice.Offering.Stock {
				return fmt.Errorf("new node %s may draw on %s, whose stock of %d is used up", n.Name, id, choice.Offering.Stock)
			}
		}
	}
	return nil
}
