package incluster

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"joiner.dev/joiner/internal/setup/awsauth"
	"joiner.dev/joiner/internal/setup/engine"
	"joiner.dev/joiner/internal/setup/identity"
)

// RoleAnnotation binds a service account to a role through IRSA.
const RoleAnnotation = "eks.amazonaws.com/role-arn"

// AWSAuth merges mappings into aws-auth.
func (s *Session) AWSAuth(wanted func() []awsauth.Mapping, needs ...*engine.Step) *engine.Step {
	return s.step(awsauth.Name, func(ctx context.Context) (changes []engine.Change, err error) {
		preview := &corev1.ConfigMap{}
		if s.client != nil {
			if preview, err = awsauth.Get(ctx, s.client.CoreV1()); err != nil {
				return nil, err
			}
		}
		var edits engine.Edits
		for _, mapping := range wanted() {
			if changed, err := awsauth.Merge(preview, mapping); err != nil {
				return nil, err
			} else if !changed {
				continue
			}
			edits.Update("admit "+mapping.Principal, func(ctx context.Context) error {
				return awsauth.Edit(ctx, s.client.CoreV1(), func(current *corev1.ConfigMap) error {
					_, err := awsauth.Merge(current, mapping)
					return err
				})
			})
		}
		return edits.Changes("ConfigMap", awsauth.Namespace+"/"+awsauth.Name), nil
	}, needs...)
}

// ServiceAccount makes a service account, or adds the given labels and annotations to the one that exists. With a
// role, it is bound to that through IRSA.
func (s *Session) ServiceAccount(want metav1.ObjectMeta, role *identity.Role) *engine.Step {
	name := want.Namespace + "/" + want.Name
	var needs []*engine.Step
	if role != nil {
		needs = append(needs, role.Step)
	}
	return s.step("service account "+name, func(ctx context.Context) ([]engine.Change, error) {
		account := &corev1.ServiceAccount{ObjectMeta: *want.DeepCopy()}
		if role != nil {
			metav1.SetMetaDataAnnotation(&account.ObjectMeta, RoleAnnotation, role.ARN)
		}
		live, err := s.serviceAccount(ctx, want)
		if err != nil {
			return nil, err
		}
		if role != nil && live != nil && live.Labels[madeLabel] == "" && role.Yields(live.Annotations[RoleAnnotation]) {
			s.account.Warnf("service account %s keeps the role %s, which Joiner did not give it", name, live.Annotations[RoleAnnotation])
			delete(account.Annotations, RoleAnnotation)
		}
		var edits engine.Edits
		if live == nil {
			metav1.SetMetaDataLabel(&account.ObjectMeta, madeLabel, madeVersion)
			edits.Create("", func(ctx context.Context) error { return s.createServiceAccount(ctx, account) })
		} else if labelled, annotated := overlay(&live.Labels, account.Labels), overlay(&live.Annotations, account.Annotations); labelled || annotated {
			edits.Update("labels and annotations", func(ctx context.Context) error {
				_, err := s.client.CoreV1().ServiceAccounts(live.Namespace).Update(ctx, live, metav1.UpdateOptions{})
				return err
			})
		}
		return edits.Changes("ServiceAccount", name), nil
	}, needs...)
}

func (s *Session) serviceAccount(ctx context.Context, meta metav1.ObjectMeta) (*corev1.ServiceAccount, error) {
	if s.client == nil {
		return nil, nil
	}
	live, err := s.client.CoreV1().ServiceAccounts(meta.Namespace).Get(ctx, meta.Name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return live, nil
}

func (s *Session) createServiceAccount(ctx context.Context, account *corev1.ServiceAccount) error {
	if err := s.ensureNamespace(ctx, account.Namespace); err != nil {
		return err
	}
	_, err := s.client.CoreV1().ServiceAccounts(account.Namespace).Create(ctx, account, metav1.CreateOptions{})
	return err
}

func (s *Session) ensureNamespace(ctx context.Context, name string) error {
	_, err := s.client.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return unlessPresent(err)
}

// overlay copies entries into a map, and reports whether that changed it.
func overlay(into *map[string]string, entries map[string]string) bool {
	merged := map[string]string{}
	maps.Copy(merged, *into)
	maps.Copy(merged, entries)
	changed := !maps.Equal(merged, *into)
	*into = merged
	return changed
}

// CoreDNSOnFargate restarts CoreDNS once. EKS starts it before any profile exists, and Fargate takes only new pods.
func (s *Session) CoreDNSOnFargate(needs ...*engine.Step) *engine.Step {
	const computeType = "eks.amazonaws.com/compute-type"
	return s.step("CoreDNS", func(ctx context.Context) ([]engine.Change, error) {
		if s.client != nil {
			live, err := s.client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
			if err != nil || live.Spec.Template.Annotations[computeType] == "fargate" {
				return nil, unlessAbsent(err)
			}
		}
		var edits engine.Edits
		edits.Update("move its pods to Fargate", func(ctx context.Context) error {
			patch := `{"spec":{"template":{"metadata":{"annotations":{"` + computeType + `":"fargate"}}}}}`
			_, err := s.client.AppsV1().Deployments(metav1.NamespaceSystem).Patch(ctx, "coredns", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
			return err
		})
		return edits.Changes("Deployment", "kube-system/coredns"), nil
	}, needs...)
}
