package v1

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"joiner.dev/joiner/api/internal/check"
)

const awsGroup = "karpenter.k8s.aws"

// awsLabelPattern matches the labels that exist in awsGroup, as the CRDs' rules do.
var awsLabelPattern = regexp.MustCompile(`^karpenter[.]k8s[.]aws/(ec2nodeclass|capacity-reservation-(id|type|interruptible)|` +
	`placement-group-(id|partition)|instance-(tenancy|category|family|generation|size|hypervisor|memory|local-nvme|` +
	`capability-flex|encryption-in-transit-supported|cpu(-manufacturer|-sustained-clock-speed-mhz)?|` +
	`(ebs|network)-bandwidth|gpu-memory|(gpu|accelerator)-(name|manufacturer|count)))$`)

// enumeratedLabels are those whose values are few and fixed.
var enumeratedLabels = map[string][]string{
	LabelCapacityType:              {CapacityTypeOnDemand, CapacityTypeSpot, CapacityTypeReserved},
	awsGroup + "/instance-tenancy": {"default", "dedicated"},
}

// Validate returns the faults of the requirements at path.
func (rs Requirements) Validate(path *field.Path) field.ErrorList {
	var f check.Faults
	f.Required(path, rs != nil, "write [] to allow every machine")
	f.AtMost(path, len(rs), 100)
	for i, r := range rs {
		at := path.Index(i)
		validateLabelKey(&f, at.Child("key"), r.Key)
		f.Required(at.Child("operator"), r.Operator != "", "")
		f.OneOf(at.Child("operator"), string(r.Operator), "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")
		check.Between(&f, at.Child("minValues"), r.MinValues, 1, 50)
		r.validateValues(&f, at.Child("values"))
	}
	return field.ErrorList(f)
}

func validateLabelKey(f *check.Faults, path *field.Path, key string) {
	f.Syntax(path, key, validation.IsQualifiedName(key))
	switch domain, _, _ := strings.Cut(key, "/"); {
	case strings.HasSuffix(domain, Group):
		f.That(path, key, key == LabelCapacityType || key == LabelNodePool, "the domain "+Group+" is reserved, and has no such label")
	case strings.HasSuffix(domain, awsGroup):
		f.That(path, key, awsLabelPattern.MatchString(key), "the domain "+awsGroup+" is reserved, and has no such label")
	default:
		f.That(path, key, key != corev1.LabelHostname, "a node's hostname cannot be chosen")
	}
}

func (r Requirement) validateValues(f *check.Faults, path *field.Path) {
	switch r.Operator {
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt, NodeSelectorOpGte, NodeSelectorOpLte:
		bound, err := strconv.ParseInt(strings.Join(r.Values, ","), 10, 64)
		f.That(path, r.Values, err == nil && bound >= 0, "the operator "+string(r.Operator)+" needs exactly one value, a whole number of 0 or more")
		return
	case corev1.NodeSelectorOpIn:
		r.validateChoice(f, path)
	}
	for i, value := range r.Values {
		f.Syntax(path.Index(i), value, validation.IsValidLabelValue(value))
	}
}

func (r Requirement) validateChoice(f *check.Faults, path *field.Path) {
	if len(r.Values) == 0 {
		f.Required(path, false, "the operator In needs at least one value")
		return
	}
	usable := r.Values
	if known, ok := enumeratedLabels[r.Key]; ok {
		usable = slices.DeleteFunc(slices.Clone(usable), func(v string) bool { return !slices.Contains(known, v) })
		f.That(path, r.Values, len(usable) > 0, "the values of "+r.Key+" are "+strings.Join(known, ", "))
	}
	f.That(path, r.Values, r.MinValues == nil || *r.MinValues <= len(usable), "minValues cannot exceed the number of values")
}
