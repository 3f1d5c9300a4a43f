package doctor_test

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

var errNoSuchHost = &net.DNSError{Err: "no such host", Name: "old.invalid", IsNotFound: true}

// failToDial stands in for a network, so that nothing is really looked up or dialled.
func (f *fixture) failToDial(err error) {
	f.options.Kube.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
}

func (f *fixture) editCluster(change func(*simaws.Cluster)) {
	f.Edit(func(a *simaws.Account) { change(a.Clusters[0]) })
}

func TestAPIOutOfReach(t *testing.T) {
	const blind, noAWS = "unknown api-server: could not be read", "unknown aws-access:"
	for name, test := range map[string]struct {
		change func(*fixture)
		want   []string
	}{
		"recreated cluster": {func(f *fixture) {
			f.options.Kube.Host = "https://old.invalid"
			f.failToDial(errNoSuchHost)
		}, []string{"fail kubeconfig-endpoint: no such host", "ok api-server: with your AWS credentials"}},
		"deleted cluster": {func(f *fixture) {
			f.options.ClusterName = "old"
			f.failToDial(errNoSuchHost)
		}, []string{"fail aws-access: no cluster", "fail kubeconfig-endpoint: stale", blind}},
		"stale, without AWS": {func(f *fixture) {
			f.options.AWS, f.options.AWSError = nil, errors.New("no region")
			f.failToDial(errNoSuchHost)
		}, []string{"fail kubeconfig-endpoint: stale", noAWS, blind}},
		"private endpoint": {func(f *fixture) {
			f.editCluster(func(k *simaws.Cluster) { k.PublicAccess = false })
			f.failToDial(syscall.EHOSTUNREACH)
		}, []string{"fail private-endpoint: no route to host", blind}},
		"private, without AWS": {func(f *fixture) {
			f.options.AWS, f.options.AWSError = nil, errors.New("no region")
			f.failToDial(syscall.EHOSTUNREACH)
		}, []string{"fail private-endpoint: probably", noAWS, blind}},
		"allow-list": {func(f *fixture) {
			f.editCluster(func(k *simaws.Cluster) { k.PublicAccessCIDRs = []string{"198.51.100.0/24"} })
			f.failToDial(os.ErrDeadlineExceeded)
		}, []string{"fail caller-allow-list: 198.51.100.0/24", blind}},
		"time-out on an open endpoint": {func(f *fixture) { f.failToDial(os.ErrDeadlineExceeded) }, []string{"fail api-server: timeout", blind}},
		"unconfigured client": {func(f *fixture) {
			f.options.Kube.Host = "http://localhost:80"
			f.failToDial(syscall.ECONNREFUSED)
		}, []string{"fail kubeconfig: localhost:80"}},
		"no kubeconfig, one cluster": {func(f *fixture) {
			f.options.Kube, f.options.KubeError, f.options.ClusterName = nil, errors.New("no cluster is configured"), ""
		}, []string{"warn kubeconfig: update-kubeconfig --name sandbox"}},
		"no credential plug-in": {func(f *fixture) {
			f.options.Kube = rest.AnonymousClientConfig(f.options.Kube)
			f.options.Kube.ExecProvider = &clientcmdapi.ExecConfig{Command: "/absent/aws", APIVersion: "client.authentication.k8s.io/v1beta1", InteractiveMode: "Never"}
		}, []string{"fail kubeconfig: plug-in"}},
		"no access entry": {func(f *fixture) {
			f.editCluster(func(k *simaws.Cluster) { k.AccessEntries = k.AccessEntries[:1] })
			f.options.Kube = rest.AnonymousClientConfig(f.options.Kube)
			f.options.Kube.BearerToken = "refused"
		}, []string{"fail caller-access: user/sandbox has no access entry", blind}},
		"no rights": {func(f *fixture) {
			f.options.Kube = must(clientcmd.BuildConfigFromFlags("", must(cluster.UserKubeconfig("stranger"))))
		}, []string{"fail caller-access: forbidden", blind}},
		"still creating": {func(f *fixture) {
			f.editCluster(func(k *simaws.Cluster) { k.Status = "CREATING" })
		}, []string{"fail cluster-status: CREATING", blind}},
		"name cached as missing": {func(f *fixture) { f.failToDial(errNoSuchHost) }, []string{"fail cluster-status: cached", blind}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			test.change(f)
			f.expect(f.examine(), test.want...)
		})
	}
}

func TestInstancesAreExaminedWithoutTheAPI(t *testing.T) {
	f := newFixture(t)
	f.launch(causes["route: blackhole"])
	f.editCluster(func(k *simaws.Cluster) { k.PublicAccess = false })
	f.failToDial(syscall.EHOSTUNREACH)
	f.expect(f.examine(), "fail private-endpoint:", "fail route: blackhole", "unknown api-server:")
}
