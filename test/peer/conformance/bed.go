package main

import (
	"context"
	_ "embed"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"

	"joiner.dev/joiner/internal/sandbox"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
	"joiner.dev/joiner/internal/sandbox/controlplane"
	"joiner.dev/joiner/internal/sandbox/kubelet"
	"joiner.dev/joiner/test/peer/karpenter"
)

const (
	// schedulerConfig is where the suites look for the scheduler's configuration, here under the sandbox's folder.
	schedulerConfig = "etc/kubernetes/karpenter-scheduler-config/kube-scheduler-config.yaml"
	// seldomCollect is for all but the controller. The large specs are short of CPU, not of memory.
	seldomCollect = "GOGC=400"
	// controllerRole is also in cluster.yaml.
	controllerRole, controllerKey = "karpenter-irsa", "controller"
)

//go:embed cluster.yaml
var clusterManifest string

// bed is a sandbox made to look like the cluster that Karpenter's suites are written for.
type bed struct {
	*sandbox.Sandbox
	suite      *suite
	dir        string
	deployment *deployment
	// pods answers the API server for the controller's pod.
	pods *httptest.Server
	// dirty says that the last spec may have left something behind.
	dirty bool
}

func startBed(ctx context.Context, c *controller, s *suite) (b *bed, err error) {
	b = &bed{suite: s}
	if b.dir, err = os.MkdirTemp("", "joiner-conformance-"); err != nil {
		return nil, err
	}
	b.pods = httptest.NewServer(podProxy(func() (string, error) { return b.deployment.metricsAddress() }))
	if err := b.start(ctx, c); err != nil {
		b.stop()
		return nil, fmt.Errorf("starting a sandbox for %s: %w", s.name, err)
	}
	return b, nil
}

func (b *bed) start(ctx context.Context, c *controller) (err error) {
	if err := b.writeFiles(ctx); err != nil {
		return err
	}
	controlPlane := controlplane.Options{
		CRDs: c.crds, PodProxy: b.pods.URL, Env: []string{seldomCollect}, SchedulerFlags: []string{"--config=" + filepath.Join(b.dir, schedulerConfig)},
	}
	if b.suite.name == "aws/scale" || b.suite.name == "core/performance" {
		// Hundreds of simulated kubelets on a few cores are late with their leases, and must not be taken for dead.
		controlPlane.ControllerManagerFlags = []string{"--node-monitor-grace-period=5m"}
	}
	b.Sandbox, err = sandbox.Start(ctx, sandbox.Options{
		Dir: b.dir, BootTime: 3 * time.Second, ControlPlane: controlPlane,
		Kubelets: kubelet.Options{ReadContainers: true, StatusPeriod: 10 * time.Second},
	})
	if err != nil {
		return err
	}
	b.Cloud.Edit(b.furnish)
	b.Cloud.ActAs(controllerKey, controllerRole)
	policy := "Strict"
	if b.suite.name == "aws/scheduling-besteffort" {
		policy = "BestEffort" // Each of its specs would otherwise restart the controller twice.
	}
	manifest := strings.NewReplacer("$MIN_VALUES_POLICY", policy, "$SCHEDULER_CONFIG", filepath.Join(b.dir, schedulerConfig)).Replace(clusterManifest)
	if err := b.Apply(ctx, []byte(manifest)); err != nil {
		return err
	}
	b.deployment, err = startDeployment(ctx, b.Sandbox, c)
	return err
}

// stop accepts a nil bed.
func (b *bed) stop() {
	if b == nil {
		return
	}
	if b.deployment != nil {
		b.deployment.stop()
	}
	if b.Sandbox != nil {
		b.Stop()
	}
	b.pods.Close()
	_ = os.RemoveAll(b.dir) // It is only a temporary folder.
}

// writeFiles fills in the files that Karpenter's modules give for their suites.
func (b *bed) writeFiles(ctx context.Context) error {
	core, err := karpenter.SourceOf(ctx, karpenter.CoreModule)
	if err != nil {
		return err
	}
	provider, err := karpenter.SourceOf(ctx, karpenter.Module)
	if err != nil {
		return err
	}
	fill := strings.NewReplacer("$CLUSTER_NAME", sandbox.DefaultClusterName,
		"/etc/kubernetes/scheduler.conf", filepath.Join(b.dir, "logs", "admin.kubeconfig")+"\n  qps: 1000\n  burst: 1000")
	if err := os.MkdirAll(filepath.Dir(filepath.Join(b.dir, schedulerConfig)), 0o700); err != nil {
		return err
	}
	defaults := filepath.Join(provider, "test/pkg/environment/aws")
	twoCPUs := strings.NewReplacer("requirements:\n", "requirements:\n       - {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ['2']}\n")
	for _, file := range []struct {
		name, source string
		edit         *strings.Replacer
	}{
		{schedulerConfig, filepath.Join(core, "test/suites/regression/testdata/kube-scheduler-config.yaml"), fill},
		{"class.yaml", filepath.Join(defaults, "default_ec2nodeclass.yaml"), fill},
		{"pool.yaml", filepath.Join(defaults, "default_nodepool.yaml"), fill},
		{"small-pool.yaml", filepath.Join(defaults, "default_nodepool.yaml"), twoCPUs},
	} {
		text, err := os.ReadFile(file.source)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(b.dir, file.name), []byte(file.edit.Replace(string(text))), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// flagsFor gives those with which the AWS provider runs the core's suites, less the one for reboots.
func (b *bed) flagsFor(s *spec) []string {
	if !b.suite.isCore() {
		return nil
	}
	pool := "pool.yaml"
	if strings.HasPrefix(s.place, "capacitybuffer_test.go:") {
		pool = "small-pool.yaml" // These specs count on nodes of two CPUs, but ask for them only of the KWOK provider.
	}
	return []string{
		"--default-nodeclass=" + filepath.Join(b.dir, "class.yaml"),
		"--default-nodepool=" + filepath.Join(b.dir, pool),
		"--repair-condition=AcceleratedHardwareReady=False/NvidiaXID79Error",
	}
}

// furnish adds what the suites expect of the account: roles, a fourth zone, a second security group, and names.
func (b *bed) furnish(a *simaws.Account) {
	a.Roles = append(a.Roles,
		&simaws.Role{Name: controllerRole, Attached: []string{"arn:aws:iam::aws:policy/AdministratorAccess"}},
		&simaws.Role{Name: "FISInterruptionRole"})
	zone := &simaws.Zone{Name: sandbox.Region + "d", ID: "use1-az4"}
	if b.suite.name == "aws/localzone" {
		zone = &simaws.Zone{Name: sandbox.Region + "-bos-1a", ID: "use1-bos1-az1", Local: true}
	}
	private := a.Subnets[0]
	subnet := &simaws.Subnet{
		ID: "subnet-0a0000000000000d1", VPC: private.VPC, Zone: zone.Name, CIDR: "10.0.48.0/20", FreeAddresses: 4091,
		Tags: simaws.Tags{"karpenter.sh/discovery": b.ClusterName},
	}
	table := a.RouteTableOf(private)
	a.Zones, a.Subnets, table.Subnets = append(a.Zones, zone), append(a.Subnets, subnet), append(table.Subnets, subnet.ID)
	for _, s := range a.Subnets {
		s.Tags["Name"] = "Private-" + s.Zone
		if s.MapPublicIP {
			s.Tags["Name"] = "Public-" + s.Zone
		}
	}
	a.SecurityGroups[0].Tags["Name"] = "cluster"
	a.SecurityGroups = append(a.SecurityGroups, &simaws.SecurityGroup{
		ID: "sg-0a0000000000000b1", Name: "shared", VPC: private.VPC, Tags: simaws.Tags{"karpenter.sh/discovery": b.ClusterName, "Name": "shared"},
	})
}
