package aws_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

const passNodeRole = `{"Statement": {"Effect": "Allow", "Action": "iam:PassRole", "Resource": "arn:aws:iam::*:role/KarpenterNodeRole-*",
	"Condition": {"StringEquals": {"iam:PassedToService": "ec2.amazonaws.com"}}}}`

func (f *fixture) restrict(more ...string) {
	f.t.Helper()
	if err := f.Restrict(accessKey, append(more, string(must(os.ReadFile("testdata/owner-policy.json"))))...); err != nil {
		f.t.Fatal(err)
	}
}

func TestTagConditionsAreEnforced(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	untagged := fleetOf(1, "m5.large")
	untagged.TagSpecifications = nil
	foreign, _ := f.launch(untagged)
	f.restrict(passNodeRole)

	own := f.launchOne("m5.large")
	tag := func(id, key string) string {
		return code(f.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: []string{id}, Tags: []types.Tag{{Key: &key}}}))
	}
	const refused = "UnauthorizedOperation"
	untagged.ClientToken = nil
	expect(t, "launching without the tag", code(f.ec2.CreateFleet(t.Context(), untagged)), refused)
	expect(t, "naming our instance", tag(own, "Name"), "")
	expect(t, "adding another key", tag(own, "team"), refused)
	expect(t, "naming a foreign instance", tag(foreign[0], "Name"), refused)
	expect(t, "terminating a foreign instance", code(f.terminate(foreign...)), refused)
	expect(t, "terminating ours", code(f.terminate(own)), "")
	expect(t, "an action not granted", code(f.describe()), refused)
	expect(t, "denials recorded", len(f.Denials()), 5)
}

func TestPassRoleIsCheckedByRunInstancesOnly(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	f.restrict()
	fleet := fleetOf(1, "m5.large")
	ids, codes := f.launch(fleet)
	expect(t, "fleet", fmt.Sprint(ids, codes), "[] [UnauthorizedOperation]")

	fleet.DryRun = new(true)
	expect(t, "dry fleet", code(f.ec2.CreateFleet(t.Context(), fleet)), "DryRunOperation")
	run := &ec2.RunInstancesInput{
		DryRun: new(true), MinCount: new(int32(1)), MaxCount: new(int32(1)), InstanceType: "m5.large", SubnetId: new(subnetA),
		LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: new("nodes")}, TagSpecifications: fleet.TagSpecifications,
	}
	expect(t, "dry run", code(f.ec2.RunInstances(t.Context(), run)), "UnauthorizedOperation")
	f.restrict(passNodeRole)
	expect(t, "dry run with PassRole", code(f.ec2.RunInstances(t.Context(), run)), "DryRunOperation")
	expect(t, "instances launched", len(f.Instances()), 0)
}

func TestAssumedRoleHasOnlyItsOwnRights(t *testing.T) {
	f := newFixture(t)
	input := &sts.AssumeRoleInput{RoleArn: new("arn:aws:iam::123456789012:role/" + nodeRole), RoleSessionName: new("test")}
	keys := must(sts.NewFromConfig(f.config).AssumeRole(t.Context(), input)).Credentials
	f.config.Credentials = credentials.NewStaticCredentialsProvider(*keys.AccessKeyId, *keys.SecretAccessKey, *keys.SessionToken)
	expect(t, "describing the cluster", code(eks.NewFromConfig(f.config).DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: new("sandbox")})), "")
	expect(t, "listing clusters", code(eks.NewFromConfig(f.config).ListClusters(t.Context(), nil)), "AccessDeniedException")
	expect(t, "listing roles", code(iam.NewFromConfig(f.config).ListRoles(t.Context(), nil)), "AccessDenied")
}
