apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: sandbox, region: us-east-1, tags: {team: platform}}
iam:
  withOIDC: true
  serviceAccounts:
    - metadata: {name: balancer, namespace: kube-system}
      wellKnownPolicies: {awsLoadBalancerController: true}
iamIdentityMappings:
  - {arn: "arn:aws:iam::123456789012:role/teams/web", username: web, groups: [web]}
karpenter: {withSpotInterruptionQueue: true}
