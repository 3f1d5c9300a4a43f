package hosts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"joiner.dev/joiner/api/joiner/v1alpha1"
	"joiner.dev/joiner/internal/host/identity"
)

const (
	syncInterval    = 2 * time.Second
	renewalInterval = time.Minute
	// workersPerPhase keeps checks of dead hosts from holding up joins, and the reverse.
	workersPerPhase = 16
)

// Start watches classes and hosts, and works on them until ctx ends. Run it only while leading.
func (p *Provider) Start(ctx context.Context) error {
	l := &loop{Provider: p, workers: map[string]*worker{}}
	defer l.running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := l.watch(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("watching Hosts and HostClasses (are their CRDs installed?): %w", err)
	}
	tick := time.NewTicker(syncInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		if err := l.sync(ctx); err != nil && ctx.Err() == nil {
			p.log.Error("cannot keep the hosts up to date", "error", err)
		}
		select {
		case <-p.wake:
		case <-tick.C:
		case <-ctx.Done():
		}
	}
	return nil
}

// loop is the state of Start's goroutine.
type loop struct {
	*Provider
	cache   cache.Cache
	issuer  *identity.Issuer
	renewed time.Time
	// workers holds each host's current or last piece of work.
	workers map[string]*worker
	running sync.WaitGroup
}

type worker struct {
	phase   v1alpha1.HostPhase
	started time.Time
	cancel  context.CancelFunc
	// ended is closed when the work is over.
	ended <-chan struct{}
}

func (w *worker) busy() bool {
	select {
	case <-w.ended:
		return false
	default:
		return true
	}
}

func (l *loop) watch(ctx context.Context) error {
	clientset, err := kubernetes.NewForConfig(l.config)
	if err != nil {
		return err
	}
	l.issuer = identity.NewIssuer(l.config, clientset)
	if l.cache, err = cache.New(l.config, cache.Options{Scheme: l.client.Scheme(), Mapper: l.client.RESTMapper()}); err != nil {
		return err
	}
	handler := toolscache.ResourceEventHandlerFuncs{AddFunc: l.seen, UpdateFunc: func(_, object any) { l.seen(object) }, DeleteFunc: l.deleted}
	var synced []toolscache.InformerSynced
	for _, kind := range []client.Object{&v1alpha1.Host{}, &v1alpha1.HostClass{}} {
		informer, err := l.cache.GetInformer(ctx, kind)
		if err != nil {
			return err
		}
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return err
		}
		synced = append(synced, registration.HasSynced)
	}
	l.running.Go(func() {
		if err := l.cache.Start(ctx); err != nil {
			l.log.Error("the watch of hosts ended", "error", err)
		}
	})
	toolscache.WaitForCacheSync(ctx.Done(), synced...)
	return ctx.Err()
}

func (l *loop) seen(object any) {
	if h, ok := object.(*v1alpha1.Host); ok {
		l.learn(h)
	}
	signal(l.wake)
}

func (l *loop) deleted(object any) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if h, ok := object.(*v1alpha1.Host); ok {
		l.forget(h.Name)
	}
	signal(l.wake)
}

func (l *loop) sync(ctx context.Context) error {
	var list v1alpha1.HostClassList
	if err := l.cache.List(ctx, &list); err != nil {
		return err
	}
	classes, members := map[string]*class{}, map[string][]*v1alpha1.Host{}
	for _, object := range list.Items {
		// Only this goroutine writes l.classes, so it may read without the lock.
		classes[object.Name] = l.loadClass(ctx, &object, l.classes[object.Name])
	}
	l.mu.Lock()
	l.classes, l.synced = classes, true
	l.publish()
	hosts := maps.Clone(l.hosts)
	for name := range classes {
		members[name] = l.hostsOf(name)
	}
	l.mu.Unlock()

	if l.readOnly {
		return nil
	}
	l.dispatch(ctx, hosts)
	errs := []error{l.approveRenewals(ctx, hosts)}
	for name, c := range classes {
		// After a conflict the watch brings the newer class, and another round.
		if err := l.report(ctx, c, members[name]); !apierrors.IsConflict(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// dispatch gives each host that needs work one goroutine, and stops the work that its phase has overtaken.
func (l *loop) dispatch(ctx context.Context, hosts map[string]*v1alpha1.Host) {
	busy := map[v1alpha1.HostPhase]int{}
	for name, w := range l.workers {
		if h := hosts[name]; h == nil || h.Status.Phase != w.phase {
			w.cancel()
			if !w.busy() {
				delete(l.workers, name)
			}
		}
		if w.busy() {
			busy[w.phase]++
		}
	}
	for name, h := range hosts {
		work, pause := l.next(h)
		last, phase := l.workers[name], h.Status.Phase
		if work == nil || busy[phase] >= workersPerPhase || last != nil && (last.busy() || time.Since(last.started) < pause) {
			continue
		}
		busy[phase]++
		workCtx, cancel := context.WithCancel(ctx)
		ended := make(chan struct{})
		l.workers[name] = &worker{phase: phase, started: time.Now(), cancel: cancel, ended: ended}
		l.running.Go(func() {
			defer signal(l.wake)
			defer close(ended)
			defer cancel()
			if err := l.perform(workCtx, h, work); err != nil && workCtx.Err() == nil {
				l.log.Error("work on a host failed, and will be tried again", "host", name, "phase", phase, "error", err)
			}
		})
	}
}

// perform works only on a host that the API server still has in the same stay in the same phase.
func (l *loop) perform(ctx context.Context, h *v1alpha1.Host, work task) error {
	current, err := l.read(ctx, h.Name)
	if current == nil || !unmoved(h)(current) {
		return err
	}
	return work(ctx, current)
}

// approveRenewals approves the new serving certificates of joined hosts, which nothing in Kubernetes does.
func (l *loop) approveRenewals(ctx context.Context, hosts map[string]*v1alpha1.Host) error {
	if time.Since(l.renewed) < renewalInterval {
		return nil
	}
	l.renewed = time.Now()
	var expected []identity.Expected
	for _, h := range hosts {
		if h.Status.Phase == v1alpha1.HostJoined {
			expected = append(expected, identity.Serving(h.Name, h.Status.Addresses))
		}
	}
	if len(expected) == 0 {
		return nil
	}
	passedOver, err := l.issuer.Approve(ctx, expected...)
	for _, why := range passedOver {
		l.log.Warn(why)
	}
	return err
}
