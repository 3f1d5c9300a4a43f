# The test runs the controller itself.
replicas: 0
# These watch further kinds, which the chart must grant too.
settings:
  surge: true
  featureGates: {nodeOverlay: true, capacityBuffer: true}
