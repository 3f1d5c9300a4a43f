// Package e2e tests the real programs together, as a user would.
package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/sandbox"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
	"joiner.dev/joiner/test/e2e/harness"
)

const shop, shopPods = "part-of=shop", 11

func TestPendingPodsGetNodesAndEmptyNodesGo(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, sandbox.Options{BootTime: 2 * time.Second, EnforceIAM: true})
	controller := h.RunJoiner()
	h.MustApply(string(sandbox.PoolManifest(h.ClusterName)))

	t.Log("pending pods get nodes, with room for the DaemonSet")
	h.Kubectl("apply", "-f", "testdata/agent.yaml", "-f", "testdata/shop.yaml")
	h.AwaitRunning(shop, shopPods)
	h.Kubectl("wait", "nodeclaims", "--all", "--for=condition=Initialized", "--timeout="+harness.Patience.String())
	h.Eventually(func() error { return oneInstancePerNode(h) })
	h.Kubectl("rollout", "status", "daemonset/agent", "--timeout="+harness.Patience.String())

	t.Log("a deleted claim's pods move, and its instance ends")
	node := h.Pods("app=orders")[0].Spec.NodeName
	claim := h.Kubectl("get", "nodeclaims", "-o", fmt.Sprintf(`jsonpath={.items[?(@.status.nodeName==%q)].metadata.name}`, node))
	h.Kubectl("delete", "nodeclaim", claim, "--timeout="+harness.Patience.String())
	h.AwaitRunning(shop, shopPods)
	if slices.ContainsFunc(h.Pods(shop), func(pod corev1.Pod) bool { return pod.Spec.NodeName == node }) {
		t.Errorf("a pod still runs on %s", node)
	}
	h.Eventually(func() error { return oneInstancePerNode(h) })

	t.Log("the DaemonSet alone keeps no node")
	h.Kubectl("delete", "-f", "testdata/shop.yaml")
	h.AwaitEmpty()
	if denials := h.Cloud.Denials(); len(denials) > 0 {
		t.Errorf("Joiner's IAM policy does not allow its own calls: %+v", denials)
	}
	if err := controller.Stop(time.Minute); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
}

// oneInstancePerNode checks the cluster against the cloud's own ledger.
func oneInstancePerNode(h *harness.Harness) error {
	nodes, instances := h.Nodes(), h.LiveInstances()
	if len(nodes) != len(instances) {
		return fmt.Errorf("%d nodes and %d instances", len(nodes), len(instances))
	}
	for _, node := range nodes {
		if !slices.ContainsFunc(instances, func(instance simaws.Instance) bool {
			return strings.HasSuffix(node.Spec.ProviderID, "/"+instance.ID) &&
				node.Labels[corev1.LabelInstanceTypeStable] == instance.Type && node.Labels[karpv1.LabelNodePool] == "default"
		}) {
			return fmt.Errorf("node %s (%s) has no live instance that fits its labels %v", node.Name, node.Spec.ProviderID, node.Labels)
		}
	}
	return nil
}
