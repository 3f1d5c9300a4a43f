package core

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"joiner.dev/joiner/internal/state"
)

func TestManyDrainsDoNotListPodsAllAtOnce(t *testing.T) {
	const drains = 100
	var asked atomic.Int32
	var answer chan struct{}
	slow := interceptor.Funcs{List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
		asked.Add(1)
		<-answer
		return nil
	}}
	c := New(interceptor.NewClient(fake.NewFakeClient(), slow), nil, Options{}, func(state.Change) {})
	synctest.Test(t, func(t *testing.T) {
		answer = make(chan struct{})
		var running sync.WaitGroup
		for range drains {
			running.Go(func() {
				if err := c.RereadPods(t.Context(), "node"); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		atOnce := asked.Load()
		close(answer)
		running.Wait()
		if atOnce != mostPodLists || asked.Load() != drains {
			t.Errorf("%d lists were asked for at once, and %d in all", atOnce, asked.Load())
		}
	})
}
