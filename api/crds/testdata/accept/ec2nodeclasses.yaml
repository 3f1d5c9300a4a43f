apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: least}
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{id: sg-1}]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: most}
spec:
  amiSelectorTerms: [{id: ami-1}, {name: "a-*", owner: self, tags: {a: b}}, {ssmParameter: /a}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{name: a}, {tags: {a: "*"}}]
  instanceProfile: nodes
  amiFamily: Bottlerocket
  capacityReservationSelectorTerms: [{id: cr-1}, {tags: {a: b}, ownerID: "123456789012", instanceMatchCriteria: open}]
  placementGroupSelector: {name: a}
  tags: {Name: a, empty: ""}
  userData: ""
  context: a
  kubelet:
    clusterDNS: [10.0.0.10]
    maxPods: 0
    podsPerCore: 2
    systemReserved: {cpu: 100m, pid: 1k}
    kubeReserved: {memory: 1024Mi}
    evictionHard: {memory.available: 5.25%}
    evictionSoft: {nodefs.available: 1Gi}
    evictionSoftGracePeriod: {nodefs.available: 90s}
    evictionMaxPodGracePeriod: 60
    imageGCHighThresholdPercent: 80
    imageGCLowThresholdPercent: 0
    cpuCFSQuota: false
  blockDeviceMappings:
    - {deviceName: /dev/xvda, rootVolume: false, ebs: {snapshotID: snap-1, volumeInitializationRate: 100}}
    - deviceName: /dev/xvdb
      rootVolume: true
      ebs: {volumeSize: 1024Gi, volumeType: gp3, iops: 3000, throughput: 125, encrypted: true, kmsKeyID: a, deleteOnTermination: false}
  instanceStorePolicy: RAID0
  associatePublicIPAddress: false
  ipPrefixCount: 0
  networkInterfaces:
    - {networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}
    - {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only}
  connectionTracking: {tcpEstablishedTimeout: 60, udpStreamTimeout: 180, udpTimeout: 30}
  metadataOptions: {httpPutResponseHopLimit: 2}
  detailedMonitoring: true
  cpuOptions: {nestedVirtualization: enabled}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: alias-with-custom}
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{id: sg-1}]
  amiFamily: Custom
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: alias-with-its-family}
spec:
  role: nodes
  amiSelectorTerms: [{alias: windows2022@latest}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{id: sg-1}]
  amiFamily: Windows2022
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: mixed-term-beside-a-proper-one}
spec:
  role: nodes
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{id: subnet-1, tags: {a: b}}, {id: subnet-2}]
  securityGroupSelectorTerms: [{id: sg-1}]
