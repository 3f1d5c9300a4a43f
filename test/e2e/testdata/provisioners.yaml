# A cluster on Karpenter 0.31: its CRDs, cut down to their names, and its objects.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: provisioners.karpenter.sh}
spec:
  group: karpenter.sh
  scope: Cluster
  names: {kind: Provisioner, plural: provisioners}
  versions: [{name: v1alpha5, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machines.karpenter.sh}
spec:
  group: karpenter.sh
  scope: Cluster
  names: {kind: Machine, plural: machines}
  versions: [{name: v1alpha5, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: awsnodetemplates.karpenter.k8s.aws}
spec:
  group: karpenter.k8s.aws
  scope: Cluster
  names: {kind: AWSNodeTemplate, plural: awsnodetemplates}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: karpenter.k8s.aws/v1alpha1
kind: AWSNodeTemplate
metadata: {name: old}
spec:
  amiFamily: Bottlerocket
  subnetSelector: {karpenter.sh/discovery: sandbox}
  securityGroupSelector: {karpenter.sh/discovery: sandbox}
---
apiVersion: karpenter.sh/v1alpha5
kind: Provisioner
metadata: {name: old}
spec:
  providerRef: {name: old}
  ttlSecondsAfterEmpty: 30
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {sandbox.joiner.dev/start-time: 2s}}
    spec:
      containers: [{name: web, image: example.com/web, resources: {requests: {cpu: 1200m}}}]
