package v1

import "k8s.io/apimachinery/pkg/api/resource"

// BlockDeviceMapping attaches one volume.
type BlockDeviceMapping struct {
	// DeviceName is the name that the instance sees, such as /dev/xvda.
	DeviceName string `json:"deviceName,omitempty"`
	// EBS describes the volume.
	EBS *BlockDevice `json:"ebs,omitempty"`
	// RootVolume marks the volume that holds the kubelet's data, and so the pods' ephemeral storage.
	RootVolume *bool `json:"rootVolume,omitempty"`
}

// IsRoot reports whether the mapping is marked as the root volume.
func (m BlockDeviceMapping) IsRoot() bool { return m.RootVolume != nil && *m.RootVolume }

// BlockDevice describes an EBS volume.
//
// +kubebuilder:validation:XValidation:rule="has(self.volumeSize) || has(self.snapshotID)",message="a volume needs volumeSize or snapshotID"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeInitializationRate) || (has(self.snapshotID) && size(self.snapshotID) > 0)",message="volumeInitializationRate needs snapshotID"
type BlockDevice struct {
	// VolumeSize is a whole number of Gi, G, Ti or T.
	// +kubebuilder:validation:Pattern=`^(([1-9][0-9]{0,3}|[1-4][0-9]{4}|5[0-8][0-9]{3}|59000)Gi|([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-3][0-9]{3}|64000)G|([1-9]?|[1-5][0-7]|58)Ti|([1-9]?|[1-5][0-9]|6[0-4])T)$`
	VolumeSize string `json:"volumeSize,omitempty"`
	// VolumeType is the kind of EBS volume.
	// +kubebuilder:validation:Enum=standard;io1;io2;gp2;sc1;st1;gp3
	VolumeType string `json:"volumeType,omitempty"`
	// IOPS is the provisioned number of operations a second.
	IOPS *int64 `json:"iops,omitempty"`
	// Throughput is the provisioned MiB a second of a gp3 volume.
	Throughput *int64 `json:"throughput,omitempty"`
	// Encrypted says whether the volume is encrypted.
	Encrypted *bool `json:"encrypted,omitempty"`
	// KMSKeyID names the key to encrypt with.
	KMSKeyID string `json:"kmsKeyID,omitempty"`
	// SnapshotID names the snapshot that the volume starts from.
	SnapshotID string `json:"snapshotID,omitempty"`
	// VolumeInitializationRate is the MiB a second at which the snapshot is copied in.
	// +kubebuilder:validation:Minimum=100
	// +kubebuilder:validation:Maximum=300
	VolumeInitializationRate *int32 `json:"volumeInitializationRate,omitempty"`
	// DeleteOnTermination says whether the volume goes with its instance.
	DeleteOnTermination *bool `json:"deleteOnTermination,omitempty"`
}

// Size returns the volume's size in bytes. It reports false if there is no volume or no valid size.
func (d *BlockDevice) Size() (int64, bool) {
	if d == nil {
		return 0, false
	}
	size, err := resource.ParseQuantity(d.VolumeSize)
	return size.Value(), err == nil && size.Sign() > 0
}

// NetworkInterface is one network interface that is attached at launch.
type NetworkInterface struct {
	// NetworkCardIndex is the card that holds the interface.
	// +kubebuilder:validation:Minimum=0
	NetworkCardIndex int32 `json:"networkCardIndex"`
	// DeviceIndex is the interface's place on the card.
	// +kubebuilder:validation:Minimum=0
	DeviceIndex int32 `json:"deviceIndex"`
	// InterfaceType is "interface" for IP traffic, or "efa-only".
	// +kubebuilder:validation:Enum=interface;efa-only
	InterfaceType string `json:"interfaceType"`
}

// ConnectionTracking holds the seconds after which idle connections are forgotten.
//
// +kubebuilder:validation:XValidation:rule="has(self.udpTimeout) || has(self.udpStreamTimeout) || has(self.tcpEstablishedTimeout)",message="set at least one timeout"
type ConnectionTracking struct {
	// TCPEstablishedTimeout applies to open TCP connections.
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=432000
	TCPEstablishedTimeout *int32 `json:"tcpEstablishedTimeout,omitempty"`
	// UDPStreamTimeout applies to UDP flows with more than one exchange.
	// +kubebuilder:validation:Minimum=60
	// +kubebuilder:validation:Maximum=180
	UDPStreamTimeout *int32 `json:"udpStreamTimeout,omitempty"`
	// UDPTimeout applies to other UDP flows.
	// +kubebuilder:validation:Minimum=30
	// +kubebuilder:validation:Maximum=60
	UDPTimeout *int32 `json:"udpTimeout,omitempty"`
}

// MetadataOptions configure the instance metadata service.
type MetadataOptions struct {
	// HTTPEndpoint turns the service on or off.
	// +kubebuilder:default=enabled
	// +kubebuilder:validation:Enum=enabled;disabled
	HTTPEndpoint string `json:"httpEndpoint,omitempty"`
	// HTTPProtocolIPv6 turns its IPv6 address on or off.
	// +kubebuilder:default=disabled
	// +kubebuilder:validation:Enum=enabled;disabled
	HTTPProtocolIPv6 string `json:"httpProtocolIPv6,omitempty"`
	// HTTPPutResponseHopLimit is how far a token may travel. Pods off the host's network need 2.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=64
	HTTPPutResponseHopLimit *int64 `json:"httpPutResponseHopLimit,omitempty"`
	// HTTPTokens says whether callers must use IMDSv2.
	// +kubebuilder:default=required
	// +kubebuilder:validation:Enum=required;optional
	HTTPTokens string `json:"httpTokens,omitempty"`
}

// CPUOptions configure an instance's processors.
type CPUOptions struct {
	// NestedVirtualization lets the instance run virtual machines.
	// +kubebuilder:validation:Enum=enabled;disabled
	NestedVirtualization string `json:"nestedVirtualization,omitempty"`
}
