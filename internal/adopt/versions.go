package adopt

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ErrBeta refuses a cluster whose CRDs have v1's names but not its form. Replacing them would delete every node.
var ErrBeta = errors.New(`a cluster on Karpenter's v1beta1 API cannot be adopted, as its CRDs have the names of v1's. Do not delete them: every node would go too.
  1. Upgrade Karpenter and its CRDs to the latest 1.0 release, by its migration guide. That stores every object as v1.
  2. Run "joiner convert" on the manifests that you keep, and apply the result.
  3. Upgrade Karpenter and its CRDs to 1.1 or later, which need no conversion webhook.
  4. Run "joiner adopt"`)

// checkDefinitions requires CRDs that serve v1 without Karpenter's help.
func (c *Cluster) checkDefinitions(ctx context.Context) error {
	var missing error
	for _, name := range []string{"nodepools.karpenter.sh", "nodeclaims.karpenter.sh", "ec2nodeclasses.karpenter.k8s.aws"} {
		var crd apiextensionsv1.CustomResourceDefinition
		switch err := c.client.Get(ctx, client.ObjectKey{Name: name}, &crd); {
		case apierrors.IsNotFound(err):
			missing = fmt.Errorf("the cluster has no CRD %s. Install Joiner's chart, which adds it beside any older ones, and then:\n%s", name, convertSteps)
		case err != nil:
			return fmt.Errorf("reading the CRD %s: %w", name, err)
		case crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter:
			return fmt.Errorf("the CRD %s is converted by a webhook that would stop with Karpenter: %w", name, ErrBeta)
		default:
			for _, version := range crd.Spec.Versions {
				if version.Storage && version.Name != "v1" {
					return fmt.Errorf("the CRD %s stores %s: %w", name, version.Name, ErrBeta)
				}
			}
		}
	}
	return missing
}

const convertSteps = "kubectl get provisioners,awsnodetemplates -o yaml | joiner convert -f - --role NODE-ROLE | kubectl apply -f -"
