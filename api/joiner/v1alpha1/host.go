package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Host is one machine in a class's stock. Its name is the name of the node that is made of it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=joiner
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec.className`
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.spec.address`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Claim",type=string,JSONPath=`.status.claim.name`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Host struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   HostSpec   `json:"spec"`
	Status HostStatus `json:"status,omitempty"`
}

// HostSpec is what a user sets on a Host.
type HostSpec struct {
	// ClassName is the HostClass that the host belongs to.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="className cannot be changed"
	ClassName string `json:"className"`
	// Address is where sshd listens, as ADDRESS[:PORT].
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=260
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="address cannot be changed"
	Address string `json:"address"`
	// Zone is the node's topology.kubernetes.io/zone. The default is the class's name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Zone string `json:"zone,omitempty"`
}

// HostPhase is where a host is in its cycle.
type HostPhase string

// The phases of a host. A new one has none until it has been checked.
const (
	HostChecking  HostPhase = "Checking"
	HostAvailable HostPhase = "Available"
	HostJoining   HostPhase = "Joining"
	HostJoined    HostPhase = "Joined"
	HostResetting HostPhase = "Resetting"
	HostSetAside  HostPhase = "SetAside"
)

// HostStatus is what the controller knows of a Host.
type HostStatus struct {
	Phase HostPhase `json:"phase,omitempty"`
	// Since is when the host entered its phase.
	Since *metav1.Time `json:"since,omitempty"`
	// Message says why the host is set aside, or what last failed.
	Message string `json:"message,omitempty"`
	// Failures counts the checks and joins that failed in a row. Each doubles the time that the host is set aside.
	Failures int32 `json:"failures,omitempty"`
	// Serial rises whenever the host leaves the stock. A launch is tied to one value, so it can win only once.
	Serial int64 `json:"serial,omitempty"`
	// Claim is set from the launch until the host has been reset.
	Claim *HostClaim `json:"claim,omitempty"`

	Architecture string              `json:"architecture,omitempty"`
	Capacity     corev1.ResourceList `json:"capacity,omitempty"`
	// Addresses are the host's own. Its serving certificate may name no others.
	Addresses []string `json:"addresses,omitempty"`
}

// HostClaim ties a host to the NodeClaim that it serves.
type HostClaim struct {
	Name       string      `json:"name"`
	ProviderID string      `json:"providerID"`
	Launched   metav1.Time `json:"launched"`
	// SettingsHash identifies the class's node settings at launch.
	SettingsHash string `json:"settingsHash"`
	// Taints are those that the node registers with.
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// HostList is a list of Hosts.
//
// +kubebuilder:object:root=true
type HostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Host `json:"items"`
}
