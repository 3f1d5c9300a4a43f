# Laid over class.yaml: a value for each field that goes into a launch template.
role: KarpenterNodeRole-test
tags: {team: search}
userData: "#!/bin/sh\necho from-the-user\n"
kubelet: {maxPods: 40}
instanceStorePolicy: RAID0
detailedMonitoring: true
associatePublicIPAddress: false
ipPrefixCount: 2
context: reserved-for-aws
cpuOptions: {nestedVirtualization: disabled}
metadataOptions: {httpPutResponseHopLimit: 2}
connectionTracking: {tcpEstablishedTimeout: 600, udpStreamTimeout: 90, udpTimeout: 45}
placementGroupSelector: {name: tight}
networkInterfaces:
  - {networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}
  - {networkCardIndex: 0, deviceIndex: 1, interfaceType: efa-only}
blockDeviceMappings:
  - deviceName: /dev/xvda
    rootVolume: true
    ebs: {volumeSize: 100G, volumeType: gp3, iops: 4000, throughput: 250, encrypted: true, kmsKeyID: alias/nodes, deleteOnTermination: true}
  - deviceName: /dev/xvdb
    ebs: {snapshotID: snap-0123456789abcdef0, volumeInitializationRate: 200}
