package identity

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Binding gives a group one of Kubernetes' own ClusterRoles.
type Binding struct {
	Name, Group, Role string
}

// Bindings lists what joined nodes need: to ask for a certificate, to renew it and, if asked, to run kube-proxy.
func Bindings(proxy bool) []Binding {
	bindings := []Binding{
		{"joiner:node-bootstrapper", bootstrapGroup, "system:node-bootstrapper"},
		{"joiner:node-renewal", nodesGroup, "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"},
	}
	if proxy {
		bindings = append(bindings, Binding{"joiner:node-proxier", nodesGroup, "system:node-proxier"})
	}
	return bindings
}

// Bind creates those of the bindings that do not exist.
func (i *Issuer) Bind(ctx context.Context, bindings []Binding) error {
	api := i.client.RbacV1().ClusterRoleBindings()
	for _, b := range bindings {
		_, err := api.Get(ctx, b.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = api.Create(ctx, &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: b.Name},
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: b.Role},
				Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: b.Group}},
			}, metav1.CreateOptions{})
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating ClusterRoleBinding %s: %w", b.Name, err)
		}
	}
	return nil
}
