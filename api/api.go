// Package api gathers the Kubernetes kinds that Joiner serves. Those that Karpenter also serves
// have the same form on the wire, and keep what they read: "720h" is not rewritten, and an empty list
// stays distinct from an absent one. Only quantities take their canonical form, as in Kubernetes' own kinds.
package api

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"

	autoscalingv1beta1 "joiner.dev/joiner/api/autoscaling/v1beta1"
	awsv1 "joiner.dev/joiner/api/aws/v1"
	joinerv1alpha1 "joiner.dev/joiner/api/joiner/v1alpha1"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	karpv1alpha1 "joiner.dev/joiner/api/karpenter/v1alpha1"
)

//go:generate controller-gen object crd paths=./... output:crd:dir=crds
//go:generate go run ./internal/amend crds

// AddToScheme registers every kind that Joiner serves.
func AddToScheme(s *runtime.Scheme) error {
	return errors.Join(
		karpv1.AddToScheme(s),
		karpv1alpha1.AddToScheme(s),
		awsv1.AddToScheme(s),
		joinerv1alpha1.AddToScheme(s),
		autoscalingv1beta1.AddToScheme(s),
	)
}
