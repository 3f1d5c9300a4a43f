apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: template}
spec:
  podTemplateRef: {name: a}
  replicas: 0
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: limits}
spec:
  podTemplateRef: {name: a}
  limits: {cpu: "8"}
---
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {name: share}
spec:
  scalableRef: {apiGroup: apps, kind: Deployment, name: a}
  percentage: 150
