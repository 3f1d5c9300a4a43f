# Workloads whose guarantees disruption must keep. Two pods of web fill a small node.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 12
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web, suite: guarded}
      annotations: {sandbox.joiner.dev/start-time: 2s}
    spec:
      containers:
      - {name: web, image: example.com/web, resources: {requests: {cpu: 800m, memory: 256Mi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec:
  minAvailable: 5
  selector: {matchLabels: {app: web}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: solo}
spec:
  selector: {matchLabels: {app: solo}}
  template:
    metadata:
      labels: {app: solo, suite: guarded}
      annotations: {sandbox.joiner.dev/start-time: 3s}
    spec:
      containers:
      - {name: solo, image: example.com/solo, resources: {requests: {cpu: 100m, memory: 64Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: training}
spec:
  # A surge would delete a pod of it.
  strategy: {type: Recreate}
  selector: {matchLabels: {app: training}}
  template:
    metadata:
      labels: {app: training, suite: guarded}
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      containers:
      - {name: training, image: example.com/training, resources: {requests: {cpu: 1900m, memory: 64Mi}}}
