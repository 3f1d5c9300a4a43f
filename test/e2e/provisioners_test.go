package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"joiner.dev/joiner/api/crds"
	"joiner.dev/joiner/internal/sandbox"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
	"joiner.dev/joiner/test/e2e/harness"
)

// launchOldNodes leaves what Karpenter 0.31 would: tagged instances, and Nodes and Machines with its finalizer.
func launchOldNodes(t *testing.T, h *harness.Harness, count int32) (nodes []string) {
	client := ec2.New(ec2.Options{Region: sandbox.Region, BaseEndpoint: &h.AWSEndpoint, Credentials: credentials.NewStaticCredentialsProvider("old", "old", "")})
	images, err := client.DescribeImages(t.Context(), &ec2.DescribeImagesInput{Filters: []ec2types.Filter{{Name: new("name"), Values: []string{"amazon-eks-node-1.*"}}}})
	h.Must(err)
	script := "#!/bin/bash\n/etc/eks/bootstrap.sh sandbox --kubelet-extra-args '--node-labels=karpenter.sh/provisioner-name=old'\n"
	launched, err := client.RunInstances(t.Context(), &ec2.RunInstancesInput{
		MinCount: &count, MaxCount: &count, InstanceType: "m5.large", ImageId: images.Images[0].ImageId,
		SubnetId: new("subnet-0a0000000000000a1"), SecurityGroupIds: []string{"sg-0a0000000000000a1"},
		IamInstanceProfile: &ec2types.IamInstanceProfileSpecification{Name: new("KarpenterNodeRole-sandbox")},
		UserData:           new(base64.StdEncoding.EncodeToString([]byte(script))),
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: "instance", Tags: []ec2types.Tag{
			{Key: new("kubernetes.io/cluster/sandbox"), Value: new("owned")}, {Key: new("karpenter.sh/provisioner-name"), Value: new("old")},
		}}},
	})
	h.Must(err)
	h.AwaitRunning("app=web", int(count))
	for _, instance := range launched.Instances {
		node := aws.ToString(instance.PrivateDnsName)
		h.Kubectl("patch", "node", node, "-p", `{"metadata": {"finalizers": ["karpenter.sh/termination"]}}`)
		h.MustApply(fmt.Sprintf("apiVersion: karpenter.sh/v1alpha5\nkind: Machine\nmetadata: {name: %s, finalizers: [karpenter.sh/termination]}\nstatus: {providerID: 'aws:///us-east-1a/%[1]s'}",
			aws.ToString(instance.InstanceId)))
		nodes = append(nodes, node)
	}
	slices.Sort(nodes)
	return nodes
}

func TestThePathFromProvisioners(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, sandbox.Options{NoCRDs: true})
	cluster, err := os.ReadFile("testdata/provisioners.yaml")
	h.Must(err)
	h.MustApply(string(cluster))
	old := launchOldNodes(t, h, 3)
	startStandIn(h)

	t.Log("adopt refuses until there are v1 CRDs, and pools")
	mustExit(t, h, 1, "adopt --yes")
	h.Must(h.InstallCRDs(t.Context(), crds.Files))
	h.RunJoiner()
	mustExit(t, h, 3, "adopt --yes", "FAIL     provisioners", "joiner convert")
	export := filepath.Join(t.TempDir(), "old.yaml")
	h.Must(os.WriteFile(export, []byte(h.Kubectl("get", "provisioners,awsnodetemplates", "-o", "yaml")), 0o600))
	h.MustApply(mustExit(t, h, 0, "convert --role KarpenterNodeRole-sandbox -f "+export))
	mustExit(t, h, 1, "adopt drain-old --yes")
	mustExit(t, h, 0, "adopt --yes", "3 node(s) belong to Provisioners")

	t.Log("a PodDisruptionBudget holds the drain, which buys its room first")
	guarded := h.Pods("app=web")[slices.IndexFunc(h.Pods("app=web"), func(pod corev1.Pod) bool { return pod.Spec.NodeName == old[2] })]
	h.Kubectl("annotate", "pod", guarded.Name, "karpenter.sh/do-not-evict=true")
	h.Kubectl("create", "pdb", "web", "--selector=app=web", "--max-unavailable=0")
	mustExit(t, h, 3, "adopt drain-old --dry-run", old[0]+": to drain", old[2]+": stays, because pod default/"+guarded.Name)
	mustExit(t, h, 3, "adopt drain-old --yes --timeout=10s")
	h.Eventually(func() error {
		if live := h.LiveInstances(); len(live) != 4 {
			return fmt.Errorf("%d instances are alive, want the old three and one more", len(live))
		}
		return nil
	})
	if pods := h.Pods("app=web"); slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !slices.Contains(old, pod.Spec.NodeName) }) {
		t.Fatal("a pod was evicted in spite of its budget")
	}

	t.Log("run again, it ends each old instance only once every pod is ready")
	h.Kubectl("delete", "pdb", "web")
	h.Cloud.OnCall(func(call simaws.Call) {
		if call.Action == "ec2:TerminateInstances" {
			if ready := h.Kubectl("get", "pods", "-l", "app=web", "-o", `jsonpath={..conditions[?(@.type=="Ready")].status}`); ready != "True True True" {
				t.Errorf("an instance was terminated when the pods' readiness was %q", ready)
			}
		}
	})
	mustExit(t, h, 3, "adopt drain-old --yes", old[0]+": removed", old[1]+": removed", old[2]+": stays")
	h.Kubectl("annotate", "pod", guarded.Name, "karpenter.sh/do-not-evict-")
	mustExit(t, h, 0, "adopt drain-old --yes", old[2]+": removed")
	mustExit(t, h, 0, "adopt drain-old --yes", "No node belongs to a Provisioner")
	for _, instance := range h.LiveInstances() {
		if instance.Tags["karpenter.sh/nodepool"] != "old" {
			t.Errorf("instance %s is left, with the tags %v", instance.ID, instance.Tags)
		}
	}
	if left := h.Kubectl("get", "machines,provisioners", "-o", "name"); strings.TrimSpace(left) != "provisioner.karpenter.sh/old" {
		t.Errorf("of the old objects, these are left:\n%s", left)
	}
}
