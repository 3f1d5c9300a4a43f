package differential

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
)

func randomContainer(d dice, name string) corev1.Container {
	amounts := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(pick(d, "100m", "500m", "1", "1700m", "0", "3")),
		corev1.ResourceMemory: resource.MustParse(pick(d, "128Mi", "1Gi", "3Gi", "6Gi")),
	}
	c := corev1.Container{Name: name, Image: "pause", Resources: corev1.ResourceRequirements{Requests: amounts}}
	if d.oneIn(6) {
		c.Resources = corev1.ResourceRequirements{Limits: amounts}
	}
	if d.oneIn(12) {
		c.Ports = []corev1.ContainerPort{{
			ContainerPort: 80, HostPort: pick[int32](d, 80, 81), HostIP: pick(d, "", "10.0.0.1", "10.0.0.2"), Protocol: pick[corev1.Protocol](d, "", "UDP"),
		}}
	}
	return c
}

func randomDaemon(d dice, name string) corev1.PodTemplateSpec {
	t := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name}}}
	t.Spec.Containers = []corev1.Container{randomContainer(d, "main")}
	t.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(pick(d, "100m", "700m"))}}
	if d.oneIn(6) {
		t.Labels["group"] = "x"
	}
	if d.oneIn(2) {
		t.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if d.oneIn(3) {
		t.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: randomNodeSelector(d)}}
	}
	return t
}

func randomPod(d dice, app string) corev1.PodTemplateSpec {
	t := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}}
	if d.oneIn(2) {
		t.Labels["group"] = pick(d, "x", "y")
	}
	if d.oneIn(8) {
		t.Spec.Priority = new(int32(100))
	}
	addContainers(d, &t.Spec)
	addNodeRules(d, &t.Spec)
	addPodRules(d, &t.Spec, app)
	return t
}

func addContainers(d dice, spec *corev1.PodSpec) {
	spec.Containers = []corev1.Container{randomContainer(d, "main")}
	for i := 0; i < 2 && d.oneIn(8); i++ {
		c := randomContainer(d, fmt.Sprint("init-", i))
		if c.Ports = nil; d.oneIn(2) {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, c)
	}
	if r := &spec.Containers[0].Resources; r.Limits == nil && d.oneIn(15) {
		r.Limits = corev1.ResourceList{awsv1.ResourceNVIDIAGPU: resource.MustParse("1")}
	}
	if d.oneIn(10) {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pick(d, zones...)}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "shared", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	}
	if d.oneIn(8) {
		own := &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{}}
		spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "own", VolumeSource: corev1.VolumeSource{Ephemeral: own}})
	}
}

func randomNodeLabel(d dice) (key string, values []string) {
	key = pick(d, zoneKey, corev1.LabelArchStable, karpv1.LabelCapacityType, tierKey, teamKey, corev1.LabelInstanceTypeStable, hostKey)
	return key, map[string][]string{
		zoneKey: zones, corev1.LabelArchStable: {"amd64", "arm64"}, karpv1.LabelCapacityType: capacityTypes, tierKey: {"gold", "silver"},
		teamKey: {"a", "b", "d"}, corev1.LabelInstanceTypeStable: typeNames, hostKey: {"node-0", "node-1"},
	}[key]
}

func randomNodeTerm(d dice) (term corev1.NodeSelectorTerm) {
	for range d.between(1, 2) {
		key, values := randomNodeLabel(d)
		e := corev1.NodeSelectorRequirement{Key: key, Operator: pick[corev1.NodeSelectorOperator](d, "In", "NotIn", "Exists", "Gt", "Lt", "DoesNotExist")}
		switch e.Operator {
		case "In", "NotIn":
			e.Values = some(d, values)
		case "Gt", "Lt":
			e.Key, e.Values = awsv1.LabelInstanceCPU, []string{pick(d, "3", "5")}
		}
		term.MatchExpressions = append(term.MatchExpressions, e)
	}
	return term
}

func randomNodeSelector(d dice) *corev1.NodeSelector {
	selector := &corev1.NodeSelector{}
	for range d.between(1, 2) {
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, randomNodeTerm(d))
	}
	return selector
}

func affinityOf(spec *corev1.PodSpec) *corev1.Affinity {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	return spec.Affinity
}

func addNodeRules(d dice, spec *corev1.PodSpec) {
	if d.oneIn(6) {
		key, values := randomNodeLabel(d)
		spec.NodeSelector = map[string]string{key: pick(d, values...)}
	}
	var rules corev1.NodeAffinity
	if d.oneIn(5) {
		rules.RequiredDuringSchedulingIgnoredDuringExecution = randomNodeSelector(d)
		affinityOf(spec).NodeAffinity = &rules
	}
	if d.oneIn(8) {
		rules.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: randomNodeTerm(d)}}
		affinityOf(spec).NodeAffinity = &rules
	}
	if d.oneIn(3) {
		spec.Tolerations = []corev1.Toleration{pick(d,
			corev1.Toleration{Key: taintKey, Operator: corev1.TolerationOpExists},
			corev1.Toleration{Key: taintKey, Value: "yes", Effect: corev1.TaintEffectNoSchedule},
			corev1.Toleration{Key: taintKey, Value: "no"})}
	}
}

func randomTopologyKey(d dice) string {
	if d.oneIn(5) {
		return pick(d, karpv1.LabelCapacityType, teamKey, tierKey, corev1.LabelArchStable)
	}
	return pick(d, zoneKey, hostKey)
}

// randomPodSelector most often selects the pod's own app.
func randomPodSelector(d dice, app string) *metav1.LabelSelector {
	switch {
	case d.oneIn(5):
		return &metav1.LabelSelector{MatchLabels: map[string]string{"group": pick(d, "x", "y")}}
	case d.oneIn(6):
		app = fmt.Sprint("app-", d.between(0, 3))
	case d.oneIn(15):
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: "group", Operator: pick(d, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)},
		}}
	case d.oneIn(30):
		return pick(d, nil, &metav1.LabelSelector{})
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func randomPodTerms(d dice, app string) *corev1.PodAffinity {
	var terms corev1.PodAffinity
	for more := true; more; more = len(terms.RequiredDuringSchedulingIgnoredDuringExecution) < 2 && d.oneIn(5) {
		term := corev1.PodAffinityTerm{TopologyKey: randomTopologyKey(d), LabelSelector: randomPodSelector(d, app)}
		if d.oneIn(8) {
			term.NamespaceSelector = pick(d, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"name": "other"}})
		} else if d.oneIn(10) {
			term.Namespaces = some(d, namespaces)
		}
		if d.oneIn(4) {
			terms.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}}
		} else {
			terms.RequiredDuringSchedulingIgnoredDuringExecution = append(terms.RequiredDuringSchedulingIgnoredDuringExecution, term)
		}
	}
	return &terms
}

func addPodRules(d dice, spec *corev1.PodSpec, app string) {
	if d.oneIn(5) {
		affinityOf(spec).PodAntiAffinity = (*corev1.PodAntiAffinity)(randomPodTerms(d, app))
	}
	if d.oneIn(7) {
		affinityOf(spec).PodAffinity = randomPodTerms(d, app)
	}
	for len(spec.TopologySpreadConstraints) < 2 && d.oneIn(3) {
		c := randomSpread(d, app)
		if others := spec.TopologySpreadConstraints; len(others) > 0 && others[0].TopologyKey == c.TopologyKey {
			return
		}
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, c)
	}
}

func randomSpread(d dice, app string) corev1.TopologySpreadConstraint {
	c := corev1.TopologySpreadConstraint{
		TopologyKey: randomTopologyKey(d), MaxSkew: int32(d.between(1, 2)), WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: randomPodSelector(d, app),
	}
	if d.oneIn(5) {
		c.WhenUnsatisfiable = corev1.ScheduleAnyway
	} else if d.oneIn(6) {
		c.MinDomains = new(int32(d.between(2, 4)))
	}
	if d.oneIn(6) {
		c.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
	}
	if d.oneIn(6) {
		c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	if c.LabelSelector != nil && c.LabelSelector.MatchLabels["app"] != "" && d.oneIn(8) {
		c.MatchLabelKeys = []string{"group"}
	}
	return c
}
