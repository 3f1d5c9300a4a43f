# Small machines, so that there are many. The pool "capped" is always asked for more than its limit.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
  annotations: {joiner.dev/registration-timeout: 40s}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
      - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["2", "4"]}
  disruption: {consolidateAfter: 0s, budgets: [{nodes: 30%}]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: capped
  annotations: {joiner.dev/registration-timeout: 40s}
spec:
  limits: {cpu: 4}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      taints: [{key: example.com/capped, effect: NoSchedule}]
      requirements:
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m]}
      - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["2"]}
  disruption: {consolidateAfter: 0s, budgets: [{nodes: 50%}]}
