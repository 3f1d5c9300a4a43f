package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/awslabs/operatorpkg/status"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/utils/ptr"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// readWorkload reads NodePools, DaemonSets and Deployments, and returns the Deployments' pods as pending.
func readWorkload(path string) (*store, []*corev1.Pod, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	api := &store{nodes: map[string]*corev1.Node{}, onNode: map[string][]*corev1.Pod{}, byApp: map[string][]*corev1.Pod{}}
	var pods []*corev1.Pod
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); err == nil; {
		var raw json.RawMessage
		if err = decoder.Decode(&raw); err == nil && len(raw) > 0 {
			pods, err = addObject(api, pods, raw)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	return api, pods, nil
}

func addObject(api *store, pods []*corev1.Pod, raw json.RawMessage) ([]*corev1.Pod, error) {
	var head metav1.TypeMeta
	err := json.Unmarshal(raw, &head)
	switch head.Kind {
	case "NodePool":
		var pool v1.NodePool
		err = json.Unmarshal(raw, &pool)
		pool.UID = uid(pool.Name)
		if pool.Spec.Disruption.Budgets == nil {
			pool.Spec.Disruption.Budgets = []v1.Budget{{Nodes: "10%"}}
		}
		for _, c := range []string{v1.ConditionTypeValidationSucceeded, v1.ConditionTypeNodeClassReady, status.ConditionReady} {
			pool.StatusConditions().SetTrue(c)
		}
		api.pools = append(api.pools, pool)
	case "DaemonSet":
		var set appsv1.DaemonSet
		err = json.Unmarshal(raw, &set)
		api.daemons = append(api.daemons, set)
	case "Deployment":
		var d appsv1.Deployment
		err = json.Unmarshal(raw, &d)
		for i := range int(ptr.Deref(d.Spec.Replicas, 1)) {
			pods = append(pods, newPod(&d.Spec.Template, &d.ObjectMeta, "ReplicaSet", strconv.Itoa(i)))
		}
	}
	return pods, err
}

func newPod(template *corev1.PodTemplateSpec, owner *metav1.ObjectMeta, ownerKind, suffix string) *corev1.Pod {
	t := template.DeepCopy()
	p := &corev1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}
	p.Name, p.Namespace = owner.Name+"-"+suffix, owner.Namespace
	p.UID = uid(p.Namespace + "/" + p.Name)
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: owner.Name, Controller: new(true)}}
	return p
}

// uid is scattered like a real UID, by which Karpenter breaks ties, but repeatable.
func uid(name string) types.UID {
	sum := sha256.Sum256([]byte(name))
	return types.UID(hex.EncodeToString(sum[:16]))
}
