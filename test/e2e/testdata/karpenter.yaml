# What `joiner adopt` knows Karpenter by. A test's stand-in runs for its pods.
apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter, namespace: kube-system, labels: {app.kubernetes.io/name: karpenter}}
spec:
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/name: karpenter}}
  template:
    metadata: {labels: {app.kubernetes.io/name: karpenter}}
    spec:
      nodeSelector: {kubernetes.io/hostname: system}
      tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
      containers:
      - name: controller
        image: example.com/karpenter/controller
        env: [{name: KARPENTER_SERVICE, value: karpenter}, {name: CLUSTER_NAME, value: sandbox}]
