package aws

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"joiner.dev/joiner/internal/sandbox/aws/iampolicy"
	"joiner.dev/joiner/internal/sandbox/aws/userdata"
)

// The errors of this file are console lines: they tell symptoms, as a real machine does, and not causes.

const (
	nodeUsername = "system:node:{{EC2PrivateDNSName}}"
	nodesGroup   = "system:nodes"
	// joinRetry is how often a machine that is kept out tries again, so that a repair takes effect.
	joinRetry = 2 * time.Second
)

func bootBanner(image *Image) string {
	switch image.OS {
	case Windows:
		return "EC2Launch: EC2LaunchTelemetry: IsTelemetryEnabled=true"
	case Bottlerocket:
		return "[    0.000000] Linux version 6.12\nWelcome to Bottlerocket OS!"
	case AL2023:
		return "[    0.000000] Linux version 6.12\ncloud-init: Cloud-init running 'init'\n" +
			"cloud-init: __init__.py[WARNING]: Unhandled unknown content-type (application/node.eks.aws) userdata"
	}
	return "[    0.000000] Linux version 5.10\ncloud-init: Cloud-init running 'init'"
}

// print writes to an instance's console, unless that would only repeat the last line.
func (c *Cloud) print(i *instance, line string) {
	if !strings.HasSuffix(i.Console, line+"\n") {
		i.Console, i.consoleWritten = i.Console+line+"\n", c.now()
	}
}

// showProgress keeps the console of a slow boot moving.
func (c *Cloud) showProgress(i *instance) {
	if elapsed := c.now().Sub(i.Launched); i.Alive() && elapsed < c.options.BootTime+i.image.BootDelay {
		c.print(i, fmt.Sprintf("[%12.6f] cloud-init: Downloading packages", elapsed.Seconds()))
		c.later(time.Minute, func() { c.showProgress(i) })
	}
}

// boot runs an instance's user data and starts its kubelet. A failure here is for good.
func (c *Cloud) boot(i *instance) {
	read := map[OS]func(string) (*userdata.Settings, error){AL2: userdata.AL2, Bottlerocket: userdata.Bottlerocket, Windows: userdata.Windows}[i.image.OS]
	if read == nil {
		read = userdata.AL2023
	}
	settings, err := read(i.UserData)
	var node Node
	c.locked(func() {
		if err == nil {
			err = checkKubelet(i.image, settings)
		}
		if err == nil {
			node, err = c.newNode(i, settings)
		}
		if err != nil {
			c.print(i, err.Error())
		}
	})
	if err == nil {
		c.join(i, settings, node)
	}
}

func checkKubelet(image *Image, settings *userdata.Settings) error {
	if image.SwapOn {
		return errors.New(`kubelet: "command failed" err="failed to run Kubelet: running with swap on is not supported, please disable swap or set --fail-swap-on flag to false"`)
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Labels)) {
		if problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(settings.Labels[key])); len(problems) > 0 {
			return fmt.Errorf(`kubelet: "command failed" err="failed to validate kubelet flags: invalid node labels: '%s' - %s"`, key, problems[0])
		}
		if !kubeletMaySet(key) {
			return fmt.Errorf(`kubelet: "command failed" err="failed to validate kubelet flags: unknown 'kubernetes.io' or 'k8s.io' labels specified with --node-labels: [%s]"`, key)
		}
	}
	return nil
}

func kubeletMaySet(label string) bool {
	domain, _, _ := strings.Cut(label, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return !strings.Contains(label, "/") || (!under("kubernetes.io") && !under("k8s.io")) || under("kubelet.kubernetes.io") || under("node.kubernetes.io") ||
		slices.Contains([]string{
			"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch", "beta.kubernetes.io/os", "beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type",
			"topology.kubernetes.io/zone", "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
		}, label)
}

// errAskAWSAuth says that only the aws-auth ConfigMap can tell whether a role is let in.
var errAskAWSAuth = errors.New("aws-auth decides")

var errUnauthorized = errors.New(`kubelet: "Unable to register node with API server" err="Unauthorized"`)

// join tries to register a node, and goes on trying for as long as its instance runs.
func (c *Cloud) join(i *instance, settings *userdata.Settings, node Node) {
	var err error
	var roleARN string
	c.locked(func() { roleARN, err = c.reachCluster(i, settings) })
	if errors.Is(err, errAskAWSAuth) {
		err = c.checkAWSAuth(roleARN, node.Name) // Asks the cluster, so without the lock.
	}
	var joined bool
	c.locked(func() {
		switch {
		case !i.Alive():
		case err != nil:
			c.print(i, err.Error())
			c.after(joinRetry, func() { c.join(i, settings, node) })
		default:
			c.print(i, fmt.Sprintf(`kubelet: "Successfully registered node" node=%q`, node.Name))
			i.Joined, joined = true, true
		}
	})
	if joined && c.options.Kubelets != nil {
		c.options.Kubelets.Start(node)
	}
}

// reachCluster follows a node from its credentials to the API server's door. It returns the ARN of
// its role as aws-auth must spell it: without a path.
func (c *Cloud) reachCluster(i *instance, settings *userdata.Settings) (roleARN string, err error) {
	role := c.credentials(i)
	switch {
	case role == nil:
		return "", errors.New("Unable to locate credentials. You can configure credentials by running \"aws configure\"") //nolint:staticcheck // The AWS CLI's words.
	case len(c.account.Clusters) == 0:
		return "", noSuchHost(settings.Endpoint)
	}
	cluster := c.account.Clusters[0]
	if err := cmp.Or(c.callAWS(i, role), c.checkTarget(i, cluster, settings), c.reachAPIServer(i, cluster)); err != nil {
		return "", err
	}
	if c.account.RegionalSTSDisabled || settings.ClusterName != cluster.Name {
		return "", errUnauthorized // Its token cannot be verified, or is for another cluster.
	}
	if _, tagged := i.Tags["kubernetes.io/cluster/"+cluster.Name]; !tagged {
		return "", errors.New(`kubelet: Tag "KubernetesCluster" nor "kubernetes.io/cluster/..." not found; Kubernetes may behave unexpectedly`)
	}
	entry := cluster.AccessEntry(c.roleARN(role))
	switch {
	case entry != nil && cluster.AuthenticationMode != "CONFIG_MAP" && entry.forNodes():
		return "", nil
	case entry != nil && cluster.AuthenticationMode != "CONFIG_MAP":
		return "", forbidden(i.Name)
	case cluster.AuthenticationMode == "API":
		return "", errUnauthorized
	}
	return c.arn("iam", "role/"+role.Name), errAskAWSAuth
}

// credentials returns the role that an instance can act as, or nil.
func (c *Cloud) credentials(i *instance) *Role {
	role := c.account.roleOfProfile(i.launch.profileName())
	if role == nil || i.launch.data.Text("MetadataOptions.HttpEndpoint") == "disabled" {
		return nil
	}
	if trust, err := iampolicy.Parse(role.Trust); err != nil || !trust.Trusts(ec2Principal(c.options.Region)) {
		return nil
	}
	return role
}

// callAWS makes the calls of a booting node: it looks up its own name, and pulls its first images.
func (c *Cloud) callAWS(i *instance, role *Role) error {
	policy := c.account.rolePolicy(role)
	for _, call := range []struct{ service, action, doing string }{
		{"ec2", "ec2:DescribeInstances", "retrying request EC2/DescribeInstances"},
		{"ecr.api", "ecr:GetAuthorizationToken", "failed to pull image: ECR/GetAuthorizationToken"},
		{"ecr.dkr", "ecr:BatchGetImage", "failed to pull image: failed to resolve reference"},
		{"s3", "ecr:GetDownloadUrlForLayer", "failed to pull image: failed to copy layer"},
	} {
		if err := c.reachService(i, call.service); err != nil {
			return fmt.Errorf("%s: %w", call.doing, err)
		}
		if policy.Decide(c.policyRequest(permission{action: call.action, resource: "*"})) != iampolicy.Allowed {
			return fmt.Errorf("%s: StatusCode: 403, not authorized to perform: %s", call.doing, call.action)
		}
	}
	return nil
}

// checkTarget compares the endpoint and CA that a node was given with its cluster's.
func (c *Cloud) checkTarget(i *instance, cluster *Cluster, settings *userdata.Settings) error {
	if settings.Endpoint == "" || settings.CA == "" {
		if settings.ClusterName != cluster.Name {
			return fmt.Errorf("An error occurred (ResourceNotFoundException) when calling the DescribeCluster operation: No cluster found for name: %s", settings.ClusterName) //nolint:staticcheck // The AWS CLI's words.
		}
		return c.reachService(i, "eks")
	}
	bundle, _ := base64.StdEncoding.DecodeString(settings.CA) // What cannot be decoded holds no certificate.
	switch {
	case !strings.EqualFold(strings.TrimSuffix(settings.Endpoint, "/"), cluster.Endpoint):
		return noSuchHost(settings.Endpoint)
	case !strings.Contains(string(bundle), strings.TrimSpace(string(cluster.CA))):
		return cannotRegister(settings.Endpoint, "tls: failed to verify certificate: x509: certificate signed by unknown authority")
	case i.image.WrongClock:
		return cannotRegister(settings.Endpoint, "tls: failed to verify certificate: x509: certificate has expired or is not yet valid")
	}
	return nil
}

func cannotRegister(endpoint, why string) error {
	return fmt.Errorf(`kubelet: "Unable to register node with API server" err="Post \"%s/api/v1/nodes\": %s"`, endpoint, why)
}

func noSuchHost(endpoint string) error {
	return cannotRegister(endpoint, "dial tcp: lookup: no such host")
}

func forbidden(node string) error {
	return fmt.Errorf(`kubelet: "Unable to register node with API server" err="nodes %q is forbidden"`, node)
}

func (c *Cloud) checkAWSAuth(roleARN, node string) error {
	if c.options.AWSAuth == nil {
		return errUnauthorized
	}
	var mappings []struct {
		RoleARN, Username string
		Groups            []string
	}
	mapRoles, err := c.options.AWSAuth()
	if err != nil || yaml.Unmarshal([]byte(mapRoles), &mappings) != nil {
		return errUnauthorized
	}
	for _, mapping := range mappings {
		if !strings.EqualFold(mapping.RoleARN, roleARN) {
			continue
		}
		if mapping.Username != nodeUsername || !slices.Contains(mapping.Groups, nodesGroup) {
			return forbidden(node)
		}
		return nil
	}
	return errUnauthorized
}
