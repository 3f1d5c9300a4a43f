package controlplane

import (
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"joiner.dev/joiner/test/testenv"
)

func TestControlPlane(t *testing.T) {
	testenv.NeedsControlPlane(t)
	ctx := t.Context()
	c, err := Start(ctx, Options{CRDs: os.DirFS("testdata"), NoControllerManager: true, NoScheduler: true})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Stop()
	if err := c.Apply(ctx, []byte("apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: first}\n")); err != nil {
		t.Fatal(err)
	}

	t.Run("a ServiceAccount has no rights of its own", func(t *testing.T) {
		path, err := c.ServiceAccountKubeconfig(ctx, "default", "nobody")
		if err != nil {
			t.Fatal(err)
		}
		config, err := clientcmd.BuildConfigFromFlags("", path)
		if err != nil {
			t.Fatal(err)
		}
		_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if !apierrors.IsForbidden(err) {
			t.Errorf("listing nodes: got %v, want Forbidden", err)
		}
	})

	t.Run("a pod's address is never dialled", func(t *testing.T) {
		pods := c.Client.CoreV1().Pods("default")
		pod, err := pods.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		}, metav1.CreateOptions{})
		if err != nil {
			t.Fatal(err)
		}
		pod.Status.PodIP = "192.0.2.1"
		if _, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		if !slices.Contains(c.proxySettings(), "HTTP_PROXY="+nowhere) {
			t.Fatal("the call would leave this machine")
		}
		reply, err := pods.ProxyGet("http", "web", "80", "/", nil).DoRaw(ctx)
		if err == nil || !strings.Contains(string(reply), "127.0.0.1:0") {
			t.Errorf("got %s and %v, want a refusal from loopback", reply, err)
		}
	})

	t.Run("objects outlast the API server", func(t *testing.T) {
		if err := c.RestartAPIServer(ctx); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Client.Discovery().RESTClient().Get().AbsPath("/apis/example.com/v1/widgets/first").DoRaw(ctx); err != nil {
			t.Error(err)
		}
	})

	c.Stop()
	if _, err := os.Stat(c.Dir); !os.IsNotExist(err) {
		t.Errorf("after Stop, %s: got %v, want it gone", c.Dir, err)
	}
}

func TestWrongBinFolderIsNamed(t *testing.T) {
	t.Setenv(BinVariable, t.TempDir())
	_, err := Start(t.Context(), Options{})
	if err == nil || !strings.Contains(err.Error(), BinVariable) || !strings.Contains(err.Error(), "kube-apiserver") {
		t.Errorf("got %v, want an error that names the variable and the missing program", err)
	}
}

func TestPinsMatchTheEmbeddedModule(t *testing.T) {
	for _, requirement := range []string{"k8s.io/kubernetes " + kubernetesVersion, "go.etcd.io/etcd/server/v3 " + etcdVersion} {
		if !strings.Contains(string(source), requirement+"\n") {
			t.Errorf("source.txtar does not require %s", requirement)
		}
	}
}
