# Two pools that consolidate at once and without limit, so that nothing hides a needless replacement.
# Each pod needs a node to itself, and each pool has one size, so that neither controller has a cheaper fleet to move to.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: general}
spec:
  role: KarpenterNodeRole-sandbox
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
  kubelet: {maxPods: 20, systemReserved: {memory: 100Mi}}
  tags: {team: shop}
  blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 40Gi, volumeType: gp3}}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: batch}
spec:
  instanceProfile: KarpenterNodeRole-sandbox
  amiSelectorTerms: [{alias: bottlerocket@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: sandbox}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general, annotations: {joiner.dev/min-node-age: 0s}}
spec:
  template:
    metadata: {labels: {tier: front}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: general}
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i]}
      - {key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["3"]}
      - {key: team, operator: In, values: [shop, search]}
  limits: {cpu: "100", ephemeral-storage: 10Ti}
  disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%}]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: batch, annotations: {joiner.dev/min-node-age: 0s}}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: batch}
      taints: [{key: batch, effect: NoSchedule}]
      terminationGracePeriod: 1h
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
      - {key: node.kubernetes.io/instance-type, operator: In, values: [c6g.large, c7g.large, m6g.large], minValues: 2}
  disruption: {consolidateAfter: 0s, budgets: [{nodes: 100%}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, part-of: shop}}
    spec:
      nodeSelector: {tier: front}
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
      containers: [{name: web, image: example.com/web, resources: {requests: {cpu: 1200m, memory: 1Gi}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: workers}
spec:
  replicas: 0
  selector: {matchLabels: {app: workers}}
  template:
    metadata: {labels: {app: workers, part-of: shop}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: batch}
      tolerations: [{key: batch}]
      containers: [{name: worker, image: example.com/worker, resources: {requests: {cpu: 1200m, memory: 1Gi}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      tolerations: [{key: batch}]
      containers: [{name: agent, image: example.com/agent, resources: {requests: {cpu: 100m, memory: 128Mi}}}]
