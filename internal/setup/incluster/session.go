// Package incluster holds the steps that take place inside Kubernetes.
package incluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"joiner.dev/joiner/internal/setup/cloud"
	"joiner.dev/joiner/internal/setup/ekscluster"
	"joiner.dev/joiner/internal/setup/ekstoken"
	"joiner.dev/joiner/internal/setup/engine"
)

// madeLabel marks the objects and releases that Joiner made. Its value is the version of this scheme.
const (
	madeLabel   = "joiner.dev/setup"
	madeVersion = "1"
)

// Session is a connection to the cluster. While a plan has yet to create the cluster, it has no clients.
type Session struct {
	// Step connects.
	Step *engine.Step

	account *cloud.Account
	helm    Helm
	config  *rest.Config
	client  kubernetes.Interface
	dynamic dynamic.Interface
}

// NewSession connects once the cluster's step is done, to the endpoint that EKS reports then.
func NewSession(cluster *ekscluster.Cluster, helm Helm, needs ...*engine.Step) *Session {
	s := &Session{account: cluster.Account, helm: helm}
	s.Step = cluster.Part("Kubernetes API", func(ctx context.Context) ([]engine.Change, error) {
		if !cluster.Exists() {
			return nil, nil
		}
		var patience time.Duration
		if cluster.Changed {
			patience = 2 * time.Minute // a new endpoint's name and access entry take a moment
		}
		return nil, s.connect(ctx, cluster.Live, patience)
	}, needs...)
	return s
}

func (s *Session) step(name string, look func(context.Context) ([]engine.Change, error), needs ...*engine.Step) *engine.Step {
	return &engine.Step{Name: name, Look: look, Needs: append([]*engine.Step{s.Step}, needs...)}
}

func (s *Session) connect(ctx context.Context, live *ekstypes.Cluster, patience time.Duration) (err error) {
	if s.config, err = ekstoken.Config(s.account.STS, live); err != nil {
		return err
	}
	if s.client, err = kubernetes.NewForConfig(s.config); err != nil {
		return fmt.Errorf("using the CA certificate that EKS reports: %w (--aws-only skips the steps inside Kubernetes)", err)
	}
	if s.dynamic, err = dynamic.NewForConfig(s.config); err != nil {
		return err
	}
	vpc := live.ResourcesVpcConfig
	if vpc == nil {
		vpc = &ekstypes.VpcConfigResponse{EndpointPublicAccess: true}
	}
	if !vpc.EndpointPublicAccess {
		patience /= 4
	}
	if _, stopped := cloud.Poll(ctx, patience, func() (bool, error) {
		probe, cancel := context.WithTimeout(ctx, 20*time.Second)
		defer cancel()
		_, err = s.client.CoreV1().Namespaces().Get(probe, metav1.NamespaceSystem, metav1.GetOptions{})
		return err == nil, nil
	}); stopped != nil {
		return stopped
	}
	return explain(err, s.config.Host, vpc)
}

// explain says why the API cannot be used, and how to go on.
func explain(err error, host string, vpc *ekstypes.VpcConfigResponse) error {
	const rest = "--aws-only does the AWS side from here"
	_, isNetwork := errors.AsType[*net.OpError](err)
	unreachable := isNetwork || errors.Is(err, context.DeadlineExceeded)
	ranges := strings.Join(vpc.PublicAccessCidrs, ", ")
	switch {
	case err == nil:
		return nil
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fmt.Errorf("the cluster does not admit these AWS credentials as an administrator (%w); use those that created it, or an access entry with AmazonEKSClusterAdminPolicy; %s", err, rest)
	case unreachable && !vpc.EndpointPublicAccess:
		return fmt.Errorf("the endpoint %s is private and out of reach (%w). To finish, run the same command with the same file from inside VPC %s: "+
			"on an instance, in a CloudShell VPC environment or over a VPN, from an address that the cluster's security group %s admits on port 443; %s",
			host, err, aws.ToString(vpc.VpcId), aws.ToString(vpc.ClusterSecurityGroupId), rest)
	case unreachable && ranges != "" && !strings.Contains(ranges, "0.0.0.0/0"):
		return fmt.Errorf("the endpoint %s admits only %s, and is out of reach (%w). Run the same command from there or from inside the VPC, "+
			"or add your address to vpc.publicAccessCIDRs; %s", host, ranges, err, rest)
	}
	return fmt.Errorf("reaching %s: %w; %s", host, err, rest)
}

// Kubelets returns the kubelet version of each node of a cluster.
func Kubelets(ctx context.Context, a *cloud.Account, live *ekstypes.Cluster) (map[string]string, error) {
	s := &Session{account: a}
	if err := s.connect(ctx, live, 0); err != nil {
		return nil, err
	}
	nodes, err := s.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	versions := map[string]string{}
	for _, node := range nodes.Items {
		versions["node "+node.Name] = node.Status.NodeInfo.KubeletVersion
	}
	return versions, nil
}

func made(labels map[string]string) (bool, error) {
	if version, marked := labels[madeLabel]; marked && version != madeVersion {
		return false, fmt.Errorf("its label %s is %q and this Joiner knows only %q: use a newer Joiner", madeLabel, version, madeVersion)
	}
	return labels[madeLabel] == madeVersion, nil
}

func unlessAbsent(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func unlessPresent(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
