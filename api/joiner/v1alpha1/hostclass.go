package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// HostClassLabel names the class on each of its nodes.
const HostClassLabel = "joiner.dev/hostclass"

// HostClass says how to reach a set of hosts and how to make nodes of them. A NodePool refers to it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=joiner
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Hosts",type=integer,JSONPath=`.status.hosts`
// +kubebuilder:printcolumn:name="Available",type=integer,JSONPath=`.status.available`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HostClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   HostClassSpec   `json:"spec"`
	Status HostClassStatus `json:"status,omitempty"`
}

// HostClassSpec is what a user sets on a HostClass.
type HostClassSpec struct {
	SSH SSH `json:"ssh"`
	// Bundle is the folder, in the controller's file system, that holds the programs and their SHA256SUMS.
	// +kubebuilder:validation:Pattern=`^/`
	Bundle string `json:"bundle"`
	// HourlyPrice is what one running host costs, such as "0.05". The default, 0, makes hosts the cheapest choice.
	// +kubebuilder:validation:Pattern=`^[0-9]{1,9}(\.[0-9]+)?$`
	HourlyPrice string `json:"hourlyPrice,omitempty"`
	// Node configures each node. Changing it marks the running ones as drifted.
	Node NodeSettings `json:"node,omitempty"`
}

// SSH says how to log in to a class's hosts.
type SSH struct {
	// SecretName is a Secret in the controller's namespace, with the keys ssh-privatekey and known_hosts.
	// +kubebuilder:validation:MinLength=1
	SecretName string `json:"secretName"`
	// User is root, which is the default, or may use sudo without a password.
	User string `json:"user,omitempty"`
	// Jump is a host to connect through, as [USER@]ADDRESS[:PORT].
	Jump string `json:"jump,omitempty"`
}

// HostClassStatus is what the controller reports of a HostClass.
type HostClassStatus struct {
	// Hosts is how many hosts the class has.
	// +optional
	Hosts int32 `json:"hosts"`
	// Available is how many of them can be claimed now.
	// +optional
	Available int32 `json:"available"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// HostClassList is a list of HostClasses.
//
// +kubebuilder:object:root=true
type HostClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostClass `json:"items"`
}
