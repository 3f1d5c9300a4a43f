package aws_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/smithy-go"

	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

const (
	subnetA      = "subnet-0a0000000000000a1"
	subnetB      = "subnet-0a0000000000000b1"
	clusterGroup = "sg-0a0000000000000a1"
	nodeRole     = "KarpenterNodeRole-sandbox"
	accessKey    = "tester"
	endpoint     = "https://127.0.0.1:1"
	authority    = "-----BEGIN CERTIFICATE-----\ndGVzdA==\n-----END CERTIFICATE-----\n"
	al2023Image  = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"
	// bootTime is long enough that only Advance brings a boot about.
	bootTime = time.Hour
)

var encodedAuthority = base64.StdEncoding.EncodeToString([]byte(authority))

var nodeConfig = fmt.Sprintf(`apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: sandbox, apiServerEndpoint: %q, certificateAuthority: %s, cidr: 10.100.0.0/16}
`, endpoint, encodedAuthority)

// fixture is a cloud with SDK clients that do not retry, and a record of its running kubelets.
type fixture struct {
	*simaws.Cloud
	t        *testing.T
	url      string
	config   aws.Config
	ec2      *ec2.Client
	nodes    sync.Map // simaws.Node by instance ID
	mapRoles string   // read only during Advance
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t}
	var err error
	f.Cloud, err = simaws.New(simaws.Options{
		Endpoint: endpoint, CA: []byte(authority), Seed: 1, BootTime: bootTime, Kubelets: f,
		AWSAuth: func() (string, error) { return f.mapRoles, nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(f.Cloud)
	t.Cleanup(func() {
		f.Close()
		server.Close()
	})
	f.url = server.URL
	f.config = aws.Config{
		Region: "us-east-1", BaseEndpoint: &server.URL, Retryer: func() aws.Retryer { return aws.NopRetryer{} },
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, "dummy", ""), HTTPClient: bufferingClient{},
	}
	f.ec2 = ec2.NewFromConfig(f.config)
	return f
}

// bufferingClient copies request bodies. The SDK closes its own as soon as a reply starts, and a reply
// as quick as ours can then find net/http still at the body, which breaks the connection. Real clients retry.
type bufferingClient struct{}

func (bufferingClient) Do(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		r.Body = io.NopCloser(bytes.NewReader(must(io.ReadAll(r.Body))))
	}
	return http.DefaultClient.Do(r)
}

func (f *fixture) Start(node simaws.Node) { f.nodes.Store(node.InstanceID, node) }
func (f *fixture) Stop(instanceID string) { f.nodes.Delete(instanceID) }

func (f *fixture) node(instanceID string) (simaws.Node, bool) {
	stored, _ := f.nodes.Load(instanceID)
	node, running := stored.(simaws.Node)
	return node, running
}

// must panics on an error, which fails the test with the place of the call.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// code returns the code of a call's error, or "" if it succeeded.
func code[T any](_ T, err error) string {
	if failure, ok := errors.AsType[smithy.APIError](err); ok {
		return failure.ErrorCode()
	}
	if err != nil {
		return "no reply"
	}
	return ""
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (f *fixture) image(parameter string) *string {
	return must(ssm.NewFromConfig(f.config).GetParameter(f.t.Context(), &ssm.GetParameterInput{Name: &parameter})).Parameter.Value
}

func userData(text string) *string { return new(base64.StdEncoding.EncodeToString([]byte(text))) }

func tagged(kind types.ResourceType, key, value string) types.TagSpecification {
	return types.TagSpecification{ResourceType: kind, Tags: []types.Tag{{Key: &key, Value: &value}}}
}

// template creates the launch template "nodes", whose instances join unless change breaks it.
func (f *fixture) template(change func(*types.RequestLaunchTemplateData)) {
	data := &types.RequestLaunchTemplateData{
		ImageId: f.image(al2023Image), UserData: userData(nodeConfig), SecurityGroupIds: []string{clusterGroup},
		IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new(nodeRole)},
	}
	if change != nil {
		change(data)
	}
	must(f.ec2.CreateLaunchTemplate(f.t.Context(), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: new("nodes"), LaunchTemplateData: data}))
}

// fleetOf asks for on-demand instances from the template "nodes", in the first zone.
func fleetOf(count int32, instanceTypes ...types.InstanceType) *ec2.CreateFleetInput {
	config := types.FleetLaunchTemplateConfigRequest{
		LaunchTemplateSpecification: &types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: new("nodes"), Version: new("$Latest")},
	}
	for _, instanceType := range instanceTypes {
		config.Overrides = append(config.Overrides, types.FleetLaunchTemplateOverridesRequest{InstanceType: instanceType, SubnetId: new(subnetA)})
	}
	return &ec2.CreateFleetInput{
		Type: types.FleetTypeInstant, LaunchTemplateConfigs: []types.FleetLaunchTemplateConfigRequest{config},
		TargetCapacitySpecification: &types.TargetCapacitySpecificationRequest{TotalTargetCapacity: &count, DefaultTargetCapacityType: "on-demand"},
		TagSpecifications:           []types.TagSpecification{tagged("instance", "kubernetes.io/cluster/sandbox", "owned")},
	}
}

// launch returns a fleet's instance IDs and error codes.
func (f *fixture) launch(input *ec2.CreateFleetInput) (ids, codes []string) {
	fleet := must(f.ec2.CreateFleet(f.t.Context(), input))
	for _, group := range fleet.Instances {
		ids = append(ids, group.InstanceIds...)
	}
	for _, failure := range fleet.Errors {
		codes = append(codes, *failure.ErrorCode)
	}
	return ids, codes
}

func (f *fixture) launchOne(instanceType types.InstanceType) string {
	f.t.Helper()
	ids, codes := f.launch(fleetOf(1, instanceType))
	if len(ids) != 1 {
		f.t.Fatalf("the launch failed: %v", codes)
	}
	return ids[0]
}

func (f *fixture) describe(ids ...string) (*ec2.DescribeInstancesOutput, error) {
	return f.ec2.DescribeInstances(f.t.Context(), &ec2.DescribeInstancesInput{InstanceIds: ids})
}

func (f *fixture) terminate(ids ...string) (*ec2.TerminateInstancesOutput, error) {
	return f.ec2.TerminateInstances(f.t.Context(), &ec2.TerminateInstancesInput{InstanceIds: ids})
}
