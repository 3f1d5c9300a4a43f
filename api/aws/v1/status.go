package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EC2NodeClassStatus is what the class's selectors resolved to.
type EC2NodeClassStatus struct {
	Subnets              []Subnet              `json:"subnets,omitempty"`
	SecurityGroups       []SecurityGroup       `json:"securityGroups,omitempty"`
	AMIs                 []AMI                 `json:"amis,omitempty"`
	CapacityReservations []CapacityReservation `json:"capacityReservations,omitempty"`
	// InstanceProfile is the profile that instances are launched with.
	InstanceProfile string `json:"instanceProfile,omitempty"`
	// Conditions say whether the class is ready, and why not.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Subnet is a selected subnet.
type Subnet struct {
	ID     string `json:"id"`
	Zone   string `json:"zone"`
	ZoneID string `json:"zoneID,omitempty"`
}

// SecurityGroup is a selected security group.
type SecurityGroup struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
}

// AMI is a selected image.
type AMI struct {
	ID         string `json:"id"`
	Name       string `json:"name,omitempty"`
	Deprecated bool   `json:"deprecated,omitempty"`
	// Requirements select the instance types that can boot the image.
	Requirements []corev1.NodeSelectorRequirement `json:"requirements"`
}

// CapacityReservation is a selected reservation.
type CapacityReservation struct {
	// +kubebuilder:validation:Pattern=`^cr-[0-9a-z]+$`
	ID string `json:"id"`
	// +kubebuilder:validation:Pattern=`^[0-9]{12}$`
	OwnerID          string `json:"ownerID"`
	AvailabilityZone string `json:"availabilityZone"`
	InstanceType     string `json:"instanceType"`
	// +kubebuilder:validation:Enum=open;targeted
	InstanceMatchCriteria string `json:"instanceMatchCriteria"`
	// EndTime is when the reservation lapses, if it does.
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// Interruptible says whether the reservation's owner can take the capacity back.
	// +optional
	Interruptible bool `json:"interruptible"`
	// +kubebuilder:default=default
	// +kubebuilder:validation:Enum=default;capacity-block
	ReservationType string `json:"reservationType,omitempty"`
	// State is "expiring" once EC2 is about to reclaim a capacity block's instances.
	// +kubebuilder:default=active
	// +kubebuilder:validation:Enum=active;expiring
	State string `json:"state,omitempty"`
}
