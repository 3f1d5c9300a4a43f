package referee

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func TestEachRuleCanBeBroken(t *testing.T) {
	pod := func(name, app string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: labels.Set{"app": app}, Annotations: map[string]string{}},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	}
	evicted := func(p *corev1.Pod) *corev1.Pod {
		p = p.DeepCopy()
		p.DeletionTimestamp = &metav1.Time{Time: time.Now()}
		p.Status.Conditions = append(p.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Reason: "EvictionByEvictionAPI"})
		return p
	}
	deleted := func(p *corev1.Pod) *corev1.Pod {
		p.DeletionTimestamp = &metav1.Time{Time: time.Now()}
		return p
	}
	on := func(node string) *corev1.Pod {
		p := pod("on-"+node, "other")
		p.Spec.NodeName = node
		return p
	}
	node := func(name string, taints ...corev1.Taint) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{poolLabel: "p", initializedLabel: "true"}},
			Spec: corev1.NodeSpec{ProviderID: "aws:///zone/" + name, Taints: taints}}
	}
	leaving, protected := corev1.Taint{Key: disruptedTaint}, pod("job", "job")
	protected.Annotations[doNotDisrupt] = "true"
	budget := &policyv1.PodDisruptionBudget{Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt(1)), Selector: &metav1.LabelSelector{MatchLabels: labels.Set{"app": "web"}}}}

	// In each story, only the last event is a foul.
	for want, story := range map[string][]any{
		"in spite of":  {protected, evicted(protected)},
		"left 0 ready": {budget, pod("a", "web"), pod("b", "web"), evicted(pod("a", "web")), evicted(pod("b", "web"))},
		"evicting b":   {budget, pod("a", "web"), pod("b", "web"), deleted(pod("a", "web")), deleted(pod("b", "web"))},
		"no pod of":    {pod("a", "solo"), pod("b", "solo"), evicted(pod("a", "solo")), evicted(pod("b", "solo"))},
		"the budget is": {
			node("a"), node("b"), node("spot"), node("unused"), on("a"), on("b"), on("spot"),
			node("spot", leaving), node("unused", leaving), node("a", leaving), node("b", leaving),
		},
	} {
		r := newReferee(Rules{BudgetPercent: map[string]int{"p": 10}, Steady: labels.Set{"app": "web"}, AlwaysReady: labels.Set{"app": "solo"}})
		r.Excuse("spot")
		for i, event := range story {
			if fouls := r.Fouls(); len(fouls) > 0 {
				t.Errorf("%s: fouls before event %d: %q", want, i, fouls)
			}
			r.see(event, false)
		}
		if fouls := r.Fouls(); len(fouls) != 1 || !strings.Contains(fouls[0], want) {
			t.Errorf("fouls %q, want one with %q", fouls, want)
		}
	}
}
