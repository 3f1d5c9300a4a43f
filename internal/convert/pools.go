package convert

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
)

type provisionerSpec struct {
	Labels               map[string]string   `json:"labels"`
	Annotations          map[string]string   `json:"annotations"`
	Taints               []corev1.Taint      `json:"taints"`
	StartupTaints        []corev1.Taint      `json:"startupTaints"`
	Requirements         karpv1.Requirements `json:"requirements"`
	KubeletConfiguration *oldKubelet         `json:"kubeletConfiguration"`
	Provider             *inlineProvider     `json:"provider"`
	ProviderRef          oldReference        `json:"providerRef"`
	Weight               int32               `json:"weight"`
	Limits               struct {
		Resources corev1.ResourceList `json:"resources"`
	} `json:"limits"`
	Consolidation struct {
		Enabled bool `json:"enabled"`
	} `json:"consolidation"`
	TTLSecondsAfterEmpty   *uint64 `json:"ttlSecondsAfterEmpty"`
	TTLSecondsUntilExpired *uint64 `json:"ttlSecondsUntilExpired"`
}

type inlineProvider struct {
	metav1.TypeMeta
	nodeTemplateSpec
}

type oldReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (r oldReference) v1() karpv1.NodeClassReference {
	group, _, _ := strings.Cut(r.APIVersion, "/")
	ref := karpv1.NodeClassReference{Group: cmp.Or(group, awsv1.Group), Kind: cmp.Or(r.Kind, awsv1.Kind), Name: r.Name}
	if ref.Kind == "AWSNodeTemplate" {
		ref.Group, ref.Kind = awsv1.Group, awsv1.Kind
	}
	return ref
}

func newPool(meta metav1.ObjectMeta) *karpv1.NodePool {
	return &karpv1.NodePool{TypeMeta: metav1.TypeMeta{APIVersion: karpv1.GroupVersion.String(), Kind: "NodePool"}, ObjectMeta: meta}
}

func (c *Converted) readProvisioner(options Options) error {
	meta, old, err := decode[provisionerSpec](c.Source)
	if err != nil {
		return err
	}
	c.Pool = newPool(meta)
	spec := &c.Pool.Spec
	spec.Template.Metadata = karpv1.TemplateMetadata{Labels: old.Labels, Annotations: c.nodeAnnotations("spec.annotations", old.Annotations)}
	spec.Template.Spec = karpv1.NodeClaimTemplateSpec{
		NodeClassRef: old.ProviderRef.v1(), Taints: old.Taints, StartupTaints: old.StartupTaints,
		Requirements: c.withImplied(c.requirements("spec.requirements", old.Requirements), old.Labels),
	}
	spec.Limits = old.Limits.Resources
	if old.Weight != 0 {
		spec.Weight = &old.Weight
	}
	c.setExpiry("spec.ttlSecondsUntilExpired", seconds(old.TTLSecondsUntilExpired))
	c.setScaleIn(&old)
	c.readKubelet("spec.kubeletConfiguration", old.KubeletConfiguration)
	switch {
	case old.Provider != nil && old.ProviderRef.Name != "":
		return c.Source.FieldErrorf("spec.provider", "set provider or providerRef, not both")
	case old.Provider != nil:
		c.inline = true
		c.addTemplateClass("spec.provider", metav1.ObjectMeta{Name: meta.Name}, &old.Provider.nodeTemplateSpec, options)
	case old.ProviderRef.Name == "":
		spec.Template.Spec.NodeClassRef.Name = meta.Name
		c.note(Problem, "spec.providerRef", "there is neither provider nor providerRef: the pool refers to an EC2NodeClass named %q, which you must write", meta.Name)
	}
	return nil
}

// seconds converts a time to live. Without one, nothing ever happened.
func seconds(ttl *uint64) karpv1.Duration {
	if ttl == nil || *ttl > uint64(math.MaxInt64/time.Second) {
		return karpv1.Never
	}
	return karpv1.NewDuration(time.Duration(*ttl) * time.Second)
}

func (c *Converted) setExpiry(field string, after karpv1.Duration) {
	c.Pool.Spec.Template.Spec.ExpireAfter = after
	if after == karpv1.Never {
		c.note(Change, field, "nodes did not expire: wrote expireAfter: Never, as v1's default is 720h")
		return
	}
	c.note(Change, field, "nodes still expire after %s, but v1 drains them at once, without waiting for a replacement or a budget", after)
}

func (c *Converted) setScaleIn(old *provisionerSpec) {
	d := &c.Pool.Spec.Disruption
	d.ConsolidationPolicy, d.ConsolidateAfter = karpv1.ConsolidationPolicyWhenEmpty, seconds(old.TTLSecondsAfterEmpty)
	switch {
	case old.Consolidation.Enabled:
		d.ConsolidationPolicy, d.ConsolidateAfter = karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized, "0s"
		if old.TTLSecondsAfterEmpty != nil {
			c.note(Warning, "spec.ttlSecondsAfterEmpty", "dropped: it could not be combined with consolidation, which is kept")
		}
	case old.TTLSecondsAfterEmpty == nil:
		c.note(Change, "spec.ttlSecondsAfterEmpty", "nodes were never scaled in: wrote consolidateAfter: Never, as v1's default is to consolidate")
	}
	c.note(Change, "spec", "v1 also replaces nodes that drift from their pool, class or image, and by default disrupts at most 10%% of a pool at once; "+
		`the budget {nodes: "0", reasons: [Drifted]} stops such replacement`)
}

// requirements drops those that v1 cannot express. The result is never nil, since v1 needs the list.
func (c *Converted) requirements(field string, old karpv1.Requirements) karpv1.Requirements {
	kept := karpv1.Requirements{}
	for _, r := range old {
		if r.Key == labelInstancePods {
			c.note(Problem, field, "dropped a requirement: %s", instancePodsAdvice)
			continue
		}
		kept = append(kept, r)
	}
	return kept
}

// withImplied adds the requirements that v1alpha5 assumed where a Provisioner was silent.
func (c *Converted) withImplied(requirements karpv1.Requirements, labels map[string]string) karpv1.Requirements {
	named := map[string]bool{}
	for _, r := range requirements {
		named[karpv1.NormalizeLabel(r.Key)] = true
	}
	for key := range labels {
		named[karpv1.NormalizeLabel(key)] = true
	}
	implied := karpv1.Requirements{
		{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"linux"}},
		{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"amd64"}},
		{Key: karpv1.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: []string{karpv1.CapacityTypeOnDemand}},
	}
	implied = slices.DeleteFunc(implied, func(r karpv1.Requirement) bool { return named[r.Key] })
	if !named[corev1.LabelInstanceTypeStable] && !named[awsv1.LabelInstanceFamily] && !named[awsv1.LabelInstanceCategory] && !named[awsv1.LabelInstanceGeneration] {
		implied = append(implied,
			karpv1.Requirement{Key: awsv1.LabelInstanceCategory, Operator: corev1.NodeSelectorOpIn, Values: []string{"c", "m", "r"}},
			karpv1.Requirement{Key: awsv1.LabelInstanceGeneration, Operator: corev1.NodeSelectorOpGt, Values: []string{"2"}})
	}
	var added []string
	for _, r := range implied {
		added = append(added, r.Key+" "+string(r.Operator)+" "+strings.Join(r.Values, ","))
	}
	if added != nil {
		c.note(Change, "spec.requirements", "wrote out what v1alpha5 implied: %s", strings.Join(added, "; "))
	}
	return append(requirements, implied...)
}

func (c *Converted) nodeAnnotations(field string, annotations map[string]string) map[string]string {
	if value, found := annotations[annotationDoNotConsolidate]; found {
		delete(annotations, annotationDoNotConsolidate)
		annotations[karpv1.AnnotationDoNotDisrupt] = cmp.Or(annotations[karpv1.AnnotationDoNotDisrupt], value)
		c.note(Change, field, "%s is now %s, which also stops the replacement of drifted nodes", annotationDoNotConsolidate, karpv1.AnnotationDoNotDisrupt)
	}
	return annotations
}

type betaPoolSpec struct {
	Template struct {
		Metadata karpv1.TemplateMetadata `json:"metadata"`
		Spec     struct {
			NodeClassRef  oldReference        `json:"nodeClassRef"`
			Requirements  karpv1.Requirements `json:"requirements"`
			Taints        []corev1.Taint      `json:"taints"`
			StartupTaints []corev1.Taint      `json:"startupTaints"`
			Kubelet       *oldKubelet         `json:"kubelet"`
			// Resources appears in exports, and had to be empty.
			Resources struct{} `json:"resources"`
		} `json:"spec"`
	} `json:"template"`
	Disruption struct {
		karpv1.Disruption
		ExpireAfter karpv1.Duration `json:"expireAfter"`
	} `json:"disruption"`
	Limits corev1.ResourceList `json:"limits"`
	Weight *int32              `json:"weight"`
}

func (c *Converted) readBetaPool(Options) error {
	meta, old, err := decode[betaPoolSpec](c.Source)
	if err != nil {
		return err
	}
	c.Pool = newPool(meta)
	spec, template := &c.Pool.Spec, &old.Template.Spec
	spec.Limits, spec.Weight, spec.Disruption = old.Limits, old.Weight, old.Disruption.Disruption
	spec.Template.Metadata.Labels = old.Template.Metadata.Labels
	spec.Template.Metadata.Annotations = c.nodeAnnotations("spec.template.metadata.annotations", old.Template.Metadata.Annotations)
	spec.Template.Spec = karpv1.NodeClaimTemplateSpec{
		NodeClassRef: template.NodeClassRef.v1(), Taints: template.Taints, StartupTaints: template.StartupTaints,
		Requirements: c.requirements("spec.template.spec.requirements", template.Requirements),
	}
	if d := &spec.Disruption; d.ConsolidationPolicy == "" || d.ConsolidationPolicy == "WhenUnderutilized" {
		d.ConsolidationPolicy, d.ConsolidateAfter = karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized, cmp.Or(d.ConsolidateAfter, "0s")
	}
	c.setExpiry("spec.disruption.expireAfter", cmp.Or(old.Disruption.ExpireAfter, "720h"))
	c.readKubelet("spec.template.spec.kubelet", template.Kubelet)
	return nil
}
