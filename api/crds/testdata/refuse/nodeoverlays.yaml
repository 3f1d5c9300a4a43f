apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: both, annotations: {refused-for: priceAdjustment}}
spec:
  requirements: []
  price: "1"
  priceAdjustment: "+1"
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: unsigned, annotations: {refused-for: priceAdjustment}}
spec:
  requirements: []
  priceAdjustment: 10%
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: below-free, annotations: {refused-for: priceAdjustment}}
spec:
  requirements: []
  priceAdjustment: -101%
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: price-negative, annotations: {refused-for: price}}
spec:
  requirements: []
  price: "-1"
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: cpu, annotations: {refused-for: capacity}}
spec:
  requirements: []
  capacity: {cpu: 1}
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: weight, annotations: {refused-for: weight}}
spec:
  requirements: []
  weight: 10001
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: not-in-nothing, annotations: {refused-for: NotIn}}
spec:
  requirements: [{key: a, operator: NotIn}]
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: tenancy, annotations: {refused-for: key}}
spec:
  requirements: [{key: karpenter.k8s.aws/instance-tenancy, operator: Exists}]
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: no-requirements, annotations: {refused-for: requirements}}
spec:
  price: "1"
