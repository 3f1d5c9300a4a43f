package ingest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/record/order"
)

// Machine is all that is known of one node. At least one of Node and Claim is set; the rest is optional.
type Machine struct {
	Node    *corev1.Node
	Claim   *karpv1.NodeClaim
	CSINode *storagev1.CSINode
	// Pool prices the node, and says what a claim that is not launched may receive.
	Pool *model.Pool
	// Choices overrides what such a claim may receive: its stored order, or else what its requirements allow.
	Choices []model.Choice
}

// Node converts a machine. The caller adds its pods.
// A node that has a pool's label but no claim gets a Pool, so that it counts against the limits, and no Claim.
func Node(m Machine) *model.Node {
	n := &model.Node{Phase: m.phase(), Labels: map[string]string{}}
	if m.Claim != nil {
		m.readClaim(n)
	}
	if m.Node != nil {
		m.readNode(n)
	}
	if n.Phase == model.Starting {
		n.Labels[model.RegisteredLabel], n.Labels[model.InitializedLabel] = "true", "true"
	}
	if n.Labels[corev1.LabelHostname] == "" {
		n.Labels[corev1.LabelHostname] = n.Name
	}
	n.Taints = m.taints(n.Phase)
	n.Pool = n.Labels[karpv1.LabelNodePool]
	n.InstanceType = cmp.Or(n.Labels[corev1.LabelInstanceTypeStable], n.InstanceType)
	n.Zone = cmp.Or(n.Labels[corev1.LabelTopologyZone], n.Zone)
	n.CapacityType = cmp.Or(n.Labels[karpv1.LabelCapacityType], n.CapacityType)
	m.readOffering(n)
	m.readVolumeLimits(n)
	return n
}

// Node converts a machine, and counts its free local volumes.
func (x *Index) Node(m Machine) *model.Node {
	n := Node(m)
	x.local.limit(n)
	return n
}

func (m *Machine) phase() model.Phase {
	switch {
	case m.Claim != nil && m.Claim.DeletionTimestamp != nil:
		return model.Leaving
	case m.Node == nil && m.initialized():
		// The Node is gone, or the input lacks it.
		return model.NotReady
	case m.Node == nil:
		return model.Starting
	case m.Node.DeletionTimestamp != nil:
		return model.Leaving
	case slices.ContainsFunc(m.Node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == karpv1.TaintKeyDisrupted }):
		return model.Leaving
	case !m.initialized():
		return model.Starting
	}
	if IsReady(m.Node) {
		return model.Ready
	}
	if m.Node.UID == "" && len(m.Node.Status.Conditions) == 0 {
		// Written by hand, to ask what fits on it.
		return model.Ready
	}
	return model.NotReady
}

// IsReady reports whether a node's kubelet says that it is ready.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func (m *Machine) initialized() bool {
	return m.Claim == nil || meta.IsStatusConditionTrue(m.Claim.Status.Conditions, karpv1.ConditionInitialized) ||
		m.Node != nil && m.Node.Labels[karpv1.LabelInitialized] == "true"
}

func (m *Machine) readClaim(n *model.Node) {
	claim := m.Claim
	n.Name, n.Claim, n.Lifecycle = claim.Name, claim.Name, m.lifecycle()
	n.Created, n.LastPodEvent = claim.CreationTimestamp.Time, claim.Status.LastPodEventTime.Time
	n.HasGracePeriod = claim.Spec.TerminationGracePeriod != ""
	n.DoNotDisrupt = claim.Annotations[karpv1.AnnotationDoNotDisrupt] == "true"
	if c := meta.FindStatusCondition(claim.Status.Conditions, karpv1.ConditionDrifted); c != nil && c.Status == "True" {
		n.Drift = cmp.Or(c.Reason, karpv1.ConditionDrifted)
	}
	if c := meta.FindStatusCondition(claim.Status.Conditions, karpv1.ConditionRegistered); c != nil && c.Status == "True" {
		n.Joined = c.LastTransitionTime.Time
	}
	n.Ending = n.Phase == model.Leaving && (!m.initialized() || meta.IsStatusConditionTrue(claim.Status.Conditions, karpv1.ConditionInstanceTerminating))
	n.Capacity, n.Allocatable = model.ResourcesOf(claim.Status.Capacity), model.ResourcesOf(claim.Status.Allocatable)
	if m.Node == nil && len(claim.Status.Allocatable) == 0 {
		assumeAnyOf(n, m.choices(), model.ResourcesOf(claim.Spec.Resources.Requests))
	}
	maps.Copy(n.Labels, claim.Labels)
}

func (m *Machine) choices() []model.Choice {
	if m.Choices != nil || m.Pool == nil {
		return m.Choices
	}
	if stored := order.Choices(m.Claim, m.Pool); len(stored) > 0 {
		return stored
	}
	return Choices(m.Claim, m.Pool)
}

// assumeAnyOf describes a node that is not launched by what holds whichever choice it receives.
func assumeAnyOf(n *model.Node, choices []model.Choice, requests model.Resources) {
	if len(choices) == 0 {
		return
	}
	first := choices[0]
	n.InstanceType, n.Zone, n.CapacityType = first.Type.Name, first.Offering.Zone, first.Offering.CapacityType
	n.Labels = merged(first.Type.Labels, first.Offering.Labels)
	n.Allocatable, n.VolumeLimits = first.Type.Allocatable, map[string]int{}
	for _, c := range choices {
		c.Type = c.Type.Sized(requests)
		n.MostPrice = max(n.MostPrice, c.Offering.Price)
		maps.DeleteFunc(n.Labels, func(key, value string) bool {
			other, has := c.Offering.Labels[key]
			if !has {
				other, has = c.Type.Labels[key]
			}
			return !has || other != value
		})
		for name, amount := range c.Type.Capacity.All() {
			if amount > n.Capacity.Get(name) {
				n.Capacity = n.Capacity.With(name, amount)
			}
		}
		for name, amount := range n.Allocatable.All() {
			if less := c.Type.Allocatable.Get(name); less < amount {
				n.Allocatable = n.Allocatable.With(name, less)
			}
		}
		for driver, limit := range c.Type.VolumeLimits {
			if least, set := n.VolumeLimits[driver]; !set || limit < least {
				n.VolumeLimits[driver] = limit
			}
		}
	}
}

func (m *Machine) readNode(n *model.Node) {
	node := m.Node
	n.Name = node.Name
	n.Cordoned = node.Spec.Unschedulable && !m.held()
	n.DoNotDisrupt = n.DoNotDisrupt || node.Annotations[karpv1.AnnotationDoNotDisrupt] == "true"
	if n.Created.IsZero() {
		n.Created = node.CreationTimestamp.Time
	}
	allocatable := node.Status.Allocatable
	if len(allocatable) == 0 {
		allocatable = node.Status.Capacity
	}
	if m.initialized() {
		// From here on kube-scheduler sees only the Node, so the claim's promises no longer count.
		n.Capacity, n.Allocatable = model.Resources{}, model.Resources{}
		n.Labels = map[string]string{}
		if m.Claim != nil && m.Claim.Labels[karpv1.LabelNodePool] != "" {
			n.Labels[karpv1.LabelNodePool] = m.Claim.Labels[karpv1.LabelNodePool]
		}
	}
	maps.Copy(n.Labels, node.Labels)
	// A starting node reports no devices until their plug-ins run, so zeros leave the claim's figures in place.
	n.Capacity = overlaid(n.Capacity, node.Status.Capacity)
	n.Allocatable = overlaid(n.Allocatable, allocatable)
}

func overlaid(base model.Resources, list corev1.ResourceList) model.Resources {
	for name, amount := range model.ResourcesOf(list).All() {
		base = base.With(name, amount)
	}
	return base
}

// held reports whether the node is cordoned only so that pods can be steered to it.
func (m *Machine) held() bool {
	_, held := m.Node.Annotations[order.HeldAnnotation]
	return held
}

// taints returns those that will stay.
func (m *Machine) taints(phase model.Phase) []corev1.Taint {
	var taints []corev1.Taint
	if m.Node != nil {
		taints = slices.DeleteFunc(slices.Clone(m.Node.Spec.Taints), order.IsRunDownTaint)
		if !m.Node.Spec.Unschedulable || m.held() {
			taints = slices.DeleteFunc(taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
		}
	}
	if phase != model.Starting {
		return taints
	}
	taints = slices.DeleteFunc(taints, func(t corev1.Taint) bool { return isPassing(t) || hasTaint(m.Claim.Spec.StartupTaints, t) })
	if m.Node == nil || m.Node.Labels[karpv1.LabelRegistered] != "true" {
		for _, t := range m.Claim.Spec.Taints {
			if !hasTaint(taints, t) {
				taints = append(taints, t)
			}
		}
	}
	return taints
}

func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// isPassing reports whether a new node sheds this taint by itself.
func isPassing(t corev1.Taint) bool {
	switch t.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, karpv1.TaintKeyUnregistered, "node.cloudprovider.kubernetes.io/uninitialized":
		return true
	}
	return strings.HasPrefix(t.Key, "readiness.k8s.io/")
}

// readOffering prices the node, and takes from its instance type what the objects did not say.
func (m *Machine) readOffering(n *model.Node) {
	n.PriceUnknown = true
	if m.Pool == nil {
		return
	}
	n.Shifted = slices.Contains(m.Pool.ShiftedZones, n.Zone)
	t := findType(m.Pool.Types, n.InstanceType)
	if t == nil {
		return
	}
	n.Extras = m.Pool.Extras(t)
	if n.VolumeLimits == nil {
		n.VolumeLimits = t.VolumeLimits
	}
	unusual := m.Pool.IsUnusual(n.Labels)
	for i := range t.Offerings {
		o := &t.Offerings[i]
		sameMarket := o.Zone == n.Zone && o.CapacityType == cmp.Or(n.CapacityType, model.OnDemand)
		if sameMarket && sameReservation(o, n) && (unusual || sameTenancy(o, n)) {
			n.Price, n.PriceUnknown = o.Price, false
			if unusual {
				n.Price *= model.UnusualSurcharge
			}
			// Before launch this is only the likeliest offering, and its labels are no promise.
			if n.Phase == model.Starting && (m.Node != nil || len(m.Claim.Status.Allocatable) > 0) {
				n.Labels = merged(t.Labels, o.Labels, n.Labels)
			}
			return
		}
	}
}

func sameTenancy(o *model.Offering, n *model.Node) bool {
	tenancy, set := n.Labels[awsv1.LabelInstanceTenancy]
	return !set || o.CapacityType != model.OnDemand || tenancy == o.Labels[awsv1.LabelInstanceTenancy]
}

func sameReservation(o *model.Offering, n *model.Node) bool {
	id, set := n.Labels[awsv1.LabelCapacityReservationID]
	return !set || o.CapacityType != model.Reserved || id == o.Labels[awsv1.LabelCapacityReservationID]
}

// readVolumeLimits prefers what the drivers on the node report to the instance type's estimate.
func (m *Machine) readVolumeLimits(n *model.Node) {
	if m.CSINode == nil {
		return
	}
	n.VolumeLimits = merged(n.VolumeLimits)
	for _, driver := range m.CSINode.Spec.Drivers {
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			n.VolumeLimits[driver.Name] = int(*driver.Allocatable.Count)
		}
	}
}
