package convert

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsv1 "joiner.dev/joiner/api/aws/v1"
)

// Placeholders keep a class valid but unable to launch anything, until its owner fills them in.
const (
	placeholderRole  = "REPLACE-WITH-NODE-ROLE"
	placeholderImage = "REPLACE-WITH-IMAGE-NAME"
	placeholderGroup = "REPLACE-WITH-SECURITY-GROUP-NAME"
	placeholderTag   = "REPLACE-WITH-CLUSTER-NAME"
)

type nodeTemplateSpec struct {
	AMIFamily             string                     `json:"amiFamily"`
	AMISelector           selector                   `json:"amiSelector"`
	SubnetSelector        selector                   `json:"subnetSelector"`
	SecurityGroupSelector selector                   `json:"securityGroupSelector"`
	InstanceProfile       string                     `json:"instanceProfile"`
	LaunchTemplate        string                     `json:"launchTemplate"`
	Tags                  map[string]string          `json:"tags"`
	UserData              *string                    `json:"userData"`
	Context               *string                    `json:"context"`
	DetailedMonitoring    *bool                      `json:"detailedMonitoring"`
	MetadataOptions       *awsv1.MetadataOptions     `json:"metadataOptions"`
	BlockDeviceMappings   []awsv1.BlockDeviceMapping `json:"blockDeviceMappings"`
}

func (c *Converted) readNodeTemplate(options Options) error {
	meta, old, err := decode[nodeTemplateSpec](c.Source)
	if err == nil {
		c.addTemplateClass("spec", meta, &old, options)
	}
	return err
}

func (c *Converted) addTemplateClass(field string, meta metav1.ObjectMeta, old *nodeTemplateSpec, options Options) {
	spec := awsv1.EC2NodeClassSpec{
		AMIFamily: old.AMIFamily, InstanceProfile: old.InstanceProfile, Tags: old.Tags, UserData: old.UserData, Context: old.Context,
		DetailedMonitoring: old.DetailedMonitoring, MetadataOptions: old.MetadataOptions, BlockDeviceMappings: old.BlockDeviceMappings,
		AMISelectorTerms: c.terms(field+".amiSelector", old.AMISelector),
	}
	for _, t := range c.terms(field+".subnetSelector", old.SubnetSelector) {
		spec.SubnetSelectorTerms = append(spec.SubnetSelectorTerms, awsv1.SubnetSelectorTerm{ID: t.ID, Tags: t.Tags})
	}
	for _, t := range c.terms(field+".securityGroupSelector", old.SecurityGroupSelector) {
		spec.SecurityGroupSelectorTerms = append(spec.SecurityGroupSelectorTerms, awsv1.SecurityGroupSelectorTerm{ID: t.ID, Name: t.Name, Tags: t.Tags})
	}
	if old.LaunchTemplate != "" {
		c.note(Problem, field+".launchTemplate", "v1 cannot use the launch template %q: copy its image, security groups, instance profile, "+
			"user data and disks into the EC2NodeClass, in place of the REPLACE-WITH placeholders", old.LaunchTemplate)
		spec.AMISelectorTerms = []awsv1.AMISelectorTerm{{Name: placeholderImage}}
	} else if spec.SecurityGroupSelectorTerms == nil {
		c.note(Problem, field+".securityGroupSelector", "v1 needs security groups: fill in %s", placeholderGroup)
	}
	if spec.SecurityGroupSelectorTerms == nil {
		spec.SecurityGroupSelectorTerms = []awsv1.SecurityGroupSelectorTerm{{Name: placeholderGroup}}
	}
	if spec.SubnetSelectorTerms == nil {
		c.note(Problem, field+".subnetSelector", "v1 needs subnets: fill in %s, or select them by id", placeholderTag)
		spec.SubnetSelectorTerms = []awsv1.SubnetSelectorTerm{{Tags: map[string]string{"karpenter.sh/discovery": placeholderTag}}}
	}
	c.addClass(field, meta, spec, options)
}

func (c *Converted) readBetaClass(options Options) error {
	meta, spec, err := decode[awsv1.EC2NodeClassSpec](c.Source)
	if err == nil {
		c.addClass("spec", meta, spec, options)
	}
	return err
}

// addClass makes the changes that both old versions need.
func (c *Converted) addClass(field string, meta metav1.ObjectMeta, spec awsv1.EC2NodeClassSpec, options Options) {
	c.setImage(field+".amiFamily", &spec)
	if spec.Role == "" && spec.InstanceProfile == "" {
		spec.Role, spec.InstanceProfile = options.Role, options.InstanceProfile
	}
	if spec.Role == "" && spec.InstanceProfile == "" {
		spec.Role = placeholderRole
		c.note(Warning, field+".instanceProfile", "v1 has no global instance profile: wrote the placeholder role %s; pass --role or --instance-profile", placeholderRole)
	}
	spec.MetadataOptions = cmp.Or(spec.MetadataOptions, &awsv1.MetadataOptions{})
	if spec.MetadataOptions.HTTPPutResponseHopLimit == nil {
		spec.MetadataOptions.HTTPPutResponseHopLimit = new(int64(2))
		c.note(Change, field+".metadataOptions", "kept the old hop limit of 2, which lets pods reach instance metadata; v1's default of 1 is safer if they need not")
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Tags)) {
		if awsv1.IsManagedTag(key) {
			delete(spec.Tags, key)
			c.note(Change, field+".tags", "dropped the tag %q, which the controller sets itself", key)
		}
	}
	for i, m := range spec.BlockDeviceMappings {
		c.roundVolumeSize(fmt.Sprintf("%s.blockDeviceMappings[%d].ebs.volumeSize", field, i), m.EBS)
	}
	c.Classes = append(c.Classes, newClass(meta, spec))
}

func newClass(meta metav1.ObjectMeta, spec awsv1.EC2NodeClassSpec) *awsv1.EC2NodeClass {
	return &awsv1.EC2NodeClass{TypeMeta: metav1.TypeMeta{APIVersion: awsv1.GroupVersion.String(), Kind: awsv1.Kind}, ObjectMeta: meta, Spec: spec}
}

func (c *Converted) setImage(field string, spec *awsv1.EC2NodeClassSpec) {
	spec.AMIFamily = cmp.Or(spec.AMIFamily, awsv1.AMIFamilyAL2)
	switch {
	case spec.AMIFamily == "Ubuntu":
		c.replaceUbuntu(field, spec)
	case len(spec.AMISelectorTerms) > 0:
	case spec.AMIFamily == awsv1.AMIFamilyCustom:
		c.note(Problem, field, "the family Custom needs an image: fill in %s", placeholderImage)
	default:
		alias := strings.ToLower(spec.AMIFamily) + "@latest"
		spec.AMISelectorTerms = []awsv1.AMISelectorTerm{{Alias: alias}}
		c.note(Change, field, "wrote alias: %s; each new image will replace the nodes, unless you pin a version", alias)
		if spec.AMIFamily == awsv1.AMIFamilyAL2 {
			c.note(Change, field, "kept Amazon Linux 2, for which EKS has no image after Kubernetes 1.32; al2023 follows it, with user data of another form")
		}
	}
	if len(spec.AMISelectorTerms) == 0 {
		spec.AMISelectorTerms = []awsv1.AMISelectorTerm{{Name: placeholderImage}}
	}
}

// replaceUbuntu comes as near as v1 can: Ubuntu's EKS images join with AL2's script, from another root device.
func (c *Converted) replaceUbuntu(field string, spec *awsv1.EC2NodeClassSpec) {
	spec.AMIFamily = awsv1.AMIFamilyAL2
	if len(spec.BlockDeviceMappings) == 0 {
		ebs := &awsv1.BlockDevice{VolumeSize: "20Gi", VolumeType: "gp3", Encrypted: new(true)}
		spec.BlockDeviceMappings = []awsv1.BlockDeviceMapping{{DeviceName: "/dev/sda1", RootVolume: new(true), EBS: ebs}}
	}
	advice := "check that the selected images still have /etc/eks/bootstrap.sh"
	if len(spec.AMISelectorTerms) == 0 {
		advice = "put an Ubuntu EKS image in place of " + placeholderImage + ", or move to the alias al2023@latest"
	}
	c.note(Problem, field, "v1 has no Ubuntu family: wrote AL2, whose user data Ubuntu's EKS images accept; %s", advice)
}

var wholeVolumeSize = regexp.MustCompile(`^[0-9]+[GT]i?$`)

// roundVolumeSize rewrites a size in a unit that v1 refuses. EC2 was always asked for whole GiB, rounded up.
func (c *Converted) roundVolumeSize(field string, ebs *awsv1.BlockDevice) {
	if ebs == nil || wholeVolumeSize.MatchString(ebs.VolumeSize) || strings.ContainsAny(ebs.VolumeSize, "eE") {
		return
	}
	if bytes, ok := ebs.Size(); ok {
		ebs.VolumeSize = fmt.Sprintf("%dGi", (bytes-1)>>30+1)
		c.note(Change, field, "rounded up to %s, as v1 takes only whole Gi, G, Ti or T", ebs.VolumeSize)
	}
}
