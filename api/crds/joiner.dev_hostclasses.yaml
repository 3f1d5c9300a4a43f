---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: hostclasses.joiner.dev
spec:
  group: joiner.dev
  names:
    categories:
    - joiner
    kind: HostClass
    listKind: HostClassList
    plural: hostclasses
    singular: hostclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.hosts
      name: Hosts
      type: integer
    - jsonPath: .status.available
      name: Available
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HostClass says how to reach a set of hosts and how to make nodes
          of them. A NodePool refers to it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: HostClassSpec is what a user sets on a HostClass.
            properties:
              bundle:
                description: Bundle is the folder, in the controller's file system,
                  that holds the programs and their SHA256SUMS.
                pattern: ^/
                type: string
              hourlyPrice:
                description: HourlyPrice is what one running host costs, such as "0.05".
                  The default, 0, makes hosts the cheapest choice.
                pattern: ^[0-9]{1,9}(\.[0-9]+)?$
                type: string
              node:
                description: Node configures each node. Changing it marks the running
                  ones as drifted.
                properties:
                  apiServers:
                    description: APIServers lists each API server as ADDRESS:PORT.
                      The default is the kubernetes Service's endpoints.
                    items:
                      type: string
                    type: array
                  binDir:
                    description: BinDir receives the programs. The default is /opt/joiner/bin.
                    type: string
                  bridge:
                    description: Bridge writes a bridge CNI config on the node's own
                      pod range, for clusters with no network plug-in.
                    type: boolean
                  cgroupDriver:
                    description: CgroupDriver defaults to systemd.
                    enum:
                    - systemd
                    - cgroupfs
                    type: string
                  clusterCIDR:
                    description: ClusterCIDR is the range of all pods.
                    type: string
                  clusterDNS:
                    description: ClusterDNS defaults to the address of the kube-dns
                      Service.
                    items:
                      type: string
                    type: array
                  clusterDomain:
                    description: ClusterDomain defaults to cluster.local.
                    type: string
                  containerdRoot:
                    description: ContainerdRoot is where containerd keeps images.
                      The default is containerd's.
                    type: string
                  containerdState:
                    description: ContainerdState is where containerd keeps what a
                      reboot may lose. The default is containerd's.
                    type: string
                  enforceReserved:
                    description: EnforceReserved also caps those two cgroups at what
                      is reserved for them.
                    type: boolean
                  evictionHard:
                    additionalProperties:
                      type: string
                    description: EvictionHard replaces single thresholds. The others
                      keep their defaults.
                    type: object
                  identity:
                    description: Identity is how the kubelet gets its first credential.
                      The default, auto, tries a token first.
                    enum:
                    - auto
                    - token
                    - csr
                    type: string
                  insecureRegistries:
                    description: InsecureRegistries are URLs of registries that use
                      plain HTTP, or whose certificate is not to be verified.
                    items:
                      type: string
                    type: array
                  kubeReserved:
                    additionalProperties:
                      type: string
                    description: KubeReserved is kept back for the kubelet and containerd,
                      which then run in podruntime.slice.
                    type: object
                  kubeletDir:
                    description: KubeletDir defaults to /var/lib/kubelet.
                    type: string
                  loadBalancerPort:
                    description: LoadBalancerPort is where joiner-lb listens on the
                      loopback address. The default is 6443.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  maxPods:
                    description: MaxPods defaults to 110.
                    format: int32
                    minimum: 1
                    type: integer
                  podPidsLimit:
                    description: PodPidsLimit caps the processes in one pod.
                    format: int64
                    type: integer
                  proxyMode:
                    description: ProxyMode defaults to iptables, or to none where
                      kube-proxy runs as a DaemonSet.
                    enum:
                    - iptables
                    - ipvs
                    - nftables
                    - none
                    type: string
                  registryMirrors:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    description: RegistryMirrors gives, for a registry such as docker.io,
                      the URLs to try first.
                    type: object
                  sandboxImage:
                    description: SandboxImage is the pause image. The default is containerd's.
                    type: string
                  strictARP:
                    description: StrictARP is kube-proxy's setting of that name, for
                      ipvs.
                    type: boolean
                  systemReserved:
                    additionalProperties:
                      type: string
                    description: SystemReserved is kept back for system.slice.
                    type: object
                type: object
              ssh:
                description: SSH says how to log in to a class's hosts.
                properties:
                  jump:
                    description: Jump is a host to connect through, as [USER@]ADDRESS[:PORT].
                    type: string
                  secretName:
                    description: SecretName is a Secret in the controller's namespace,
                      with the keys ssh-privatekey and known_hosts.
                    minLength: 1
                    type: string
                  user:
                    description: User is root, which is the default, or may use sudo
                      without a password.
                    type: string
                required:
                - secretName
                type: object
            required:
            - bundle
            - ssh
            type: object
          status:
            description: HostClassStatus is what the controller reports of a HostClass.
            properties:
              available:
                description: Available is how many of them can be claimed now.
                format: int32
                type: integer
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hosts:
                description: Hosts is how many hosts the class has.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
