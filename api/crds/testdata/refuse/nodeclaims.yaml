apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: hostname, annotations: {refused-for: key}}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}
  requirements: [{key: kubernetes.io/hostname, operator: Exists}]
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: taint-effect, annotations: {refused-for: effect}}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}
  requirements: []
  startupTaints: [{key: a, effect: Never}]
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: no-class, annotations: {refused-for: nodeClassRef}}
spec:
  requirements: []
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: expire-days, annotations: {refused-for: expireAfter}}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}
  requirements: []
  expireAfter: 30d
