package v1

import "strings"

// AMISelectorTerm selects images.
type AMISelectorTerm struct {
	// Alias selects the EKS-optimized images of a family, as family@version or family@latest.
	// +kubebuilder:validation:MaxLength=30
	// +kubebuilder:validation:XValidation:rule="self.matches('^(al2|al2023|bottlerocket|windows(2019|2022|2025))@.+$')",message="an alias is family@version, and the families are al2, al2023, bottlerocket, windows2019, windows2022 and windows2025"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^windows[0-9]+@') || self.split('@')[1] == 'latest'",message="the only version of a Windows alias is latest"
	Alias string `json:"alias,omitempty"`
	// ID names one image.
	// +kubebuilder:validation:Pattern=`ami-[0-9a-z]+`
	ID string `json:"id,omitempty"`
	// Name matches the image's name, with * as a wildcard.
	Name string `json:"name,omitempty"`
	// Owner is an account ID, "self", "amazon" or "aws-marketplace".
	Owner string `json:"owner,omitempty"`
	// SSMParameter names a parameter that holds an image's ID.
	SSMParameter string `json:"ssmParameter,omitempty"`
	// Tags must all be on the resource. The value "*" matches any.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="!self.exists(k, k == '' || self[k] == '')",message="a tag's key and value cannot be empty"
	Tags map[string]string `json:"tags,omitempty"`
}

// SubnetSelectorTerm selects subnets.
type SubnetSelectorTerm struct {
	// ID names one subnet.
	// +kubebuilder:validation:Pattern=`subnet-[0-9a-z]+`
	ID string `json:"id,omitempty"`
	// Tags must all be on the resource. The value "*" matches any.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="!self.exists(k, k == '' || self[k] == '')",message="a tag's key and value cannot be empty"
	Tags map[string]string `json:"tags,omitempty"`
}

// SecurityGroupSelectorTerm selects security groups.
type SecurityGroupSelectorTerm struct {
	// ID names one group.
	// +kubebuilder:validation:Pattern=`sg-[0-9a-z]+`
	ID string `json:"id,omitempty"`
	// Name matches the group's name, which is not its Name tag.
	Name string `json:"name,omitempty"`
	// Tags must all be on the resource. The value "*" matches any.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="!self.exists(k, k == '' || self[k] == '')",message="a tag's key and value cannot be empty"
	Tags map[string]string `json:"tags,omitempty"`
}

// CapacityReservationSelectorTerm selects capacity reservations.
type CapacityReservationSelectorTerm struct {
	// ID names one reservation.
	// +kubebuilder:validation:Pattern=`^cr-[0-9a-z]+$`
	ID string `json:"id,omitempty"`
	// OwnerID is the account that owns the reservation.
	// +kubebuilder:validation:Pattern=`^[0-9]{12}$`
	OwnerID string `json:"ownerID,omitempty"`
	// InstanceMatchCriteria selects by how the reservation admits instances.
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string `json:"instanceMatchCriteria,omitempty"`
	// Tags must all be on the resource. The value "*" matches any.
	// +kubebuilder:validation:MaxProperties=20
	// +kubebuilder:validation:XValidation:rule="!self.exists(k, k == '' || self[k] == '')",message="a tag's key and value cannot be empty"
	Tags map[string]string `json:"tags,omitempty"`
}

// PlacementGroupSelector names one placement group.
//
// +kubebuilder:validation:XValidation:rule="has(self.name) != has(self.id)",message="set exactly one of name and id"
type PlacementGroupSelector struct {
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:Pattern=`^pg-[0-9a-z]+$`
	ID string `json:"id,omitempty"`
}

// Alias returns the two halves of the class's AMI alias, such as "al2023" and "latest".
func (c *EC2NodeClass) Alias() (family, version string, ok bool) {
	for _, term := range c.Spec.AMISelectorTerms {
		if term.Alias != "" {
			return strings.Cut(term.Alias, "@")
		}
	}
	return "", "", false
}

// Family returns the AMI family that is stated, or else the one that the alias implies, or else Custom.
func (c *EC2NodeClass) Family() string {
	if c.Spec.AMIFamily != "" {
		return c.Spec.AMIFamily
	}
	alias, _, _ := c.Alias()
	return familyOfAlias(alias)
}

func familyOfAlias(alias string) string {
	for _, family := range amiFamilies {
		if strings.ToLower(family) == alias {
			return family
		}
	}
	return AMIFamilyCustom
}
