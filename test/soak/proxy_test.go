package soak

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"
)

// proxy stands between the controllers and the API server, and can hold back what watches deliver.
type proxy struct {
	kubeconfig string
	// lag is a time.Duration.
	lag atomic.Int64
}

func startProxy(r *run) *proxy {
	target, err := url.Parse(r.URL)
	r.Must(err)
	transport, err := rest.TransportFor(r.Config)
	r.Must(err)
	p := &proxy{kubeconfig: filepath.Join(r.t.TempDir(), "kubeconfig")}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(target) }, Transport: transport,
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		// A client must find the connection dead, as it would without the proxy.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(response *http.Response) error {
			if response.Request.URL.Query().Get("watch") == "true" {
				response.Body = p.delay(response.Body)
			}
			return nil
		},
	})
	r.t.Cleanup(server.Close)
	r.Must(clientcmd.WriteToFile(clientapi.Config{
		Clusters: map[string]*clientapi.Cluster{"proxy": {Server: server.URL}},
		Contexts: map[string]*clientapi.Context{"proxy": {Cluster: "proxy"}}, CurrentContext: "proxy",
	}, p.kubeconfig))
	return p
}

// delay passes each piece of a stream on once it is as old as the lag was when it came.
func (p *proxy) delay(source io.ReadCloser) io.ReadCloser {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 4096)
	go func() {
		defer close(pieces)
		// Reading fails when the request ends.
		defer func() { _ = source.Close() }()
		for buffer := make([]byte, 32<<10); ; {
			n, err := source.Read(buffer)
			pieces <- piece{append([]byte(nil), buffer[:n]...), time.Now().Add(time.Duration(p.lag.Load()))}
			if err != nil {
				return
			}
		}
	}()
	out, in := io.Pipe()
	go func() {
		for next := range pieces {
			time.Sleep(time.Until(next.due))
			_, _ = in.Write(next.data) // If the client has gone, the rest is only drained.
		}
		_ = in.Close()
	}()
	return out
}
