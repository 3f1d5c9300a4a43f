package kubelet

import (
	"context"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// loop syncs each key in its queue until the sync succeeds.
type loop struct {
	queue workqueue.TypedRateLimitingInterface[string]
	sync  func(ctx context.Context, key string) error
}

func newLoop(sync func(context.Context, string) error) *loop {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 5*time.Second)
	return &loop{queue: workqueue.NewTypedRateLimitingQueue(backoff), sync: sync}
}

// follow queues every object that the informer sees added or changed.
func (l *loop) follow(informer cache.SharedIndexInformer) error {
	err := informer.SetTransform(func(object any) (any, error) {
		object.(metav1.Object).SetManagedFields(nil)
		return object, nil
	})
	if err != nil {
		return err
	}
	add := func(object any) { l.queue.Add(cache.MetaObjectToName(object.(metav1.Object)).String()) }
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: add, UpdateFunc: func(_, object any) { add(object) }})
	return err
}

// reached reports whether a moment has come. If it has not, the key is synced again when it does.
func (l *loop) reached(key string, moment time.Time) bool {
	wait := time.Until(moment)
	if wait > 0 {
		l.queue.AddAfter(key, wait)
	}
	return wait <= 0
}

func (l *loop) run(ctx context.Context, workers int, log *slog.Logger) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for l.next(ctx, log) {
			}
		})
	}
	<-ctx.Done()
	l.queue.ShutDown()
	running.Wait()
}

func (l *loop) next(ctx context.Context, log *slog.Logger) bool {
	key, stopped := l.queue.Get()
	if stopped || ctx.Err() != nil {
		return false
	}
	defer l.queue.Done(key)
	err := l.sync(ctx, key)
	if err == nil || apierrors.IsNotFound(err) {
		l.queue.Forget(key)
		return true
	}
	if !apierrors.IsConflict(err) && ctx.Err() == nil {
		log.Warn("a kubelet's write failed", "object", key, "error", err)
	}
	l.queue.AddRateLimited(key)
	return true
}
