# The test runs the controller itself.
replicas: 0
