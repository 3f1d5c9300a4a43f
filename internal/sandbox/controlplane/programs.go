package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.dev/joiner/internal/sandbox/child"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
)

// nowhere refuses every connection.
const nowhere = "http://127.0.0.1:0"

func (c *ControlPlane) run(name, path string, args ...string) (*child.Process, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.programs[name] != nil {
		return nil, fmt.Errorf("%s is already running", name)
	}
	cmd := exec.Command(path, args...)
	cmd.Env = slices.Concat(cmd.Environ(), c.proxySettings(), c.options.Env)
	program, err := child.Start(cmd, filepath.Join(c.Dir, name+".log"))
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	c.programs[name] = program
	return program, nil
}

// proxySettings keeps a control plane on loopback from dialling pods and Services, whose made-up addresses may be somebody's real ones.
func (c *ControlPlane) proxySettings() []string {
	if !net.ParseIP(c.options.Address).IsLoopback() {
		return nil
	}
	proxy := cmp.Or(c.options.PodProxy, nowhere)
	return []string{"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=", "no_proxy="}
}

// connect chooses the API server's address and makes the administrator's client.
func (c *ControlPlane) connect() error {
	ports, err := child.FreePorts(c.options.Address, 1)
	if err != nil {
		return err
	}
	c.apiPort = strconv.Itoa(ports[0])
	c.URL = "https://" + net.JoinHostPort(c.options.Address, c.apiPort)
	if c.Kubeconfig, err = c.UserKubeconfig("admin", "system:masters"); err != nil {
		return err
	}
	if c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig); err != nil {
		return err
	}
	c.Config.QPS = -1
	c.Client, err = kubernetes.NewForConfig(c.Config)
	return err
}

func (c *ControlPlane) startEtcd(ctx context.Context) error {
	ports, err := child.FreePorts(loopback, 2)
	if err != nil {
		return err
	}
	c.etcdURL = fmt.Sprintf("http://%s:%d", loopback, ports[0])
	peerURL := fmt.Sprintf("http://%s:%d", loopback, ports[1])
	program, err := c.run(etcd, c.binaries.Etcd,
		"--data-dir="+c.path("etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+c.etcdURL, "--advertise-client-urls="+c.etcdURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	if err != nil {
		return err
	}
	return program.Await(ctx, child.Answers(c.etcdURL+"/health"))
}

// StartAPIServer starts the API server after StopAPIServer, and returns once it is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	return c.startAPIServer(ctx, apiServer, c.Client)
}

// AddAPIServer starts another API server on the same etcd, and returns its URL and a function that kills it.
func (c *ControlPlane) AddAPIServer(ctx context.Context, flags ...string) (url string, kill func(), err error) {
	ports, err := child.FreePorts(c.options.Address, 1)
	if err != nil {
		return "", nil, err
	}
	port, config := strconv.Itoa(ports[0]), rest.CopyConfig(c.Config)
	config.Host = "https://" + net.JoinHostPort(c.options.Address, port)
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return "", nil, err
	}
	name := apiServer + "-" + port
	return config.Host, func() { c.kill(name) }, c.startAPIServer(ctx, name, client, append([]string{"--secure-port=" + port}, flags...)...)
}

func (c *ControlPlane) startAPIServer(ctx context.Context, name string, client kubernetes.Interface, extraFlags ...string) error {
	flags := []string{
		"--etcd-servers=" + c.etcdURL,
		"--bind-address=" + c.options.Address, "--advertise-address=" + c.options.Address, "--secure-port=" + c.apiPort,
		"--tls-cert-file=" + c.path("apiserver.crt"), "--tls-private-key-file=" + c.path("apiserver.key"),
		"--client-ca-file=" + c.path("ca.crt"),
		"--service-account-key-file=" + c.path("service-account.crt"),
		"--service-account-signing-key-file=" + c.path("service-account.key"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-cluster-ip-range=" + ServiceCIDR,
		"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction,ExtendedResourceToleration",
		"--enable-bootstrap-token-auth", "--allow-privileged",
		"--kubelet-client-certificate=" + c.path("kubelet-client.crt"), "--kubelet-client-key=" + c.path("kubelet-client.key"),
	}
	if net.ParseIP(c.options.Address).IsLoopback() {
		// A Service may not have a loopback endpoint. And these nodes' addresses are made up, so the API server
		// must never dial them for kubectl logs: it is told to use a kind of address that they lack.
		flags = append(flags, "--endpoint-reconciler-type=none", "--kubelet-preferred-address-types=ExternalDNS")
	} else {
		flags = append(flags, "--kubelet-preferred-address-types=InternalIP")
	}
	if c.options.NoControllerManager {
		flags = append(flags, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	}
	program, err := c.run(name, c.binaries.APIServer, slices.Concat(flags, c.options.APIServerFlags, extraFlags)...)
	if err != nil {
		return err
	}
	return program.Await(ctx, func(ctx context.Context) error {
		if err := client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

func (c *ControlPlane) startControllers(context.Context) error {
	common := []string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"}
	if !c.options.NoControllerManager {
		flags := []string{
			"--controllers=*,bootstrapsigner,tokencleaner",
			"--service-account-private-key-file=" + c.path("service-account.key"), "--root-ca-file=" + c.path("ca.crt"),
			"--cluster-signing-cert-file=" + c.path("ca.crt"), "--cluster-signing-key-file=" + c.path("ca.key"),
			"--flex-volume-plugin-dir=" + c.path("flex"),
		}
		if _, err := c.run(controllerManager, c.binaries.ControllerManager, slices.Concat(common, flags, c.options.ControllerManagerFlags)...); err != nil {
			return err
		}
	}
	if c.options.NoScheduler {
		return nil
	}
	_, err := c.run(scheduler, c.binaries.Scheduler, slices.Concat(common, c.options.SchedulerFlags)...)
	return err
}

// awaitControllers waits for the default ServiceAccount, without which the API server refuses pods.
func (c *ControlPlane) awaitControllers(ctx context.Context) error {
	if c.options.NoControllerManager {
		return c.Err()
	}
	err := c.programs[controllerManager].Await(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	if err != nil {
		return err
	}
	return c.Err()
}
