package core

import (
	"context"
	"fmt"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
)

// Edit changes an object's metadata or spec, and returns it as the API server then has it. It writes only
// what change alters, and only onto the version that change saw; after a conflict change is called again.
// The state learns the result, so no loop waits for a watch to see its own work.
func Edit[T client.Object](ctx context.Context, c *Core, object T, change func(T)) (T, error) {
	return patch(ctx, c, object, change, func(next T, p client.Patch) error { return c.Client.Patch(ctx, next, p) })
}

// EditStatus is edit for an object's status.
func EditStatus[T client.Object](ctx context.Context, c *Core, object T, change func(T)) (T, error) {
	return patch(ctx, c, object, change, func(next T, p client.Patch) error { return c.Client.Status().Patch(ctx, next, p) })
}

func patch[T client.Object](ctx context.Context, c *Core, object T, change func(T), send func(T, client.Patch) error) (T, error) {
	const attempts = 8
	for attempt := 1; ; attempt++ {
		next := object.DeepCopyObject().(T)
		change(next)
		if reflect.DeepEqual(object, next) {
			return object, nil
		}
		err := send(next, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
		if err == nil {
			c.State.Learn(next)
			return next, nil
		}
		if !apierrors.IsConflict(err) || attempt == attempts {
			return object, fmt.Errorf("patching %s %s: %w", reflect.TypeOf(object).Elem().Name(), object.GetName(), err)
		}
		if object, err = Reread(ctx, c, object); err != nil {
			return object, err
		}
	}
}

// Reread gets an object from the API server itself. One of the same name that has replaced it is NotFound.
func Reread[T client.Object](ctx context.Context, c *Core, object T) (T, error) {
	kind := reflect.TypeOf(object).Elem()
	fresh := reflect.New(kind).Interface().(T)
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(object), fresh); err != nil {
		return object, err
	}
	c.State.Learn(fresh)
	if uid := object.GetUID(); uid != "" && uid != fresh.GetUID() {
		return object, apierrors.NewNotFound(schema.GroupResource{Resource: kind.Name()}, object.GetName())
	}
	return fresh, nil
}

// Remove deletes exactly this object, and has the state learn of it at once if a finalizer keeps it.
func Remove[T client.Object](ctx context.Context, c *Core, object T) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	err := c.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
	if err == nil && len(object.GetFinalizers()) > 0 {
		_, err = Reread(ctx, c, object)
	}
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func PoolOf(object metav1.Object) string { return object.GetLabels()[karpv1.LabelNodePool] }

// Merged returns a new map with the entries of all. Later ones win.
func Merged(all ...map[string]string) map[string]string {
	out := map[string]string{}
	for _, m := range all {
		maps.Copy(out, m)
	}
	return out
}

// mostPodLists bounds the calls of RereadPods at once. An API server whose cache lags answers each by reading
// every pod from etcd, and the drains of a large scale-in would keep it too busy to catch up.
const mostPodLists = 4

// RereadPods brings the state up to date with the pods that have come to a node.
func (c *Core) RereadPods(ctx context.Context, node string) error {
	if err := c.podLists.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("waiting to list the pods on %s: %w", node, err)
	}
	defer c.podLists.Release(1)
	var pods corev1.PodList
	if err := c.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return fmt.Errorf("listing the pods on %s: %w", node, err)
	}
	for i := range pods.Items {
		c.State.Learn(&pods.Items[i])
	}
	return nil
}
