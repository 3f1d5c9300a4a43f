# The spec that the tests start from.
role: KarpenterNodeRole-test
amiSelectorTerms: [{alias: al2023@latest}]
subnetSelectorTerms: [{tags: {karpenter.sh/discovery: test}}]
securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: test}}]
