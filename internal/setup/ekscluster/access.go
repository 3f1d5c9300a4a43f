package ekscluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"joiner.dev/joiner/internal/paged"
	"joiner.dev/joiner/internal/setup/cloud"
	"joiner.dev/joiner/internal/setup/clusterconfig"
	"joiner.dev/joiner/internal/setup/engine"
	"joiner.dev/joiner/internal/setup/identity"
)

// hasEntries reports whether a cluster, as it is now, can be asked about access entries.
func hasEntries(live *ekstypes.Cluster) bool {
	return live != nil && live.AccessConfig != nil && live.AccessConfig.AuthenticationMode != ekstypes.AuthenticationModeConfigMap
}

// NodeAccess admits instances with a role through an access entry. In mode CONFIG_MAP it does nothing: aws-auth must.
func (c *Cluster) NodeAccess(role *identity.Role) *engine.Step {
	return c.Part("access for "+role.Name, func(ctx context.Context) ([]engine.Change, error) {
		if c.Mode() == clusterconfig.ModeConfigMap {
			return nil, nil
		}
		return c.lookEntry(ctx, clusterconfig.AccessEntry{PrincipalARN: role.ARN, Type: "EC2_LINUX"})
	}, role.Step)
}

// AccessEntry admits a principal that the file lists.
func (c *Cluster) AccessEntry(entry clusterconfig.AccessEntry) *engine.Step {
	return c.Part("access entry "+entry.PrincipalARN, func(ctx context.Context) ([]engine.Change, error) {
		if c.Mode() == clusterconfig.ModeConfigMap {
			return nil, fmt.Errorf("the cluster takes no access entries until accessConfig.authenticationMode is %s", clusterconfig.ModeBoth)
		}
		return c.lookEntry(ctx, entry)
	})
}

// lookEntry makes an entry of Joiner's own match the file. Anyone else's only gains what it lacks.
func (c *Cluster) lookEntry(ctx context.Context, want clusterconfig.AccessEntry) (changes []engine.Change, err error) {
	client, cluster, principal := c.Account.EKS, &c.Account.Cluster, &want.PrincipalARN
	var live *ekstypes.AccessEntry
	if hasEntries(c.Live) {
		if live, err = ifExists(ctx, c, accessEntry, want.PrincipalARN); err != nil {
			return nil, err
		}
	}
	var edits engine.Edits
	if live == nil {
		edits.Create(want.Type, cloud.Edit(client.CreateAccessEntry, &eks.CreateAccessEntryInput{
			ClusterName: cluster, PrincipalArn: principal, Type: &want.Type, KubernetesGroups: want.Groups,
			Username: cloud.Optional(want.Username), Tags: c.Account.Tags(),
		}))
		c.comparePolicies(&edits, want, nil, true)
		return edits.Changes("AccessEntry", want.PrincipalARN), nil
	}
	if aws.ToString(live.Type) != want.Type {
		return nil, engine.Immutable("its type", aws.ToString(live.Type), want.Type)
	}
	ours, err := c.Account.Owns(live.Tags)
	if err != nil || want.Type != "STANDARD" {
		return nil, err
	}
	groups := append([]string{}, want.Groups...)
	if !ours {
		groups = slices.Compact(slices.Sorted(slices.Values(append(groups, live.KubernetesGroups...))))
	}
	if !engine.SameSet(live.KubernetesGroups, groups) || want.Username != "" && want.Username != aws.ToString(live.Username) {
		edits.Update(fmt.Sprintf("user and groups %v", groups), cloud.Edit(client.UpdateAccessEntry,
			&eks.UpdateAccessEntryInput{ClusterName: cluster, PrincipalArn: principal, KubernetesGroups: groups, Username: cloud.Optional(want.Username)}))
	}
	policies, err := paged.All(ctx,
		eks.NewListAssociatedAccessPoliciesPaginator(client, &eks.ListAssociatedAccessPoliciesInput{ClusterName: cluster, PrincipalArn: principal}),
		func(page *eks.ListAssociatedAccessPoliciesOutput) []ekstypes.AssociatedAccessPolicy {
			return page.AssociatedAccessPolicies
		})
	c.comparePolicies(&edits, want, policies, ours)
	return edits.Changes("AccessEntry", want.PrincipalARN), err
}

func (c *Cluster) comparePolicies(edits *engine.Edits, entry clusterconfig.AccessEntry, live []ekstypes.AssociatedAccessPolicy, ours bool) {
	client, cluster, principal := c.Account.EKS, &c.Account.Cluster, &entry.PrincipalARN
	scopes := map[string]*ekstypes.AccessScope{}
	for _, have := range live {
		scopes[*have.PolicyArn] = have.AccessScope
		if ours && !slices.ContainsFunc(entry.Policies, func(p clusterconfig.AccessPolicy) bool { return p.ARN == *have.PolicyArn }) {
			edits.Update("revoke "+*have.PolicyArn, cloud.Remove(client.DisassociateAccessPolicy,
				&eks.DisassociateAccessPolicyInput{ClusterName: cluster, PrincipalArn: principal, PolicyArn: have.PolicyArn}))
		}
	}
	for _, want := range entry.Policies {
		scope := &ekstypes.AccessScope{Type: ekstypes.AccessScopeType(want.Scope.Type), Namespaces: want.Scope.Namespaces}
		if have := scopes[want.ARN]; have == nil || have.Type != scope.Type || !engine.SameSet(have.Namespaces, scope.Namespaces) {
			edits.Update("grant "+want.ARN, cloud.Edit(client.AssociateAccessPolicy,
				&eks.AssociateAccessPolicyInput{ClusterName: cluster, PrincipalArn: principal, PolicyArn: &want.ARN, AccessScope: scope}))
		}
	}
}

// PodIdentity hands a role to the pods of a service account.
func (c *Cluster) PodIdentity(namespace, serviceAccount string, role *identity.Role, agent *engine.Step) *engine.Step {
	client, cluster, name := c.Account.EKS, &c.Account.Cluster, namespace+"/"+serviceAccount
	return c.Part("Pod Identity of "+name, func(ctx context.Context) (changes []engine.Change, err error) {
		var live []*ekstypes.PodIdentityAssociation
		if c.Exists() {
			if live, err = associations(ctx, c.Account, namespace, serviceAccount); err != nil {
				return nil, err
			}
		}
		var edits engine.Edits
		if len(live) == 0 {
			edits.Create("role "+role.Name, cloud.Edit(client.CreatePodIdentityAssociation, &eks.CreatePodIdentityAssociationInput{
				ClusterName: cluster, Namespace: &namespace, ServiceAccount: &serviceAccount, RoleArn: &role.ARN, Tags: c.Account.Tags(),
			}))
		} else if have := aws.ToString(live[0].RoleArn); have != role.ARN {
			if live[0].Tags[cloud.OwnerTag] != c.Account.Owner() {
				return nil, fmt.Errorf("someone else has given it the role %s; remove that association, or name the role in the file", have)
			}
			edits.Update("role "+role.Name, cloud.Edit(client.UpdatePodIdentityAssociation,
				&eks.UpdatePodIdentityAssociationInput{ClusterName: cluster, AssociationId: live[0].AssociationId, RoleArn: &role.ARN}))
		}
		return edits.Changes("PodIdentityAssociation", name), nil
	}, role.Step, agent)
}
