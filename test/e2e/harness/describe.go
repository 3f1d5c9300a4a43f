package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"joiner.dev/joiner/internal/sandbox/child"
)

// describe logs what is needed to understand a failure.
func (h *Harness) describe() {
	out := h.t.Output()
	for _, path := range []string{
		"/apis/karpenter.k8s.aws/v1/ec2nodeclasses", "/apis/karpenter.sh/v1/nodepools", "/apis/karpenter.sh/v1/nodeclaims",
		"/api/v1/nodes", "/api/v1/pods", "/api/v1/events",
	} {
		table, err := h.table(path)
		fmt.Fprintf(out, "== %s: %d\n", path, len(table.Rows))
		if err != nil {
			fmt.Fprintln(out, err)
		}
		for _, row := range table.Rows[max(0, len(table.Rows)-30):] {
			fmt.Fprintln(out, row.Cells...)
		}
	}
	fmt.Fprintln(out, "== live instances")
	for _, instance := range h.LiveInstances() {
		fmt.Fprintln(out, instance.ID, instance.Type, instance.Zone, instance.State, "joined:", instance.Joined, instance.Console)
	}
	fmt.Fprintf(out, "== calls that IAM refused\n%+v\n", h.Cloud.Denials())
	logs, _ := filepath.Glob(filepath.Join(h.LogDir(), "*.log")) // The pattern is sound.
	for _, log := range logs {
		if name := filepath.Base(log); name != "etcd.log" && !strings.HasPrefix(name, "kube-") {
			fmt.Fprintf(out, "== %s\n%s\n", name, child.Tail(log, 80))
		}
	}
	if err := h.Err(); err != nil {
		fmt.Fprintln(out, err)
	}
}

// table lists objects as kubectl get shows them. It also works once the test's context has ended.
func (h *Harness) table(path string) (table metav1.Table, err error) {
	data, err := h.Client.Discovery().RESTClient().Get().AbsPath(path).Timeout(30*time.Second).
		SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(context.Background())
	if err == nil {
		err = json.Unmarshal(data, &table)
	}
	return table, err
}
