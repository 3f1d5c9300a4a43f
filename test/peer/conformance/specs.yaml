# Every spec of Karpenter's suites must pass, unless this file lists it. An item of `specs` stands for each spec whose name holds it,
# and a $ for the end of the name.

# These are not run.
cannotRun:
- reason: They skip themselves after Kubernetes 1.32, the last version with Amazon Linux 2 images.
  specs:
  - latest alias AL2 (latest)
  - pinned alias AL2 (pinned)
  - UserData contents for AL2 AMIFamily
  - when the AMIFamily is AL2$
  - root block device mappings AL2$
- reason: It skips itself before Kubernetes 1.35, and the sandbox's control plane is 1.34.
  specs: [when the AMIFamily is Windows2025]
- reason: They always skip themselves.
  specs: [requests amd.com/gpu, requests habana.ai/gaudi]
- reason: They skip themselves on every provider but KWOK.
  specs: ["core/disruption: Repair Kubelet conditions"]
- reason: They test the DRA driver of Karpenter's KWOK provider, and Joiner does not support DRA.
  specs: ["core/dra: "]
- reason: Joiner does not reboot nodes, and the simulated machines cannot be rebooted.
  specs: ["core/disruption: Reboot", "aws/repair: Reboot"]
- reason: They need an IPv6 cluster, and the simulated network has only IPv4.
  specs: ["aws/ipv6: "]
- reason: Its user data makes a real kernel panic.
  specs: [when receiving an instance status failure]

# These are run, and must fail. Each is in the table of differences in docs/karpenter.md.
differs:
- reason: Joiner packs by price. The spec wants its four pods on one node of 8 CPUs, and gets two nodes of 6 CPUs in all, for a quarter less.
  specs: [should pack pods the cluster's defaults don't apply to]
- reason: Joiner's CRD refuses the bad value when it is applied, so a working class is never stopped by it.
  specs: [ValidationSucceeded=False if imageGC]
- reason: Joiner names the setting and goes on launching, so a class that worked before 1.15 still does.
  specs: [won't apply podsPerCore on Bottlerocket]
- reason: They compare a condition's message word for word. Joiner's has the same reason, and also names the selector and the region.
  specs:
  - not ready since AMI was not resolved
  - not ready since subnets were not resolved
  - not ready since security groups were not resolved
- reason: They want the hash that Karpenter's own code gives. Joiner has its own, so that no release of either can drift a fleet at a hand-over.
  specs:
  - should update the nodepool-hash annotation
  - should update the ec2nodeclass-hash annotation
- reason: They want one of four pods to wait for a zone that has no node. kube-scheduler would place it elsewhere, so Joiner buys it a node.
  specs: [when a Zonal Shift is active]
- reason: They want a pod moved from one reservation to another. Both are paid for, so Joiner saves the eviction.
  specs: [should consolidate between reserved offerings]
- reason: It wants a replacement given up after 10 minutes. Joiner waits the registration time-out of 15, so nodes that boot slowly can be replaced.
  specs: [if the replacement node never registers]
- reason: They want a static pool to lack its node for 30 seconds more. Joiner refills the reservation as soon as the old machine has ended.
  specs: [static nodeclaim before launching its replacement when the reservation is full]
- reason: It wants 800 pods on exactly 40 nodes within half an hour. Joiner ends most of the waste in minutes, and the last of it once that has paid for the evictions.
  specs: [(multi-consolidation delete)]

# These get more time than -limit.
slow:
- reason: They wait for a registration time-out, for a move to earn its price, or (on Karpenter) until a node is old enough to be repaired.
  limit: 25m
  specs:
  - after the registration timeout
  - if the replacement node never registers
  - if the replacement node registers but never initialized
  - should respect budgets for non-empty replace consolidation
  - "core/disruption: Repair"
  - terminates first when repairing
  - "aws/repair: Repair Policy"
- reason: On Karpenter it waits half an hour for a repair.
  limit: 50m
  specs: [with a 30 minute toleration]
- reason: They run hundreds of nodes.
  limit: 60m
  specs: ["aws/scale: ", "core/performance: "]
