package main

import (
	"context"
	"fmt"
	"maps"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"joiner.dev/joiner/internal/sandbox"
)

const system = metav1.NamespaceSystem

// deployment runs the controller as if it were the pod of kube-system/karpenter, whose variables the suites edit.
type deployment struct {
	*controller
	box     *sandbox.Sandbox
	kubelet *httptest.Server
	cancel  context.CancelFunc
	done    sync.WaitGroup

	running atomic.Pointer[sandbox.Controller]
	failed  atomic.Pointer[error]

	// These are what the running controller was started with, what its pod shows, and its name in the Lease.
	env         []string
	annotations map[string]string
	holder      string
}

func startDeployment(ctx context.Context, box *sandbox.Sandbox, c *controller) (*deployment, error) {
	d := &deployment{controller: c, box: box}
	d.kubelet = bootSystemNode(box, d.metricsAddress)
	ctx, d.cancel = context.WithCancel(ctx)
	if err := d.sync(ctx); err != nil {
		d.stop()
		return nil, err
	}
	d.done.Go(func() {
		err := wait.PollUntilContextCancel(ctx, 500*time.Millisecond, false, func(ctx context.Context) (bool, error) { return false, d.sync(ctx) })
		d.failed.Store(&err)
	})
	return d, nil
}

func (d *deployment) stop() {
	d.cancel()
	d.done.Wait()
	d.kubelet.Close()
}

func (d *deployment) log() string { return filepath.Join(d.box.LogDir(), "controller.log") }

// failure says why the controller is no longer running, if it is not.
func (d *deployment) failure() error {
	if err := d.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (d *deployment) metricsAddress() (string, error) {
	address, err := url.Parse(d.running.Load().MetricsURL)
	if err != nil {
		return "", err
	}
	return address.Host, nil
}

func (d *deployment) sync(ctx context.Context) error {
	wanted, err := d.box.Client.AppsV1().Deployments(system).Get(ctx, "karpenter", metav1.GetOptions{})
	if err != nil {
		return err
	}
	template := wanted.Spec.Template
	env := []string{"AWS_ACCESS_KEY_ID=" + controllerKey}
	for _, v := range template.Spec.Containers[0].Env {
		env = append(env, v.Name+"="+v.Value)
	}
	first := d.running.Load() == nil
	if !slices.Equal(env, d.env) || d.lostLease() {
		if err := d.restart(ctx, env); err != nil {
			return err
		}
	}
	if first || !maps.Equal(template.Annotations, d.annotations) {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return d.showPod(ctx, template) }); err != nil {
			return err
		}
		d.annotations = template.Annotations
	}
	if err := d.followVolumeLimit(ctx); err != nil {
		return err
	}
	if d.lostLease() {
		return nil
	}
	return d.running.Load().Exited()
}

// lostLease reports whether the controller has stepped down, as it must when a busy API server is too slow to renew its Lease.
// A kubelet would start it again. Any other exit fails the spec.
func (d *deployment) lostLease() bool {
	err := d.running.Load().Exited()
	// Every orderly stop logs these words too, but in quotes.
	return err != nil && strings.Contains(err.Error(), ": leader election lost")
}

// restart returns once the new controller leads.
func (d *deployment) restart(ctx context.Context, env []string) error {
	if old := d.running.Load(); old != nil {
		_ = old.Stop(10 * time.Second) // How it ends is not under test.
	}
	started, err := d.box.StartController(ctx, "controller", env, d.program, d.args...)
	if err != nil {
		return err
	}
	d.running.Store(started)
	d.env = env
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return started.Await(ctx, func(ctx context.Context) error {
		lease, err := d.box.Client.CoordinationV1().Leases(system).Get(ctx, "karpenter-leader-election", metav1.GetOptions{})
		if err != nil {
			return err
		}
		holder := lease.Spec.HolderIdentity
		if holder == nil || *holder == "" || *holder == d.holder {
			return fmt.Errorf("%s does not hold the Lease", d.program)
		}
		d.holder = *holder
		return nil
	})
}

// showPod keeps a pod of the template, named as the Lease's holder is: after this machine.
func (d *deployment) showPod(ctx context.Context, template corev1.PodTemplateSpec) error {
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	pods := d.box.Client.CoreV1().Pods(system)
	pod, err := pods.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		template.Name = name
		_, err = pods.Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	pod.Annotations = template.Annotations
	_, err = pods.Update(ctx, pod, metav1.UpdateOptions{})
	return err
}

// followVolumeLimit gives new nodes the limit that the EBS driver's DaemonSet is told to report.
func (d *deployment) followVolumeLimit(ctx context.Context) error {
	driver, err := d.box.Client.AppsV1().DaemonSets(system).Get(ctx, "ebs-csi-node", metav1.GetOptions{})
	if err != nil {
		return err
	}
	var limit int64
	for _, arg := range driver.Spec.Template.Spec.Containers[0].Args {
		if text, found := strings.CutPrefix(arg, "--volume-attach-limit="); found {
			limit, err = strconv.ParseInt(text, 10, 32)
		}
	}
	d.box.Kubelets.SetVolumeLimit(int32(limit))
	return err
}
