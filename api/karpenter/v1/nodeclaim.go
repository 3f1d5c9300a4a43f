// Package v1 is the karpenter.sh/v1 API.
package v1

// NodeClaim is a request for one node.
type NodeClaim struct{}
