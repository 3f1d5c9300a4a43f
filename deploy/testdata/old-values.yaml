# As an installation of Karpenter 0.31 would have them.
serviceAccount:
  name: karpenter
  annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::123456789012:role/karpenter"}
controller:
  image: {repository: public.ecr.aws/karpenter/controller, tag: v0.31.0}
  env: [{name: LOG_LEVEL, value: debug}]
webhook: {enabled: true}
settings:
  aws:
    clusterName: "007"
    interruptionQueueName: notices
    isolatedVPC: true
    defaultInstanceProfile: nodes
  batchIdleDuration: 2s
  featureGates: {spotToSpotConsolidation: true}
