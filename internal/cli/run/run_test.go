package run

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func parse(t *testing.T, args ...string) (s *settings, log string, err error) {
	t.Helper()
	s, cmd, stderr := &settings{}, &cobra.Command{}, &strings.Builder{}
	cmd.SetErr(stderr)
	s.addFlags(cmd.Flags())
	if err = cmd.ParseFlags(args); err == nil {
		err = s.read(cmd)
	}
	return s, stderr.String(), err
}

func TestKarpentersVariablesAreReadAndFlagsWin(t *testing.T) {
	t.Setenv("CLUSTER_NAME", "shop")
	t.Setenv("BATCH_MAX_DURATION", "3s")
	t.Setenv("PREFERENCE_POLICY", "Ignore")
	t.Setenv("ENABLE_ZONAL_SHIFT", "true")
	t.Setenv("IGNORE_DRA_REQUESTS", "true")
	t.Setenv("FEATURE_GATES", "ReservedCapacity=false, SpotToSpotConsolidation=true,Drift=true")
	s, log, err := parse(t, "--batch-max-duration=7s")
	if err != nil {
		t.Fatal(err)
	}
	if c := s.control; s.clusterName != "shop" || c.BatchMax != 7*time.Second || !c.Settings.IgnorePreferences || !c.Settings.SpotToSpot || s.reservedCapacity {
		t.Errorf("the settings are %+v", s)
	}
	if !strings.Contains(log, "--enable-zonal-shift=true is not supported") || !strings.Contains(log, "no gate Drift") || strings.Contains(log, "dra-requests") {
		t.Errorf("the warnings are:\n%s", log)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Setenv("CLUSTER_NAME", "shop")
	for _, arg := range []string{
		"--preference-policy=ignore", "--min-values-policy=Loose", "--log-level=loud", "--providers=gce", "--feature-gates=NodeRepair",
		"--cluster-name=", "--cluster-endpoint=example.com", "--vm-memory-overhead-percent=7.5", "--batch-idle-duration=0s", "--kube-client-qps=0",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		if _, _, err := parse(t, arg); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s gives %v", arg, err)
		}
	}
	t.Setenv("METRICS_PORT", "http")
	if _, _, err := parse(t); err == nil || !strings.Contains(err.Error(), `METRICS_PORT: "http"`) {
		t.Errorf("a bad variable gives %v", err)
	}
}

func TestTheGuardStopsWritesOnly(t *testing.T) {
	arrived := make(chan string, 8)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { arrived <- r.Method }))
	defer server.Close()
	client, err := rest.HTTPClientFor(guarded(&rest.Config{Host: server.URL}, func() error { return errShadow }))
	if err != nil {
		t.Fatal(err)
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodGet} {
		request, _ := http.NewRequestWithContext(t.Context(), method, server.URL, strings.NewReader("{}"))
		response, err := client.Do(request)
		if err == nil {
			err = response.Body.Close()
		}
		if errors.Is(err, errShadow) == (method == http.MethodGet) {
			t.Errorf("%s gives %v", method, err)
		}
	}
	if len(arrived) != 1 {
		t.Errorf("%d requests arrived, want only the GET", len(arrived))
	}
}

// slowLock accepts every write, after a while.
type slowLock struct {
	resourcelock.Interface
	takes time.Duration
}

func (slowLock) Identity() string { return "us" }

func (l slowLock) Update(context.Context, resourcelock.LeaderElectionRecord) error {
	time.Sleep(l.takes)
	return nil
}

func TestAPausedLeaderStopsBeforeItsLeaseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &lease{Interface: slowLock{}}
		check := func(when string, held bool) {
			if (l.permit() == nil) != held {
				t.Errorf("%s, permit gives %v", when, l.permit())
			}
		}
		renew := func(holder string) {
			if err := l.Update(t.Context(), resourcelock.LeaderElectionRecord{HolderIdentity: holder}); err != nil {
				t.Fatal(err)
			}
		}
		check("before the election", false)
		renew("us")
		check("after a renewal", true)
		time.Sleep(leaseDuration - time.Second)
		check("after a pause", false)
		renew("us")
		renew("")
		check("after a release", false)
		l.Interface = slowLock{takes: leaseDuration}
		renew("us")
		check("after a pause within a renewal", false)
	})
}
