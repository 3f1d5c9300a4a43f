package doctor

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"joiner.dev/joiner/internal/setup/ekstoken"
)

func hostOf(server string) string {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	parsed, err := url.Parse(server)
	if err != nil {
		return server
	}
	return strings.TrimSuffix(strings.ToLower(parsed.Host), ":443")
}

func sameHost(a, b string) bool { return hostOf(a) == hostOf(b) }

// isDefaultServer recognises the addresses that clients fall back on when they have no configuration.
func isDefaultServer(server string) bool {
	return slices.Contains([]string{"", "localhost", "localhost:80", "localhost:8080", "127.0.0.1:80"}, hostOf(server)) && !strings.HasPrefix(server, "https://")
}

func defaultServerVerdict(server string) verdict {
	return broken("the server is %q, which is what a client dials when it was configured before its cluster existed", server)
}

// judgeConnection names the check that explains a probe's outcome. cluster is nil if EKS could not be asked.
func (e *exam) judgeConnection(ctx context.Context, config *rest.Config, err error, cluster *ekstypes.Cluster, gone bool) (check string, v verdict) {
	lookup, unresolved := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	elsewhere := cluster != nil && !sameHost(aws.ToString(cluster.Endpoint), config.Host)
	switch {
	case err == nil && (!elsewhere || !trustsOtherAuthority(config, cluster)):
		return "api-server", fine("it answers, and accepts your credentials")
	case err == nil:
		return "kubeconfig-endpoint", broken("the kubeconfig leads to another cluster than %s, which is at %s", *cluster.Name, aws.ToString(cluster.Endpoint)).
			fixBy("choose the right --context, or %s", e.refreshCommand())
	case apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err):
		return "caller-access", e.judgeRefusal(ctx, err, cluster)
	case elsewhere:
		return "kubeconfig-endpoint", broken("the kubeconfig is stale: %v, and cluster %s is now at %s", rootCause(err), *cluster.Name, aws.ToString(cluster.Endpoint)).
			fixBy("%s", e.refreshCommand())
	case unresolved && lookup.IsNotFound && cluster != nil:
		return "cluster-status", broken("%v, although EKS gives that very name: a new name can be cached as missing", lookup).fixBy("wait a few minutes, or flush your DNS cache")
	case unresolved && lookup.IsNotFound, gone && !unresolved:
		return "kubeconfig-endpoint", broken("the kubeconfig is stale: %v. An endpoint's name goes when its cluster is deleted", rootCause(err)).fixBy("%s", e.refreshCommand())
	case untrusted:
		return "kubeconfig-endpoint", broken("the kubeconfig's certificate authority is not the server's: %v", rootCause(err)).fixBy("%s", e.refreshCommand())
	case !unresolved && isUnreachable(err):
		return judgeSilence(err, cluster)
	case strings.Contains(err.Error(), "getting credentials") || strings.Contains(err.Error(), "exec plugin"):
		return "kubeconfig", broken("its credential plug-in fails: %v", rootCause(err)).fixBy("install the plug-in and sign in, or %s", e.refreshCommand())
	}
	return "api-server", broken("%v", err).fixBy("check that the server runs, and your proxy and DNS settings")
}

// trustsOtherAuthority tells another cluster from a tunnel to this one.
func trustsOtherAuthority(config *rest.Config, cluster *ekstypes.Cluster) bool {
	_, authority, err := ekstoken.Endpoint(cluster)
	return err == nil && len(config.CAData) > 0 && !bytes.Contains(config.CAData, bytes.TrimSpace(authority))
}

// rootCause drops the request's URL, which repeats the subject.
func rootCause(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

func isUnreachable(err error) bool {
	network, isNetwork := errors.AsType[net.Error](err)
	return errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH) || (isNetwork && network.Timeout())
}

// judgeSilence explains an endpoint whose name resolves but which does not answer.
func judgeSilence(err error, cluster *ekstypes.Cluster) (check string, v verdict) {
	const goInside = "run from inside the VPC or through a VPN or tunnel, or turn on public access"
	var access ekstypes.VpcConfigResponse
	if cluster != nil {
		access = *cluster.ResourcesVpcConfig
	}
	switch {
	case cluster != nil && !access.EndpointPublicAccess:
		return "private-endpoint", broken("the endpoint is private only, and from here: %v", rootCause(err)).
			fixBy("%s; if you are inside, admit your address to port 443 in security group %s", goInside, aws.ToString(access.ClusterSecurityGroupId))
	case cluster != nil && !slices.Contains(access.PublicAccessCidrs, anywhere):
		return "caller-allow-list", broken("the public endpoint admits only %s, and from here: %v", some(access.PublicAccessCidrs), rootCause(err)).
			fixBy("add your public address to the cluster's publicAccessCidrs")
	case cluster == nil && (errors.Is(err, syscall.EHOSTUNREACH) || dialledPrivateAddress(err)):
		return "private-endpoint", broken("%v: the name resolves, so the cluster exists, but probably has a private endpoint only", rootCause(err)).fixBy(goInside)
	}
	return "api-server", broken("%v", rootCause(err)).fixBy("check your own network, firewall and proxy, and that the endpoint admits your address")
}

func dialledPrivateAddress(err error) bool {
	dial, ok := errors.AsType[*net.OpError](err)
	if !ok {
		return false
	}
	address, ok := dial.Addr.(*net.TCPAddr)
	return ok && address.IP.IsPrivate()
}

// judgeRefusal explains a 401 or a 403.
func (e *exam) judgeRefusal(ctx context.Context, refusal error, cluster *ekstypes.Cluster) verdict {
	if apierrors.IsForbidden(refusal) {
		return broken("the cluster knows you, but %v", refusal).fixBy("associate AmazonEKSAdminViewPolicy with your access entry, or bind a role to your group")
	}
	general := broken("the server answers 401 Unauthorized").fixBy("renew your credentials, and check that the cluster has an access entry for them")
	if cluster == nil {
		return general
	}
	principal, err := e.callerPrincipal(ctx)
	if err != nil {
		return general
	}
	if !usesAccessEntries(cluster) {
		return broken("the server answers 401 Unauthorized, and admits only its creator and those in aws-auth").fixBy("have %s added to aws-auth, or turn on access entries", principal)
	}
	switch entry, err := e.aws.accessEntry(ctx, principal); {
	case err != nil:
		return general
	case entry == nil:
		return broken("the server answers 401 Unauthorized, and %s has no access entry", principal).
			fixBy("run: aws eks create-access-entry --cluster-name %s --principal-arn %s; then associate an access policy", *cluster.Name, principal)
	}
	return broken("the server answers 401 Unauthorized although %s has an access entry", principal).
		fixBy("check that the kubeconfig uses the same AWS profile and cluster name; an entry whose role was recreated must be recreated too")
}

// callerPrincipal returns the user or the role behind the credentials.
func (e *exam) callerPrincipal(ctx context.Context) (string, error) {
	caller, err := e.aws.caller(ctx)
	_, session, assumed := strings.Cut(caller, ":assumed-role/")
	if !assumed {
		return caller, err
	}
	// Only IAM knows the role's path.
	name, _, _ := strings.Cut(session, "/")
	role, err := e.aws.role(ctx, name)
	if err != nil {
		return "", err
	}
	return aws.ToString(role.Arn), nil
}
