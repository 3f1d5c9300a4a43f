package doctor

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/kubernetes"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
)

const (
	// answersLast is how long claims share what was read of the account. Late claims come in crowds.
	answersLast = 30 * time.Second
	// consoleTail is how much of a console is kept, in bytes.
	consoleTail = 16 << 10
)

// Diagnoser runs the checks of an instance for the controller. It is safe for concurrent use.
type Diagnoser struct {
	AWS         aws.Config
	ClusterName string
	// Kube is used only to read aws-auth.
	Kube kubernetes.Interface
	Log  *slog.Logger

	mu      sync.Mutex
	account *account
	opened  time.Time
}

// Diagnose says why a claim's instance has not joined, or returns "". It logs the end of the
// instance's console, which EC2 drops with the instance.
func (d *Diagnoser) Diagnose(ctx context.Context, claim *karpv1.NodeClaim) string {
	id := instanceID(claim.Status.ProviderID)
	if id == "" {
		return ""
	}
	e := &exam{now: time.Now(), aws: d.recentAccount(), kube: d.Kube}
	instances, err := e.aws.instances(ctx, filter("instance-id", id))
	if err != nil || len(instances) == 0 {
		return ""
	}
	if console := e.examineInstance(ctx, instances[0], true); console != "" {
		d.Log.Warn("console output of an instance that has not joined", "claim", claim.Name, "instance", id,
			"console", strings.ToValidUTF8(console[max(0, len(console)-consoleTail):], ""))
	}
	// The controller has the symptom already: only a cause, or the console's words, add to it.
	for _, f := range Sorted(e.findings) {
		if f.Status == Fail && !strings.HasSuffix(f.Evidence, noCauseFound) {
			return f.Subject + ": " + f.Evidence + " (fix: " + f.Fix + ")"
		}
	}
	return ""
}

func (d *Diagnoser) recentAccount() *account {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.opened) > answersLast {
		d.account, d.opened = newAccount(d.AWS, d.ClusterName), time.Now()
	}
	return d.account
}
