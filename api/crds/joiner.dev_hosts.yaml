---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: hosts.joiner.dev
spec:
  group: joiner.dev
  names:
    categories:
    - joiner
    kind: Host
    listKind: HostList
    plural: hosts
    singular: host
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.className
      name: Class
      type: string
    - jsonPath: .spec.address
      name: Address
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.claim.name
      name: Claim
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Host is one machine in a class's stock. Its name is the name
          of the node that is made of it.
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
            description: HostSpec is what a user sets on a Host.
            properties:
              address:
                description: Address is where sshd listens, as ADDRESS[:PORT].
                maxLength: 260
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: address cannot be changed
                  rule: self == oldSelf
              className:
                description: ClassName is the HostClass that the host belongs to.
                maxLength: 63
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: className cannot be changed
                  rule: self == oldSelf
              zone:
                description: Zone is the node's topology.kubernetes.io/zone. The default
                  is the class's name.
                maxLength: 63
                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                type: string
            required:
            - address
            - className
            type: object
          status:
            description: HostStatus is what the controller knows of a Host.
            properties:
              addresses:
                description: Addresses are the host's own. Its serving certificate
                  may name no others.
                items:
                  type: string
                type: array
              architecture:
                type: string
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: ResourceList is a set of (resource name, quantity) pairs.
                type: object
              claim:
                description: Claim is set from the launch until the host has been
                  reset.
                properties:
                  launched:
                    format: date-time
                    type: string
                  name:
                    type: string
                  providerID:
                    type: string
                  settingsHash:
                    description: SettingsHash identifies the class's node settings
                      at launch.
                    type: string
                  taints:
                    description: Taints are those that the node registers with.
                    items:
                      description: |-
                        The node this Taint is attached to has the "effect" on
                        any pod that does not tolerate the Taint.
                      properties:
                        effect:
                          description: |-
                            Required. The effect of the taint on pods
                            that do not tolerate the taint.
                            Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: Required. The taint key to be applied to a
                            node.
                          type: string
                        timeAdded:
                          description: TimeAdded represents the time at which the
                            taint was added.
                          format: date-time
                          type: string
                        value:
                          description: The taint value corresponding to the taint
                            key.
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    type: array
                required:
                - launched
                - name
                - providerID
                - settingsHash
                type: object
              failures:
                description: Failures counts the checks and joins that failed in a
                  row. Each doubles the time that the host is set aside.
                format: int32
                type: integer
              message:
                description: Message says why the host is set aside, or what last
                  failed.
                type: string
              phase:
                description: HostPhase is where a host is in its cycle.
                type: string
              serial:
                description: Serial rises whenever the host leaves the stock. A launch
                  is tied to one value, so it can win only once.
                format: int64
                type: integer
              since:
                description: Since is when the host entered its phase.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
