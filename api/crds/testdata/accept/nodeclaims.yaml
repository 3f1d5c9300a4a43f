apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: least}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}
  requirements: []
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: most}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}
  requirements: [{key: karpenter.sh/nodepool, operator: In, values: [a]}]
  resources: {requests: {cpu: 1500m, pods: "4"}}
  expireAfter: 720h0m0s
  terminationGracePeriod: 1m
  taints: [{key: a, effect: PreferNoSchedule}]
