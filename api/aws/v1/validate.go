package v1

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"joiner.dev/joiner/api/internal/check"
)

// Default fills in what the API server would.
func (c *EC2NodeClass) Default() {
	m := cmp.Or(c.Spec.MetadataOptions, &MetadataOptions{})
	m.HTTPEndpoint = cmp.Or(m.HTTPEndpoint, "enabled")
	m.HTTPProtocolIPv6 = cmp.Or(m.HTTPProtocolIPv6, "disabled")
	m.HTTPPutResponseHopLimit = cmp.Or(m.HTTPPutResponseHopLimit, new(int64(1)))
	m.HTTPTokens = cmp.Or(m.HTTPTokens, "required")
	c.Spec.MetadataOptions = m
}

// Validate returns what the CRD would refuse, and grace periods that do not parse.
func (c *EC2NodeClass) Validate() field.ErrorList {
	var f check.Faults
	path, spec := field.NewPath("spec"), &c.Spec
	f.Required(path.Child("role"), spec.Role != "" || spec.InstanceProfile != "", "set role or instanceProfile")
	f.Forbid(path.Child("instanceProfile"), spec.Role != "" && spec.InstanceProfile != "", "set role or instanceProfile, not both")
	c.validateImages(&f, path)
	spec.validateSubnets(&f, path.Child("subnetSelectorTerms"))
	spec.validateSecurityGroups(&f, path.Child("securityGroupSelectorTerms"))
	spec.validateReservations(&f, path.Child("capacityReservationSelectorTerms"))
	spec.PlacementGroupSelector.validate(&f, path.Child("placementGroupSelector"))
	for _, key := range slices.Sorted(maps.Keys(spec.Tags)) {
		f.That(path.Child("tags"), key, key != "", "a tag's key cannot be empty")
		f.Forbid(path.Child("tags").Key(key), IsManagedTag(key), "the controller alone sets this tag")
	}
	spec.Kubelet.validate(&f, path.Child("kubelet"))
	spec.validateVolumes(&f, path.Child("blockDeviceMappings"))
	spec.validateInterfaces(&f, path.Child("networkInterfaces"))
	spec.ConnectionTracking.validate(&f, path.Child("connectionTracking"))
	spec.MetadataOptions.validate(&f, path.Child("metadataOptions"))
	f.OneOf(path.Child("instanceStorePolicy"), spec.InstanceStorePolicy, InstanceStorePolicyRAID0)
	check.NotNegative(&f, path.Child("ipPrefixCount"), spec.IPPrefixCount)
	if spec.CPUOptions != nil {
		f.OneOf(path.Child("cpuOptions", "nestedVirtualization"), spec.CPUOptions.NestedVirtualization, "enabled", "disabled")
	}
	return field.ErrorList(f)
}

// IsManagedTag reports whether a tag is the controller's own, which a class cannot set.
func IsManagedTag(key string) bool {
	return strings.HasPrefix(key, "kubernetes.io/cluster") ||
		slices.Contains([]string{TagEKSClusterName, TagNodePool, TagNodeClaim, TagNodeClass}, key)
}

var volumeSizePattern = regexp.MustCompile(`^(([1-9][0-9]{0,3}|[1-4][0-9]{4}|5[0-8][0-9]{3}|59000)Gi|` +
	`([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-3][0-9]{3}|64000)G|([1-9]|[1-5][0-7]|58)Ti|([1-9]|[1-5][0-9]|6[0-4])T)$`)

func (s *EC2NodeClassSpec) validateVolumes(f *check.Faults, list *field.Path) {
	f.AtMost(list, len(s.BlockDeviceMappings), 50)
	root := slices.IndexFunc(s.BlockDeviceMappings, BlockDeviceMapping.IsRoot)
	for i, m := range s.BlockDeviceMappings {
		f.Forbid(list.Index(i).Child("rootVolume"), m.IsRoot() && i != root, "only one mapping can be the rootVolume")
		if m.EBS == nil {
			continue
		}
		path, ebs := list.Index(i).Child("ebs"), m.EBS
		f.Required(path.Child("volumeSize"), ebs.VolumeSize != "" || ebs.SnapshotID != "", "a volume needs volumeSize or snapshotID")
		f.Matches(path.Child("volumeSize"), ebs.VolumeSize, volumeSizePattern, "write a whole number of Gi, G, Ti or T, up to 64T")
		f.OneOf(path.Child("volumeType"), ebs.VolumeType, "standard", "io1", "io2", "gp2", "sc1", "st1", "gp3")
		check.Between(f, path.Child("volumeInitializationRate"), ebs.VolumeInitializationRate, 100, 300)
		f.Required(path.Child("snapshotID"), ebs.VolumeInitializationRate == nil || ebs.SnapshotID != "", "volumeInitializationRate needs it")
	}
}

func (s *EC2NodeClassSpec) validateInterfaces(f *check.Faults, list *field.Path) {
	all := s.NetworkInterfaces
	f.AtMost(list, len(all), 150)
	f.Required(list, len(all) == 0 || slices.Contains(all, NetworkInterface{InterfaceType: InterfaceTypeInterface}),
		"device 0 of card 0 must be listed, with the type interface")
	devices, efaCards := map[[2]int32]bool{}, map[int32]bool{}
	for i, n := range all {
		path, device := list.Index(i), [2]int32{n.NetworkCardIndex, n.DeviceIndex}
		check.NotNegative(f, path.Child("networkCardIndex"), &n.NetworkCardIndex)
		check.NotNegative(f, path.Child("deviceIndex"), &n.DeviceIndex)
		f.Required(path.Child("interfaceType"), n.InterfaceType != "", "")
		f.OneOf(path.Child("interfaceType"), n.InterfaceType, InterfaceTypeInterface, InterfaceTypeEFAOnly)
		f.Forbid(path, devices[device], "a device of a card can be listed only once")
		devices[device] = true
		if n.InterfaceType == InterfaceTypeEFAOnly {
			f.Forbid(path, efaCards[n.NetworkCardIndex], "a card can have only one efa-only interface")
			efaCards[n.NetworkCardIndex] = true
		}
	}
}

func (t *ConnectionTracking) validate(f *check.Faults, path *field.Path) {
	if t == nil {
		return
	}
	f.Required(path, *t != ConnectionTracking{}, "set at least one timeout")
	check.Between(f, path.Child("tcpEstablishedTimeout"), t.TCPEstablishedTimeout, 60, 432000)
	check.Between(f, path.Child("udpStreamTimeout"), t.UDPStreamTimeout, 60, 180)
	check.Between(f, path.Child("udpTimeout"), t.UDPTimeout, 30, 60)
}

func (m *MetadataOptions) validate(f *check.Faults, path *field.Path) {
	if m == nil {
		return
	}
	f.OneOf(path.Child("httpEndpoint"), m.HTTPEndpoint, "enabled", "disabled")
	f.OneOf(path.Child("httpProtocolIPv6"), m.HTTPProtocolIPv6, "enabled", "disabled")
	f.OneOf(path.Child("httpTokens"), m.HTTPTokens, "required", "optional")
	check.Between(f, path.Child("httpPutResponseHopLimit"), m.HTTPPutResponseHopLimit, 1, 64)
}
