package ingest

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	"joiner.dev/joiner/internal/aws/catalog"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/provider"
)

func TestANodeIsPricedByItsTenancy(t *testing.T) {
	for _, requiredByAPool := range []bool{false, true} {
		types, err := catalog.Embedded().InstanceTypes(nil, catalog.Options{Dedicated: requiredByAPool})
		if err != nil {
			t.Fatal(err)
		}
		pool := &model.Pool{Types: types, LaunchOptions: launchOptions(provider.Class{Types: types})}
		for tenancy, want := range map[string]float64{"default": 0.192, "dedicated": 0.2112} {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{
				corev1.LabelInstanceTypeStable: "m5.xlarge", corev1.LabelTopologyZone: "us-east-1a", awsv1.LabelInstanceTenancy: tenancy,
			}}}
			if got := Node(Machine{Node: node, Pool: pool}).Price; math.Abs(got-want) > 1e-6 {
				t.Errorf("%s, with a pool that requires dedicated being %v: got %v, want %v", tenancy, requiredByAPool, got, want)
			}
		}
	}
}
