apiVersion: v2
name: joiner
description: Takes a cluster from pending pods to working nodes, and back down
type: application
version: 0.1.0-dev
appVersion: 0.1.0-dev
keywords: [autoscaling, eks, karpenter]
