package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	solver "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

const aws = "karpenter.k8s.aws/"

// typeLabels are fewer than the AWS provider sets, which saves Karpenter work.
var typeLabels = []string{
	corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.LabelOSStable,
	aws + "instance-cpu", aws + "instance-memory", aws + "instance-category", aws + "instance-family", aws + "instance-generation",
	aws + "instance-size", aws + "instance-gpu-count", aws + "instance-gpu-manufacturer", aws + "instance-gpu-name", aws + "instance-local-nvme",
}

// EC2NodeClass exists only so that Karpenter recognises the NodePools as its own.
type EC2NodeClass struct{ v1.NodePool }

// DeepCopyObject implements runtime.Object.
func (c *EC2NodeClass) DeepCopyObject() runtime.Object { return &EC2NodeClass{*c.DeepCopy()} }

// cloud is a provider that lists instance types, and launches the cheapest that a claim allows.
type cloud struct {
	cloudprovider.CloudProvider
	types    []*cloudprovider.InstanceType
	launched map[string]int
}

func (c *cloud) Name() string                             { return "catalogue" }
func (c *cloud) GetSupportedNodeClasses() []status.Object { return []status.Object{&EC2NodeClass{}} }

func (c *cloud) GetInstanceTypes(context.Context, *v1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return slices.Clone(c.types), nil
}

// listedType is an entry of the types file.
type listedType struct {
	Name                  string
	Labels                map[string]string
	Capacity, Allocatable corev1.ResourceList
	// Prices are on demand, by zone.
	Prices map[string]float64
}

func readTypes(path string) (*cloud, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var listed []listedType
	if err := json.Unmarshal(text, &listed); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	scheme.Scheme.AddKnownTypes(schema.GroupVersion{Group: "karpenter.k8s.aws", Version: "v1"}, &EC2NodeClass{})
	cloudprovider.ReservationIDLabel = aws + "capacity-reservation-id"
	c := &cloud{launched: map[string]int{}}
	for _, t := range listed {
		c.types = append(c.types, t.instanceType())
	}
	return c, nil
}

func (t listedType) instanceType() *cloudprovider.InstanceType {
	zones := slices.Sorted(maps.Keys(t.Prices))
	it := &cloudprovider.InstanceType{
		Name: t.Name, Capacity: t.Capacity,
		Overhead:     &cloudprovider.InstanceTypeOverhead{KubeReserved: resources.Subtract(t.Capacity, t.Allocatable)},
		Requirements: scheduling.NewRequirements(label(corev1.LabelTopologyZone, zones...), label(v1.CapacityTypeLabelKey, v1.CapacityTypeOnDemand)),
	}
	for _, key := range typeLabels {
		it.Requirements.Add(label(key, t.Labels[key]))
	}
	for _, zone := range zones {
		// These are the six keys that the AWS provider puts on an offering.
		it.Offerings = append(it.Offerings, &cloudprovider.Offering{Price: t.Prices[zone], Available: true, Requirements: scheduling.NewRequirements(
			label(v1.CapacityTypeLabelKey, v1.CapacityTypeOnDemand), label(corev1.LabelTopologyZone, zone), label("topology.k8s.aws/zone-id", "id-"+zone),
			label(cloudprovider.ReservationIDLabel), label(aws+"capacity-reservation-type"), label(aws+"capacity-reservation-interruptible"),
		)})
	}
	// A running controller has this cached already.
	it.Allocatable()
	return it
}

// label is "key In values", or "key DoesNotExist" for no value.
func label(key string, values ...string) *scheduling.Requirement {
	v1.WellKnownLabels.Insert(key)
	if len(values) == 0 || values[0] == "" {
		return scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist)
	}
	return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
}

// machine is a launched claim. Its JSON has the form of a node in the output of `joiner plan`.
type machine struct {
	Pool         string     `json:"pool"`
	InstanceType string     `json:"instanceType"`
	Zone         string     `json:"zone"`
	CapacityType string     `json:"capacityType"`
	HourlyPrice  float64    `json:"hourlyPrice"`
	Groups       []podGroup `json:"pods"`

	kind *cloudprovider.InstanceType
	pods []*corev1.Pod
}

type podGroup struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Count     int    `json:"count"`
}

// launch picks what a lowest-price fleet request would start, in the least used zone.
func (c *cloud) launch(claim *solver.NodeClaim) (*machine, error) {
	m := &machine{Pool: claim.NodePoolName, CapacityType: v1.CapacityTypeOnDemand, pods: claim.Pods}
	for _, it := range claim.InstanceTypeOptions {
		for _, o := range it.Offerings.Available().Compatible(claim.Requirements) {
			order := cmp.Or(cmp.Compare(o.Price, m.HourlyPrice), cmp.Compare(it.Name, m.InstanceType), cmp.Compare(c.launched[o.Zone()], c.launched[m.Zone]))
			if m.kind == nil || order < 0 {
				m.InstanceType, m.Zone, m.HourlyPrice, m.kind = it.Name, o.Zone(), o.Price, it
			}
		}
	}
	if m.kind == nil {
		return nil, errors.New("a claim has no type that can be launched")
	}
	c.launched[m.Zone]++
	for _, p := range m.pods {
		workload := p.OwnerReferences[0].Name
		at := slices.IndexFunc(m.Groups, func(g podGroup) bool { return g.Namespace == p.Namespace && g.Workload == workload })
		if at < 0 {
			at, m.Groups = len(m.Groups), append(m.Groups, podGroup{Namespace: p.Namespace, Workload: workload})
		}
		m.Groups[at].Count++
	}
	return m, nil
}
