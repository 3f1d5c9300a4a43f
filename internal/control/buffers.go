package control

import (
	"context"
	"errors"
	"reflect"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	bufferv1 "joiner.dev/joiner/api/autoscaling/v1beta1"
	"joiner.dev/joiner/api/condition"
	overlayv1 "joiner.dev/joiner/api/karpenter/v1alpha1"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/watch"
)

// bufferRoom is where the latest plan put the buffers' pods. They get no promises, so that real pods may take their room.
type bufferRoom struct {
	// on has the nodes that hold some.
	on map[watch.ID][]model.PodGroup
	// lacking says, by "namespace/name", why a buffer's room is not all there yet.
	lacking map[string]string
}

func (c *Controller) setBuffered(plan *model.Plan) {
	room := &bufferRoom{on: map[watch.ID][]model.PodGroup{}, lacking: map[string]string{}}
	lack := func(groups []model.PodGroup, why string) {
		for _, g := range groups {
			if g.Class.Role == model.Buffer {
				room.lacking[g.Class.Namespace+"/"+g.Class.Workload] = why
			}
		}
	}
	const coming = "nodes are on their way"
	for _, e := range plan.Existing {
		for _, g := range e.Pods {
			if id := watch.IDOf(e.Node); g.Class.Role == model.Buffer {
				room.on[id] = append(room.on[id], g)
			}
		}
		if e.Node.Phase == model.Starting {
			lack(e.Pods, coming)
		}
	}
	for _, n := range plan.Nodes {
		lack(n.Pods, coming)
	}
	for _, u := range plan.Unplaced {
		lack([]model.PodGroup{u.PodGroup}, u.Reason.String())
	}
	before := c.buffered.Swap(room)
	if before == nil || !reflect.DeepEqual(before, room) {
		c.poolsChanged.raise()
		c.fleetChanged.raise()
	}
}

func (c *Controller) updateBuffers(ctx context.Context) error {
	room := c.buffered.Load()
	var errs []error
	for _, b := range c.state.Buffers() {
		buffer := watch.Get[*bufferv1.CapacityBuffer](c.state, b.Namespace, b.Name)
		if buffer == nil || room == nil {
			continue
		}
		_, err := editStatus(ctx, c, buffer, func(buffer *bufferv1.CapacityBuffer) { setBufferStatus(buffer, b, room) })
		errs = append(errs, client.IgnoreNotFound(err))
	}
	return errors.Join(errs...)
}

func setBufferStatus(buffer *bufferv1.CapacityBuffer, b watch.Buffer, room *bufferRoom) {
	now, status := time.Now(), &buffer.Status
	status.ProvisioningStrategy, status.Replicas = buffer.Spec.ProvisioningStrategy, new(int32(b.Pods.Count))
	status.PodTemplateRef, status.PodTemplateGeneration = nil, nil
	if b.Template != nil {
		status.PodTemplateRef, status.PodTemplateGeneration = &bufferv1.LocalObjectRef{Name: b.Template.Name}, new(b.Template.Generation)
	}
	if b.Problem != "" {
		condition.SetFalse(buffer, bufferv1.ConditionReadyForProvisioning, "ResolutionFailed", b.Problem, now)
		condition.SetFalse(buffer, bufferv1.ConditionProvisioning, "NotReadyForProvisioning", b.Problem, now)
		return
	}
	condition.SetTrue(buffer, bufferv1.ConditionReadyForProvisioning, now)
	switch why := room.lacking[b.Namespace+"/"+b.Name]; {
	case b.Pods.Count == 0:
		condition.SetFalse(buffer, bufferv1.ConditionProvisioning, "BufferEmpty", "the buffer asks for no pods", now)
	case why != "":
		condition.SetFalse(buffer, bufferv1.ConditionProvisioning, "RequiresNewCapacity", why, now)
	case !room.holds(b):
		condition.SetFalse(buffer, bufferv1.ConditionProvisioning, "RequiresNewCapacity", "it has not been planned for yet", now)
	default:
		condition.SetTrue(buffer, bufferv1.ConditionProvisioning, now)
	}
}

// holds reports whether all of a buffer's pods have room.
func (r *bufferRoom) holds(b watch.Buffer) bool {
	count := 0
	for _, groups := range r.on {
		for _, g := range groups {
			if g.Class.Namespace == b.Namespace && g.Class.Workload == b.Name {
				count += g.Count
			}
		}
	}
	return count >= b.Pods.Count
}

func (c *Controller) updateOverlays(ctx context.Context) error {
	var errs []error
	for _, overlay := range watch.List[*overlayv1.NodeOverlay](c.state) {
		_, err := editStatus(ctx, c, overlay, func(overlay *overlayv1.NodeOverlay) {
			if err := overlay.Validate().ToAggregate(); err != nil {
				condition.SetFalse(overlay, overlayv1.ConditionValidationSucceeded, "RuntimeValidation", err.Error(), time.Now())
			} else {
				condition.SetTrue(overlay, overlayv1.ConditionValidationSucceeded, time.Now())
			}
			condition.SetReady(overlay, time.Now(), overlayv1.ConditionValidationSucceeded)
		})
		errs = append(errs, client.IgnoreNotFound(err))
	}
	return errors.Join(errs...)
}
