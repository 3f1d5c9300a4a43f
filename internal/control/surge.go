package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/watch"
)

const (
	// SurgeAnnotation records on a Deployment the replica that was added, and SurgeLabel makes it findable.
	SurgeAnnotation = "joiner.dev/surge"
	SurgeLabel      = "joiner.dev/surged"

	surgeVersion = 1
	surgeManager = "joiner-surge"
	// surgeWithin is how long the added pod has to become ready before the action is rolled back.
	surgeWithin = 5 * time.Minute
)

// surge keeps a Deployment from losing its last ready pod: it adds a replica, waits until that is
// ready on a node that stays, and takes it away again once the old pod is on its way out.
type surge struct {
	*Controller
	// surged is nil until the Deployments that an earlier controller left surged have been listed.
	surged map[types.NamespacedName]bool
}

// surgeRecord is written in the same patch as the replicas, so that neither can be there without the other.
type surgeRecord struct {
	Version int         `json:"version"`
	From    int32       `json:"from"`
	To      int32       `json:"to"`
	Since   metav1.Time `json:"since"`
}

func (s *surge) active() bool { return len(s.surged) > 0 }

// standing is where a workload's live pods are.
type standing struct {
	onLeaving, readyOnStaying bool
}

func (s *surge) standings() map[types.NamespacedName]standing {
	leaving := map[string]bool{}
	for _, n := range s.state.Snapshot().Nodes {
		leaving[n.Name] = n.Phase == model.Leaving
	}
	all := map[types.NamespacedName]standing{}
	for _, pod := range s.state.AllPods() {
		if pod.Class.Kind == "Deployment" && pod.Node != "" && pod.Deleted.IsZero() {
			st := all[workloadOf(pod)]
			all[workloadOf(pod)] = standing{st.onLeaving || leaving[pod.Node], st.readyOnStaying || pod.Ready && !leaving[pod.Node]}
		}
	}
	return all
}

func workloadOf(pod watch.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Class.Workload}
}

// cover reports whether no Deployment would lose its last ready pod with these nodes, as far as surge can help.
func (s *surge) cover(ctx context.Context, sources []watch.Machine) (bool, error) {
	if !s.options.Surge {
		return true, nil
	}
	standings, atRisk := s.standings(), map[types.NamespacedName]watch.Pod{}
	for _, m := range sources {
		if m.Node == nil {
			continue
		}
		for _, pod := range s.state.PodsOn(m.Node.Name) {
			if pod.Class.Kind == "Deployment" && pod.Ready && pod.Deleted.IsZero() && !stays(pod) && !standings[workloadOf(pod)].readyOnStaying {
				atRisk[workloadOf(pod)] = pod
			}
		}
	}
	covered := true
	for name, pod := range atRisk {
		wait, err := s.raise(ctx, name, pod)
		if err != nil {
			return false, err
		}
		covered = covered && !wait
	}
	return covered, nil
}

// raise adds a replica, unless that has been done or cannot help. It reports whether to wait for the pod.
func (s *surge) raise(ctx context.Context, name types.NamespacedName, pod watch.Pod) (wait bool, err error) {
	deployment := &appsv1.Deployment{}
	if err := s.client.Get(ctx, name, deployment); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	if record, surged := surgeOf(deployment); surged {
		if !isOursAlone(deployment, record) {
			return false, objectionf("someone has scaled Deployment %s during its surge", name)
		}
		if time.Since(record.Since.Time) > surgeWithin {
			return false, objectionf("the added pod of Deployment %s is not ready after %s", name, surgeWithin)
		}
		return true, nil
	}
	why, err := s.obstacle(ctx, deployment, pod)
	if why != "" {
		s.events.warn(deployment, "SurgeSkipped", "Its last ready pod is evicted without a new one being started first: "+why)
	}
	if why != "" || err != nil {
		return false, err
	}
	record := surgeRecord{Version: surgeVersion, From: *deployment.Spec.Replicas, To: *deployment.Spec.Replicas + 1, Since: metav1.Now()}
	text, err := json.Marshal(record)
	if err != nil {
		return false, err
	}
	if s.surged == nil {
		return false, errors.New("the surged Deployments have not been listed yet")
	}
	s.surged[name] = true
	s.events.normal(deployment, "Surging", "Starting one more pod before "+pod.Name+" is evicted")
	return true, s.patch(ctx, deployment, func(d *appsv1.Deployment) {
		d.Spec.Replicas = &record.To
		metav1.SetMetaDataAnnotation(&d.ObjectMeta, SurgeAnnotation, string(text))
		metav1.SetMetaDataLabel(&d.ObjectMeta, SurgeLabel, "true")
	})
}

// obstacle returns why a second pod cannot or must not run, or "".
func (s *surge) obstacle(ctx context.Context, deployment *appsv1.Deployment, pod watch.Pod) (string, error) {
	switch {
	case deployment.Spec.Replicas == nil || *deployment.Spec.Replicas == 0 || deployment.DeletionTimestamp != nil:
		return "it is being scaled to zero or deleted", nil
	case deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "its strategy Recreate says that two must not run at once", nil
	case len(pod.Class.Volumes) > 0 && len(pod.Claims) > 0:
		return "its volume may attach to only one node", nil
	}
	var scalers autoscalingv2.HorizontalPodAutoscalerList
	if err := s.client.List(ctx, &scalers, client.InNamespace(deployment.Namespace)); err != nil {
		return "", fmt.Errorf("looking for an autoscaler of Deployment %s: %w", deployment.Name, err)
	}
	for _, scaler := range scalers.Items {
		if target := scaler.Spec.ScaleTargetRef; target.Kind == "Deployment" && target.Name == deployment.Name {
			return "HorizontalPodAutoscaler " + scaler.Name + " sets its replicas", nil
		}
	}
	return "", nil
}

// undoFinished takes back each added replica whose Deployment has no pod left on a leaving node,
// because the pod was evicted or the node stays after all. It runs even when surge is switched off.
func (s *surge) undoFinished(ctx context.Context) error {
	if s.surged == nil {
		var list appsv1.DeploymentList
		err := s.client.List(ctx, &list, client.HasLabels{SurgeLabel})
		if err != nil && (s.options.Surge || !apierrors.IsForbidden(err)) {
			return fmt.Errorf("listing surged Deployments: %w", err)
		}
		s.surged = map[types.NamespacedName]bool{}
		for i := range list.Items {
			s.surged[client.ObjectKeyFromObject(&list.Items[i])] = true
		}
	}
	if !s.active() {
		return nil
	}
	standings := s.standings()
	var errs []error
	for name := range s.surged {
		if standings[name].onLeaving {
			continue
		}
		if err := s.lower(ctx, name); client.IgnoreNotFound(err) != nil {
			errs = append(errs, err)
		} else {
			delete(s.surged, name)
		}
	}
	return errors.Join(errs...)
}

func (s *surge) lower(ctx context.Context, name types.NamespacedName) error {
	deployment := &appsv1.Deployment{}
	if err := s.client.Get(ctx, name, deployment); err != nil {
		return err
	}
	return s.patch(ctx, deployment, func(d *appsv1.Deployment) {
		if record, surged := surgeOf(d); surged && isOursAlone(d, record) {
			d.Spec.Replicas = &record.From
		}
		delete(d.Annotations, SurgeAnnotation)
		delete(d.Labels, SurgeLabel)
	})
}

// patch fails if the Deployment has changed since it was read. The next pass then reads it again.
func (s *surge) patch(ctx context.Context, deployment *appsv1.Deployment, change func(*appsv1.Deployment)) error {
	next := deployment.DeepCopy()
	change(next)
	return s.client.Patch(ctx, next, client.MergeFromWithOptions(deployment, client.MergeFromWithOptimisticLock{}), client.FieldOwner(surgeManager))
}

func surgeOf(deployment *appsv1.Deployment) (record surgeRecord, ok bool) {
	text, set := deployment.Annotations[SurgeAnnotation]
	return record, set && json.Unmarshal([]byte(text), &record) == nil && record.Version == surgeVersion
}

// isOursAlone reports whether nobody has set the replicas since the surge, not even back to the same number.
// The API server records who last wrote each field.
func isOursAlone(deployment *appsv1.Deployment, record surgeRecord) bool {
	if deployment.Spec.Replicas == nil || *deployment.Spec.Replicas != record.To {
		return false
	}
	return !slices.ContainsFunc(deployment.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		var fields struct {
			Spec map[string]json.RawMessage `json:"f:spec"`
		}
		if entry.Manager == surgeManager || entry.FieldsV1 == nil {
			return false
		}
		return json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && fields.Spec["f:replicas"] != nil
	})
}
