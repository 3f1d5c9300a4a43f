package run

import (
	"net"
	"testing"
)

func TestTheDashboardStaysOnLoopbackUnlessAnAddressIsNamed(t *testing.T) {
	// The second finds the default port taken.
	for _, address := range []string{"", "", ":0"} {
		listener, err := (&dashboardSettings{address: address}).listen()
		if err != nil {
			t.Fatalf("%q: %v", address, err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		if !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			t.Errorf("%q listens on %s", address, listener.Addr())
		}
	}
	if _, err := (&dashboardSettings{address: "8082"}).listen(); err == nil {
		t.Error("a bare port was accepted")
	}
}
