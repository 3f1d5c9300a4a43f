apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: price}
spec:
  requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: Gte, values: ["8"]}]
  price: "0.25"
  weight: 10000
  capacity: {example.com/slice: "4"}
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: free}
spec:
  requirements: []
  priceAdjustment: "-100%"
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: dearer}
spec:
  requirements: []
  priceAdjustment: "+250%"
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: amount}
spec:
  requirements: []
  priceAdjustment: "-.05"
