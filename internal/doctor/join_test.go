package doctor_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/doctor"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

const (
	nodeRole     = "KarpenterNodeRole-sandbox"
	roleARN      = "arn:aws:iam::123456789012:role/" + nodeRole
	clusterGroup = "sg-0a0000000000000a1"
	defaultGroup = "sg-0d0000000000000a1"
	mapRoles     = `[{rolearn: "` + roleARN + `", username: "system:node:{{EC2PrivateDNSName}}", groups: ["system:bootstrappers", "system:nodes"]}]`
	nodeConfig   = `MIME-Version: 1.0
Content-Type: multipart/mixed; boundary="PART"

--PART
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: sandbox, apiServerEndpoint: "ENDPOINT", certificateAuthority: AUTHORITY, cidr: 10.96.0.0/16}
  kubelet: {flags: ["--node-labels=team=a"]}
--PART--
`
)

// setUp is a healthy launch, for a test to break in one way.
type setUp struct {
	*simaws.Account
	cluster            *simaws.Cluster
	image              *simaws.Image
	template           types.RequestLaunchTemplateData
	userData, mapRoles string
	subnet, tag        string
	// managed makes the instance one of a managed node group.
	managed bool
}

func (s *setUp) rewrite(old, with string) { s.userData = strings.Replace(s.userData, old, with, 1) }

func (s *setUp) useAWSAuth(old, with string) {
	s.cluster.AccessEntries, s.mapRoles = nil, strings.Replace(mapRoles, old, with, 1)
}

func (s *setUp) useImage(prefix string) {
	s.image = s.Images[slices.IndexFunc(s.Images, func(i *simaws.Image) bool { return strings.HasPrefix(i.Name, prefix) })]
}

func (s *setUp) addEndpoint(service, group string) {
	s.VPCEndpoints = append(s.VPCEndpoints, &simaws.VPCEndpoint{
		ID: "vpce-" + service, VPC: s.cluster.VPC, Service: service, PrivateDNS: true, Subnets: s.cluster.Subnets, Groups: []string{group},
	})
}

// launch starts one instance, and lets the time pass in which it would join.
func (f *fixture) launch(change func(*setUp)) simaws.Instance {
	s := &setUp{userData: nodeConfig, tag: "kubernetes.io/cluster/sandbox", template: types.RequestLaunchTemplateData{
		SecurityGroupIds: []string{clusterGroup}, IamInstanceProfile: &types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: new(nodeRole)},
	}}
	f.Edit(func(a *simaws.Account) {
		s.Account, s.cluster, s.subnet = a, a.Clusters[0], a.Subnets[0].ID
		s.useImage("amazon-eks-node-al2023-x86_64-standard")
		change(s)
	})
	f.setMapRoles(s.mapRoles)
	s.template.ImageId, s.template.UserData = &s.image.ID, new(base64.StdEncoding.EncodeToString([]byte(fill(s.userData))))
	client, ctx := ec2.NewFromConfig(*f.options.AWS), f.t.Context()
	template := must(client.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: new("nodes"), LaunchTemplateData: &s.template})).LaunchTemplate
	tags := []types.Tag{{Key: &s.tag, Value: new("owned")}, {Key: new("eks:eks-cluster-name"), Value: new("sandbox")}}
	if s.managed {
		tags = append(tags, types.Tag{Key: new("eks:nodegroup-name"), Value: new("workers")})
		f.Edit(func(*simaws.Account) {
			s.cluster.Nodegroups = []*simaws.Nodegroup{{Name: "workers", RoleARN: roleARN, AMIType: "CUSTOM", Subnets: []string{s.subnet}, LaunchTemplateID: *template.LaunchTemplateId}}
		})
	}
	must(client.RunInstances(ctx, &ec2.RunInstancesInput{
		MinCount: new(int32(1)), MaxCount: new(int32(1)), InstanceType: "m5.large", SubnetId: &s.subnet,
		LaunchTemplate:    &types.LaunchTemplateSpecification{LaunchTemplateId: template.LaunchTemplateId},
		TagSpecifications: []types.TagSpecification{{ResourceType: "instance", Tags: tags}},
	}))
	f.Advance(0)
	f.Advance(later)
	return f.Instances()[0]
}

const bootstrapScript = "#!/bin/bash\n/etc/eks/bootstrap.sh sandbox\n"

// Each cause really keeps the simulated instance out. The key is what doctor must say.
var causes = map[string]func(*setUp){
	"node-role-mapping: does not know it":    func(s *setUp) { s.cluster.AccessEntries = nil },
	"node-role-mapping: has no access entry": func(s *setUp) { s.cluster.AccessEntries, s.cluster.AuthenticationMode = nil, "API" },
	"node-role-mapping: of type STANDARD":    func(s *setUp) { s.cluster.AccessEntries[0].Type = "STANDARD" },
	"node-role-mapping: with a path":         func(s *setUp) { s.Role(nodeRole).Path = "/eks/"; s.useAWSAuth("role/", "role/eks/") },
	"node-role-mapping: which is not a role": func(s *setUp) { s.useAWSAuth("role/", "instance-profile/") },
	"node-role-mapping: the username":        func(s *setUp) { s.useAWSAuth("{{EC2PrivateDNSName}}", "worker") },
	"node-role-mapping: group system:nodes":  func(s *setUp) { s.useAWSAuth(`, "system:nodes"`, "") },
	"node-role-mapping: ignores aws-auth":    func(s *setUp) { s.useAWSAuth("", ""); s.cluster.AuthenticationMode = "API" },
	"node-role-mapping: not valid YAML":      func(s *setUp) { s.useAWSAuth("}]", "") },
	"node-credentials: no instance profile":  func(s *setUp) { s.template.IamInstanceProfile = nil },
	"node-credentials: holds no role":        func(s *setUp) { s.InstanceProfiles[0].Role = "" },
	"node-credentials: trust policy":         func(s *setUp) { s.Roles[0].Trust = s.Roles[1].Trust },
	"node-credentials: metadata endpoint": func(s *setUp) {
		s.template.MetadataOptions = &types.LaunchTemplateInstanceMetadataOptionsRequest{HttpEndpoint: "disabled"}
	},
	"node-role-rights: ecr:BatchGetImage":     func(s *setUp) { s.Roles[0].Attached = s.Roles[0].Attached[:2] },
	"node-role-rights: ec2:DescribeInstances": func(s *setUp) { s.Roles[0].Attached = s.Roles[0].Attached[2:] },
	"bootstrap: sets ImageId":                 func(s *setUp) { s.managed, s.userData = true, "#!/bin/bash\nyum install -y htop\n" },
	"bootstrap: nothing in the user data":     func(s *setUp) { s.userData = "" },
	"user-data-family: bootstrap.sh, as on":   func(s *setUp) { s.userData = bootstrapScript },
	"user-data-family: is Bottlerocket":       func(s *setUp) { s.useImage("bottlerocket-aws-k8s-1.34-x86_64") },
	"user-data: lacks spec.cluster.cidr":      func(s *setUp) { s.rewrite(", cidr: 10.96.0.0/16", "") },
	"user-data: boundary":                     func(s *setUp) { s.rewrite(`boundary="PART"`, `boundary="OTHER"`) },
	"user-data: empty line":                   func(s *setUp) { s.rewrite("node.eks.aws\n\n", "node.eks.aws\n") },
	"user-data: Windows line ends": func(s *setUp) {
		s.useImage("amazon-eks-node-1")
		s.userData = strings.ReplaceAll(bootstrapScript, "\n", "\r\n")
	},
	`user-data-cluster: joins cluster "other"`: func(s *setUp) { s.rewrite("name: sandbox", "name: other") },
	"user-data-cluster: old.invalid":           func(s *setUp) { s.rewrite("ENDPOINT", "https://old.invalid") },
	"user-data-cluster: certificate authority": func(s *setUp) { s.rewrite("AUTHORITY", "b2xk") },
	"node-labels: node-role.kubernetes.io/web": func(s *setUp) { s.rewrite("team=a", "team=a,node-role.kubernetes.io/web=") },
	"public-address: no public address":        func(s *setUp) { s.subnet, s.Subnets[3].MapPublicIP = s.Subnets[3].ID, false },
	"route: has no default route":              func(s *setUp) { s.RouteTables[0].Subnets = nil },
	"route: blackhole":                         func(s *setUp) { s.NATGateways = nil },
	"route: is failed":                         func(s *setUp) { s.NATGateways[0].State = "failed" },
	"route: no route to an internet gateway":   func(s *setUp) { s.NATGateways[0].Subnet = s.Subnets[1].ID },
	"route: cannot reach ecr.api, ecr.dkr, s3": func(s *setUp) { s.NATGateways = nil; s.addEndpoint("ec2", clusterGroup) },
	"vpc-endpoints: captures all calls to ec2": func(s *setUp) { s.addEndpoint("ec2", defaultGroup) },
	"firewall: do not admit port 443":          func(s *setUp) { s.template.SecurityGroupIds = []string{defaultGroup} },
	"firewall: no egress":                      func(s *setUp) { s.SecurityGroup(clusterGroup).Egress = []simaws.Rule{{CIDR: "10.0.0.0/16"}} },
	"firewall: drops the replies":              func(s *setUp) { s.NetworkACLs[0].Entries[0].Ports = simaws.Ports{Protocol: "tcp", From: 443, To: 443} },
	"firewall: drops port 443":                 func(s *setUp) { s.NetworkACLs[0].Entries[1].Deny = true },
	"node-allow-list: from 203.0.113.10": func(s *setUp) {
		s.cluster.PrivateAccess, s.cluster.PublicAccessCIDRs = false, []string{"198.51.100.0/24"}
	},
	"vpc-dns: enableDnsSupport":             func(s *setUp) { s.VPCs[0].DNSSupport = false },
	"vpc-dns: enableDnsHostnames":           func(s *setUp) { s.VPCs[0].DNSHostnames = false },
	"vpc-dns: no domain-name":               func(s *setUp) { s.VPCs[0].DomainName = "" },
	"vpc-dns: instead of AmazonProvidedDNS": func(s *setUp) { s.VPCs[0].NameServers, s.cluster.PublicAccess = []string{"10.0.0.53"}, false },
	"volume-key: Client.InternalError":      func(s *setUp) { s.Keys, s.DefaultVolumeKey = []*simaws.Key{{ID: "k", State: "Disabled"}}, "k" },
	"regional-sts: RegionDisabledException": func(s *setUp) { s.RegionalSTSDisabled = true },
	"cluster-tag: kubernetes.io/cluster":    func(s *setUp) { s.tag = "other" },
	"host: swap on":                         func(s *setUp) { s.image.SwapOn = true },
	"host: not yet valid":                   func(s *setUp) { s.image.WrongClock = true },
	"host: Node Allocatable":                func(s *setUp) { s.rewrite("kubelet: {", "kubelet: {config: {systemReserved: {memory: 9Gi}}, ") },
	"boot-time: still booting":              func(s *setUp) { s.image.BootDelay = time.Hour },
}

func TestEachCauseOfNotJoiningIsNamedAlone(t *testing.T) {
	for want, change := range causes {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			if instance := f.launch(change); instance.Joined {
				t.Fatal("the instance joined")
			}
			f.expect(f.examine(), "fail "+want)
		})
	}
}

func TestANodeWhoseRoleLacksTheCNIPolicy(t *testing.T) {
	f := newFixture(t)
	instance := f.launch(func(s *setUp) {
		s.Roles[0].Attached = slices.DeleteFunc(s.Roles[0].Attached, func(arn string) bool { return strings.HasSuffix(arn, "CNI_Policy") })
	})
	f.create(shorthand.Replace(`{POD metadata: {name: aws-node-x, labels: {k8s-app: aws-node}}, spec: {nodeName: ` + instance.Name + `, CONTAINER}}`))
	f.expect(f.examine(), "fail cni: attach AmazonEKS_CNI_Policy")
}

func TestHealthySetUpsRaiseNoAlarm(t *testing.T) {
	for name, change := range map[string]func(*setUp){
		"default": func(*setUp) {},
		"aws-auth": func(s *setUp) {
			s.useAWSAuth("", "")
			s.cluster.AuthenticationMode, s.Roles[0].Path = "CONFIG_MAP", "/eks/"
		},
		"managed group":   func(s *setUp) { s.managed = true },
		"AL2":             func(s *setUp) { s.useImage("amazon-eks-node-1"); s.userData = bootstrapScript },
		"public subnet":   func(s *setUp) { s.subnet = s.Subnets[3].ID },
		"own DNS servers": func(s *setUp) { s.VPCs[0].NameServers = []string{"10.0.0.53"} },
		"own key":         func(s *setUp) { s.Keys, s.DefaultVolumeKey = []*simaws.Key{{ID: "k"}}, "k" },
		"allow-list": func(s *setUp) {
			s.cluster.PrivateAccess, s.cluster.PublicAccessCIDRs = false, []string{"203.0.113.0/24"}
		},
		"isolated VPC": func(s *setUp) {
			s.RouteTables[0].Routes = nil
			for _, service := range []string{"ec2", "ecr.api", "ecr.dkr", "sts"} {
				s.addEndpoint(service, clusterGroup)
			}
			s.VPCEndpoints = append(s.VPCEndpoints, &simaws.VPCEndpoint{ID: "vpce-s3", VPC: s.cluster.VPC, Service: "s3", RouteTables: []string{s.RouteTables[0].ID}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			instance := f.launch(change)
			f.SetFaults(simaws.Faults{Paging: true})
			f.expect(f.examine(), "ok registration: every running instance")
			f.options.Instance = instance.ID
			f.expect(f.examine(), "ok registration: has joined", "ok firewall:", "ok route:", "ok node-role-mapping:", "ok user-data-cluster:")
		})
	}
}

func TestWhatCannotBeReadIsUnknown(t *testing.T) {
	for action, check := range map[string]string{
		"eks:DescribeAccessEntry": "node-role-mapping", "iam:GetInstanceProfile": "node-credentials", "iam:SimulatePrincipalPolicy": "node-role-rights",
		"ec2:DescribeInstanceAttribute": "user-data", "ec2:DescribeImages": "user-data-family", "ec2:DescribeRouteTables": "route", "ec2:DescribeNatGateways": "route",
		"ec2:DescribeSecurityGroups": "firewall", "ec2:DescribeNetworkAcls": "firewall", "ec2:DescribeVpcEndpoints": "vpc-endpoints", "ec2:DescribeSubnets": "route",
		"ec2:DescribeDhcpOptions": "vpc-dns", "ec2:GetEbsEncryptionByDefault": "volume-key", "eks:DescribeCluster": "user-data-cluster", "ec2:DescribeInstances": "registration",
	} {
		t.Run(action, func(t *testing.T) {
			f := newFixture(t)
			f.options.Instance = f.launch(func(*setUp) {}).ID
			f.check(f.Restrict(accessKey, `{"Statement": {"Effect": "Allow", "NotAction": "`+action+`", "Resource": "*"}}`))
			named := false
			for _, finding := range f.examine() {
				named = named || (finding.Check == check && finding.Status == doctor.Unknown && strings.Contains(finding.Fix, action))
				if finding.Status == doctor.Fail || finding.Status == doctor.Warn || (finding.Check == check && finding.Status == doctor.OK) {
					t.Error(describe(finding))
				}
			}
			if !named {
				t.Errorf("%s is not unknown for want of %s", check, action)
			}
		})
	}
}

func TestDoctorOnlyReads(t *testing.T) {
	f := newFixture(t)
	f.launch(causes["bootstrap: sets ImageId"])
	f.create(baseline)
	before := len(f.Changes())
	f.options.Kube.WrapTransport = func(next http.RoundTripper) http.RoundTripper { return onlyGET{t, next} }
	f.expect(f.examine(), "fail bootstrap: node group workers: the launch template sets ImageId")
	if changes := f.Changes()[before:]; len(changes) > 0 {
		t.Errorf("doctor changed %v", changes)
	}
}

type onlyGET struct {
	t    *testing.T
	next http.RoundTripper
}

func (o onlyGET) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method != http.MethodGet {
		o.t.Errorf("doctor sent %s %s", r.Method, r.URL)
	}
	return o.next.RoundTrip(r)
}

func TestNarrowingToOneThing(t *testing.T) {
	f := newFixture(t)
	instance := f.launch(causes["bootstrap: sets ImageId"])
	f.create(claim("late", instance.ID))
	whole := f.options
	for _, narrow := range []func(*doctor.Options, string){
		func(o *doctor.Options, name string) { o.Claim = cmp.Or(name, "late") },
		func(o *doctor.Options, name string) { o.Instance = cmp.Or(name, instance.ID) },
		func(o *doctor.Options, name string) { o.NodeGroup = cmp.Or(name, "workers") },
	} {
		f.options = whole
		narrow(&f.options, "")
		f.expect(f.examine(), "fail bootstrap: ImageId")
		narrow(&f.options, "absent")
		if _, err := doctor.Examine(t.Context(), f.options); err == nil || !strings.Contains(err.Error(), "absent") {
			t.Errorf("for a name that does not exist, got %v", err)
		}
	}
}

func claim(name, instanceID string) string {
	return `{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: ` + name + `}, status: {providerID: "aws:///us-east-1a/` + instanceID + `"},
  spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}, requirements: []}}`
}

func TestUnexplainedInstanceIsStillReported(t *testing.T) {
	f := newFixture(t)
	f.SetFaults(simaws.Faults{FailedBoots: 1})
	f.launch(func(*setUp) {})
	f.expect(f.examine(), "fail registration: no check that could run shows why")
}

func TestDiagnoserGivesTheCauseAndSavesTheConsole(t *testing.T) {
	f := newFixture(t)
	instance := f.launch(causes["node-role-mapping: does not know it"])
	var log bytes.Buffer
	d := &doctor.Diagnoser{AWS: *f.options.AWS, ClusterName: "sandbox", Kube: cluster.Client, Log: slog.New(slog.NewTextHandler(&log, nil))}
	cause := d.Diagnose(t.Context(), &karpv1.NodeClaim{Status: karpv1.NodeClaimStatus{ProviderID: "aws:///us-east-1a/" + instance.ID}})
	if !strings.Contains(cause, "aws eks create-access-entry") || !strings.Contains(log.String(), "Unauthorized") {
		t.Errorf("cause: %s\nlog: %s", cause, &log)
	}
}
