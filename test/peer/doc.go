// Package peer tests Joiner against the real Karpenter. `make test-peer` runs it.
package peer
