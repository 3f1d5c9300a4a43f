---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeoverlays.karpenter.sh
spec:
  group: karpenter.sh
  names:
    categories:
    - karpenter
    kind: NodeOverlay
    listKind: NodeOverlayList
    plural: nodeoverlays
    shortNames:
    - overlays
    singular: nodeoverlay
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.weight
      name: Weight
      priority: 1
      type: integer
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeOverlay changes the price or the extended resources that
          planning assumes for some instance types.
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
            description: NodeOverlaySpec selects offerings and says what changes about
              them.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: Capacity adds extended resources to the instance types.
                type: object
                x-kubernetes-validations:
                - message: an overlay can add only extended resources
                  rule: '!self.exists(name, name in [''cpu'', ''memory'', ''ephemeral-storage'',
                    ''pods''])'
              price:
                description: Price replaces the hourly price.
                pattern: ^[0-9]+(\.[0-9]+)?$
                type: string
              priceAdjustment:
                description: PriceAdjustment moves the hourly price by a signed amount
                  or percentage, such as "+0.05" or "-20%".
                pattern: ^([+-][0-9]*\.?[0-9]+|\+[0-9]*\.?[0-9]+%|-[0-9]{1,2}(\.[0-9]+)?%|-100%)$
                type: string
              requirements:
                description: Requirements select the offerings. An empty list selects
                  all.
                items:
                  description: Requirement is a condition on one label of an offering.
                  properties:
                    key:
                      description: Key names the label.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]$
                      type: string
                      x-kubernetes-validations:
                      - message: a node's hostname cannot be chosen
                        rule: self != 'kubernetes.io/hostname'
                      - message: the domain karpenter.sh is reserved, and has no such
                          label
                        rule: '!self.matches(''^[^/]*karpenter[.]sh(/|$)'') || self
                          in [''karpenter.sh/capacity-type'', ''karpenter.sh/nodepool'']'
                      - message: the domain karpenter.k8s.aws is reserved, and has
                          no such label for overlays
                        rule: '!self.matches(''^[^/]*karpenter[.]k8s[.]aws(/|$)'')
                          || self.matches(''^karpenter[.]k8s[.]aws/(ec2nodeclass|instance-(category|family|generation|size|hypervisor|memory|local-nvme|capability-flex|encryption-in-transit-supported|cpu(-manufacturer|-sustained-clock-speed-mhz)?|(ebs|network)-bandwidth|gpu-memory|(gpu|accelerator)-(name|manufacturer|count)))$'')'
                    operator:
                      description: Operator compares the label with the values.
                      enum:
                      - In
                      - NotIn
                      - Exists
                      - DoesNotExist
                      - Gt
                      - Lt
                      - Gte
                      - Lte
                      type: string
                    values:
                      description: Values are a set for In and NotIn, and one whole
                        number for Gt, Lt, Gte and Lte.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - key
                  - operator
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: the operator In needs at least one value
                  rule: self.all(r, r.operator != 'In' || (has(r.values) && size(r.values)
                    > 0))
                - message: the operators Gt, Lt, Gte and Lte need exactly one value,
                    a whole number of 0 or more
                  rule: self.all(r, !(r.operator in ['Gt', 'Lt', 'Gte', 'Lte']) ||
                    (has(r.values) && size(r.values) == 1 && int(r.values[0]) >= 0))
                - message: the operator NotIn needs at least one value
                  rule: self.all(r, r.operator != 'NotIn' || (has(r.values) && size(r.values)
                    > 0))
              weight:
                description: 'Weight decides between overlays that change the same
                  thing: the heaviest wins.'
                format: int32
                maximum: 10000
                minimum: 1
                type: integer
            required:
            - requirements
            type: object
            x-kubernetes-validations:
            - message: set price or priceAdjustment, not both
              rule: '!(has(self.price) && has(self.priceAdjustment))'
          status:
            description: NodeOverlayStatus says whether an overlay is in force.
            properties:
              conditions:
                description: Conditions say whether the object is ready, and why not.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
