package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"joiner.dev/joiner/internal/sandbox"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
	"joiner.dev/joiner/test/e2e/harness"
)

func TestAClaimThatCannotJoinSaysWhy(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, sandbox.Options{EnforceIAM: true})
	var entries []*simaws.AccessEntry
	h.Cloud.Edit(func(a *simaws.Account) { entries, a.Clusters[0].AccessEntries = a.Clusters[0].AccessEntries, nil })
	controller := h.RunJoiner("--registration-timeout=30s")
	h.MustApply(string(sandbox.PoolManifest(h.ClusterName)))
	h.Kubectl("run", "web", "--image=web", "--labels=app=web")

	t.Log("the controller names the cause, under its own IAM policy, and keeps the console")
	const cause = "the cluster does not know it"
	for _, query := range [][]string{{"nodeclaims", "-o", `jsonpath={..conditions[?(@.type=="Registered")].message}`}, {"events", "--field-selector=reason=RegistrationLate"}} {
		h.Eventually(func() error {
			if got := h.Kubectl(append([]string{"get"}, query...)...); !strings.Contains(got, cause) {
				return fmt.Errorf("%s: %s", query[0], got)
			}
			return nil
		})
	}
	if log, err := os.ReadFile(controller.Log); err != nil || !strings.Contains(string(log), "Unable to register node with API server") {
		t.Errorf("the console is not in the log (%v)", err)
	}
	if denials := h.Cloud.Denials(); len(denials) > 0 {
		t.Errorf("Joiner's IAM policy does not allow its own checks: %+v", denials)
	}

	t.Log("doctor agrees, until the role is mapped")
	h.Must(h.Cloud.Restrict(sandbox.AccessKey, `{"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}`))
	if out, exit := h.Joiner("doctor"); exit != 3 || !strings.HasPrefix(out, "FAIL     node-role-mapping") {
		t.Errorf("doctor exited with %d:\n%s", exit, out)
	}
	h.Cloud.Edit(func(a *simaws.Account) { a.Clusters[0].AccessEntries = entries })
	h.AwaitRunning("app=web", 1)
	if out, exit := h.Joiner("doctor"); exit != 0 || !strings.HasPrefix(out, "0 failed, 0 warned, 0 unknown") {
		t.Errorf("on a healthy cluster, doctor exited with %d:\n%s", exit, out)
	}
}

// The account really refuses each launch, and doctor has only what the controller then writes.
func TestDoctorSaysWhyNothingLaunches(t *testing.T) {
	t.Parallel()
	h := harness.Start(t, sandbox.Options{})
	h.MustApply(string(sandbox.PoolManifest(h.ClusterName)))
	h.Kubectl("run", "web", "--image=web")
	for _, step := range []struct {
		check, sign string
		refuse      func()
	}{
		{"quota", "VcpuLimitExceeded", func() { h.Cloud.SetQuota("on-demand", 0) }},
		{"capacity", "InsufficientInstanceCapacity", func() {
			h.Cloud.SetQuota("on-demand", simaws.Unlimited)
			h.Cloud.SetCapacity(simaws.Pool{}, 0)
		}},
		{"launch-rights", "iam:PassRole", func() {
			h.Cloud.SetCapacity(simaws.Pool{}, simaws.Unlimited)
			h.Must(h.Cloud.Restrict(sandbox.AccessKey, `{"Statement": {"Effect": "Allow", "NotAction": "iam:PassRole", "Resource": "*"}}`))
		}},
	} {
		step.refuse()
		// A new controller has forgotten the last step's shortage.
		controller := h.RunJoiner()
		h.Eventually(func() error {
			time.Sleep(2 * time.Second)
			out, exit := h.Joiner("doctor")
			if exit != 3 || !strings.HasPrefix(out, "FAIL     "+step.check+":") || !strings.Contains(out, step.sign) || !strings.Contains(out, "1 failed, 0 warned, 0 unknown") {
				return fmt.Errorf("want only %s; doctor exited with %d:\n%s", step.check, exit, out)
			}
			return nil
		})
		h.Must(controller.Stop(time.Minute))
		h.Kubectl("delete", "--raw", "/api/v1/namespaces/default/events")
	}
	if instances := h.Cloud.Instances(); len(instances) > 0 {
		t.Errorf("%d instances were launched", len(instances))
	}
}
