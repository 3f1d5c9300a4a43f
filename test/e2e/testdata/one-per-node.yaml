# The host port gives each pod a node of its own, so many identical claims launch at once.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: one-per-node
spec:
  replicas: 12
  selector:
    matchLabels: {app: one-per-node}
  template:
    metadata:
      labels: {app: one-per-node}
    spec:
      containers:
        - name: main
          image: example.com/edge
          ports: [{containerPort: 8443, hostPort: 8443}]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
