apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: sandbox, region: us-east-1, version: "1.34"}
vpc:
  publicAccessCIDRs: [203.0.113.0/24]
  clusterEndpoints: {privateAccess: true}
cloudWatch: {clusterLogging: {enableTypes: [api]}}
accessConfig:
  accessEntries:
    - principalARN: arn:aws:iam::123456789012:role/viewers
      kubernetesGroups: [viewers]
      accessPolicies:
        - policyARN: arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy
          accessScope: {type: namespace, namespaces: [shop]}
iam:
  podIdentityAssociations:
    - namespace: shop
      serviceAccountName: orders
      permissionPolicy:
        Version: 2012-10-17
        Statement: [{Effect: Allow, Action: ["s3:GetObject"], Resource: "*"}]
addons:
  - {name: metrics-server, version: latest}
managedNodeGroups:
  - {name: system, privateNetworking: true, minSize: 1, maxSize: 3, labels: {tier: one}, taints: [{key: a, effect: NoSchedule}]}
karpenter: {}
