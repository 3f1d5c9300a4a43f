package ingest

import (
	"fmt"
	"slices"
	"strings"

	"joiner.dev/joiner/internal/model"
)

// AvoidZonesAnnotation on a NodePool lists zones in which to buy nothing, such as "us-east-1a,us-east-1b". Unlike a requirement, it drifts no node.
const AvoidZonesAnnotation = "joiner.dev/avoid-zones"

// avoidZones makes those zones' offerings unavailable.
func avoidZones(p *model.Pool, annotations map[string]string, notes *warnings) {
	zones := strings.Fields(strings.ReplaceAll(annotations[AvoidZonesAnnotation], ",", " "))
	if len(zones) == 0 {
		return
	}
	why, found := fmt.Sprintf("the pool's annotation %s lists its zone", AvoidZonesAnnotation), map[string]bool{}
	p.Types = model.EditOfferings(p.Types, func(_ *model.InstanceType, o *model.Offering) bool {
		if !slices.Contains(zones, o.Zone) {
			return false
		}
		o.Unavailable, o.Short, found[o.Zone] = why, false, true
		return true
	})
	for _, zone := range zones {
		if !found[zone] && len(p.Types) > 0 {
			notes.add("NodePool %s: annotation %s lists %q, which is not a zone of its class", p.Name, AvoidZonesAnnotation, zone)
		}
	}
}
