apiVersion: v2
name: aws-load-balancer-controller
description: Stands in for the official chart, and records the values that it is given
version: 0.0.1
