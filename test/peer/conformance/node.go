package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/cri-streaming/pkg/streaming/portforward"

	"joiner.dev/joiner/internal/sandbox"
	"joiner.dev/joiner/internal/sandbox/kubelet"
)

// bootSystemNode adds the node of the controller's pod. Its kubelet forwards every port to the controller's metrics.
func bootSystemNode(box *sandbox.Sandbox, metrics forwarder) *httptest.Server {
	routes := http.NewServeMux()
	routes.HandleFunc("/containerLogs/", func(http.ResponseWriter, *http.Request) {}) // The log is added after the spec.
	routes.HandleFunc("/portForward/", func(w http.ResponseWriter, r *http.Request) {
		portforward.ServePortForward(w, r, metrics, "", "", &portforward.V4Options{}, time.Minute, time.Minute, portforward.SupportedProtocols)
	})
	server := httptest.NewTLSServer(routes)
	box.Kubelets.Boot(kubelet.Machine{
		Name: "system", ServerPort: int32(server.Listener.Addr().(*net.TCPAddr).Port),
		Taints: []corev1.Taint{{Key: "CriticalAddonsOnly", Value: "true", Effect: corev1.TaintEffectNoSchedule}},
		Capacity: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110"),
		},
	})
	return server
}

// podProxy passes every request to the controller's metrics, whichever pod it is for.
func podProxy(metrics forwarder) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		address, err := metrics()
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}).ServeHTTP(w, r)
	}
}

// forwarder returns the address to forward to.
type forwarder func() (string, error)

func (f forwarder) PortForward(ctx context.Context, _, _ string, _ int32, stream io.ReadWriteCloser) error {
	address, err := f()
	if err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	go func() {
		_, _ = io.Copy(conn, stream) // The other copy reports a broken connection.
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, err = io.Copy(stream, conn)
	return err
}
