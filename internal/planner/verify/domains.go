package verify

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/internal/model"
)

// domainsOf returns the domains that a rule spreads over: those with a node that it includes,
// and those in which a pool could launch a node for the pod.
func (n *census) domainsOf(r *rule) (map[string]bool, error) {
	pod := r.pod
	memo, err := json.Marshal([]any{
		r.TopologyKey, r.keys, r.honoursAffinity(), r.honoursTaints(), pod.NodeSelector, requiredAffinity(pod), pod.Tolerations, pod.VolumeTopology,
	})
	if known := n.domains[string(memo)]; known != nil || err != nil {
		return known, err
	}
	domains := map[string]bool{}
	for _, pool := range n.snapshot.Pools {
		if pool.NotReady == "" && pool.Replicas == nil && tolerates(pod, pool.Taints) {
			for _, custom := range customLabelings(pool, r) {
				n.addOffered(domains, r, pool, custom)
			}
		}
	}
	for _, h := range n.hosts {
		for _, m := range h.machines {
			if value, _ := m.label(r.TopologyKey); !domains[value] && n.includes(r, m) {
				domains[value] = true
			}
		}
	}
	n.domains[string(memo)] = domains
	return domains, nil
}

func (n *census) addOffered(domains map[string]bool, r *rule, pool *model.Pool, custom map[string]string) {
	unusual := pool.IsUnusual(custom)
	for _, t := range pool.Types {
		for i := range t.Offerings {
			o := &t.Offerings[i]
			if o.Unavailable != "" || o.StockID != "" && o.Stock <= 0 || r.TopologyKey == corev1.LabelTopologyZone && domains[o.Zone] {
				continue
			}
			if ruledOut(t, pool, r.pod) {
				break
			}
			m := newMachine(pool, custom, model.Choice{Type: t, Offering: o})
			value, _ := m.label(r.TopologyKey)
			sold := o.CapacityType == model.OnDemand || !unusual
			if !domains[value] && sold && brokenRequirement(pool, m) == nil && r.hasKeys(m) && n.selects(r.pod, m) && n.reachesVolumes(r.pod, m) {
				domains[value] = true
			}
		}
	}
}

// ruledOut spares a look at each offering where the type's own labels settle the matter, as they do for most types.
func ruledOut(t *model.InstanceType, pool *model.Pool, pod *model.PodClass) bool {
	for key, want := range pod.NodeSelector {
		if value, has := t.Labels[key]; has && value != want {
			return true
		}
	}
	for i := range pool.Requirements {
		if value, has := t.Labels[pool.Requirements[i].Key]; has && !holds(&pool.Requirements[i], value, true) {
			return true
		}
	}
	return false
}

// customLabelings returns each way to set a pool's custom labels that a rule's pod could tell apart.
func customLabelings(pool *model.Pool, r *rule) []map[string]string {
	labelings := []map[string]string{{}}
	var done []string
	requirements := slices.Clip(pool.Requirements)
	for _, option := range pool.LaunchOptions {
		requirements = append(requirements, model.Requirement{Key: option.Key, Operator: "In", Values: option.Values})
	}
	for _, requirement := range requirements {
		key := requirement.Key
		if slices.Contains(done, key) || !isCustom(pool, key) {
			continue
		}
		done = append(done, key)
		var next []map[string]string
		for _, setting := range settings(requirements, key, r) {
			for _, labeling := range labelings {
				extended := maps.Clone(labeling)
				if setting.exists {
					extended[key] = setting.value
				}
				next = append(next, extended)
			}
		}
		labelings = next
	}
	return labelings
}

// settings returns the values that a pool allows for a custom label, out of those that the pool or the pod names.
func settings(requirements []model.Requirement, key string, r *rule) []domain {
	candidates := []domain{{key: key}}
	mentioned := slices.Contains(r.keys, key)
	add := func(operator string, values ...string) {
		for _, value := range values {
			if number, err := strconv.Atoi(value); err == nil && operator == "Gt" {
				value = strconv.Itoa(number + 1)
			} else if err == nil && operator == "Lt" {
				value = strconv.Itoa(number - 1)
			}
			candidates = append(candidates, domain{key, value, true})
		}
	}
	if value, set := r.pod.NodeSelector[key]; set {
		mentioned = true
		add("In", value)
	}
	for _, e := range expressions(r.pod) {
		if e.Key == key {
			mentioned = true
			add(string(e.Operator), e.Values...)
		}
	}
	for _, q := range requirements {
		if q.Key == key {
			add(q.Operator, q.Values...)
		}
	}
	if key != r.TopologyKey {
		// Any other value, which makes no domain of its own.
		add("In", unnamed)
	}
	candidates = slices.DeleteFunc(candidates, func(d domain) bool {
		return slices.ContainsFunc(requirements, func(q model.Requirement) bool { return q.Key == key && !holds(&q, d.value, d.exists) })
	})
	if !mentioned {
		return candidates[:min(1, len(candidates))]
	}
	return candidates
}

func expressions(pod *model.PodClass) []corev1.NodeSelectorRequirement {
	selectors := pod.VolumeTopology
	if required := requiredAffinity(pod); required != nil {
		selectors = append(slices.Clip(selectors), *required)
	}
	var all []corev1.NodeSelectorRequirement
	for _, selector := range selectors {
		for _, term := range selector.NodeSelectorTerms {
			all = append(all, term.MatchExpressions...)
		}
	}
	return all
}
