package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/internal/model"
)

// withOptions makes a custom label of each launch option that the pool or a pod mentions.
func withOptions(pool *model.Pool, custom []model.Requirement, pods []model.PodGroup) []model.Requirement {
	for _, option := range pool.LaunchOptions {
		isAbout := func(r model.Requirement) bool { return r.Key == option.Key }
		asked := slices.ContainsFunc(custom, isAbout) ||
			slices.ContainsFunc(pods, func(g model.PodGroup) bool { return Mentions(g.Class, option.Key) })
		if !asked {
			continue
		}
		custom = append(slices.Clip(custom), model.Requirement{Key: option.Key, Operator: "In", Values: option.Values})
		for _, r := range pool.Requirements {
			if isAbout(r) {
				custom = append(custom, r)
			}
		}
	}
	return custom
}

// Mentions reports whether any rule or preference of a pod reads a node label.
func Mentions(pod *model.PodClass, key string) bool {
	if _, selects := pod.NodeSelector[key]; selects {
		return true
	}
	if slices.ContainsFunc(pod.Spread, func(c corev1.TopologySpreadConstraint) bool { return c.TopologyKey == key }) {
		return true
	}
	if pod.Affinity == nil {
		return false
	}
	for _, term := range slices.Concat(requiredNodeTerms(pod), preferredNodeTerms(pod)) {
		if slices.ContainsFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool { return e.Key == key }) {
			return true
		}
	}
	a := affinitiesOf(pod)
	for _, term := range slices.Concat(a.near, a.apart, a.preferNear, a.preferApart) {
		if term.TopologyKey == key {
			return true
		}
	}
	return false
}

// dropUsual leaves to the offerings the labels that they have anyway, and notes whether the variant overrides one.
func (v *Variant) dropUsual() {
	for _, option := range v.pool.LaunchOptions {
		if option.Usual != "" && v.Labels[option.Key] == option.Usual {
			delete(v.Labels, option.Key)
		}
	}
	v.unusual = v.pool.IsUnusual(v.Labels)
}

// surcharged returns a choice at the price of an unusual launch.
func surcharged(c model.Choice) model.Choice {
	c.Offering = new(*c.Offering)
	c.Offering.Price, c.Offering.Estimated = c.Offering.Price*model.UnusualSurcharge, true
	return c
}
