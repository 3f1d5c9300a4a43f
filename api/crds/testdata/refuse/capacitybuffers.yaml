apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: both, annotations: {refused-for: scalableRef}}
spec:
  podTemplateRef: {name: a}
  scalableRef: {kind: Deployment, name: a}
  replicas: 1
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: no-count, annotations: {refused-for: replicas}}
spec:
  podTemplateRef: {name: a}
  percentage: 10
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: negative, annotations: {refused-for: replicas}}
spec:
  replicas: -1
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: no-kind, annotations: {refused-for: kind}}
spec:
  scalableRef: {name: a}
