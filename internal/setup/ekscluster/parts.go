package ekscluster

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"joiner.dev/joiner/internal/paged"
	"joiner.dev/joiner/internal/setup/cloud"
)

// The functions below describe the parts of a cluster that exists. Each returns nil for a part that does not.

// NodeGroup describes a managed node group.
func NodeGroup(ctx context.Context, a *cloud.Account, name string) (*ekstypes.Nodegroup, error) {
	out, err := a.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &a.Cluster, NodegroupName: &name})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return out.Nodegroup, nil
}

func fargateProfile(ctx context.Context, a *cloud.Account, name string) (*ekstypes.FargateProfile, error) {
	out, err := a.EKS.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: &a.Cluster, FargateProfileName: &name})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return out.FargateProfile, nil
}

func addon(ctx context.Context, a *cloud.Account, name string) (*ekstypes.Addon, error) {
	out, err := a.EKS.DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: &a.Cluster, AddonName: &name})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return out.Addon, nil
}

func accessEntry(ctx context.Context, a *cloud.Account, principal string) (*ekstypes.AccessEntry, error) {
	out, err := a.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &a.Cluster, PrincipalArn: &principal})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return out.AccessEntry, nil
}

func association(ctx context.Context, a *cloud.Account, id string) (*ekstypes.PodIdentityAssociation, error) {
	out, err := a.EKS.DescribePodIdentityAssociation(ctx, &eks.DescribePodIdentityAssociationInput{ClusterName: &a.Cluster, AssociationId: &id})
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return out.Association, nil
}

func unlessAbsent(err error) error {
	if cloud.NotFound(err) {
		return nil
	}
	return err
}

// describer is the shape of the functions above.
type describer[T any] = func(context.Context, *cloud.Account, string) (*T, error)

func describeAll[T, Out any](ctx context.Context, a *cloud.Account, pages paged.Pager[*Out, eks.Options], names func(*Out) []string, describe describer[T]) ([]*T, error) {
	list, err := paged.All(ctx, pages, names)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	var parts []*T
	for _, name := range list {
		part, err := describe(ctx, a, name)
		if err != nil {
			return nil, err
		}
		if part != nil {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

// NodeGroups describes every managed node group.
func NodeGroups(ctx context.Context, a *cloud.Account) ([]*ekstypes.Nodegroup, error) {
	return describeAll(ctx, a, eks.NewListNodegroupsPaginator(a.EKS, &eks.ListNodegroupsInput{ClusterName: &a.Cluster}),
		func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups }, NodeGroup)
}

func fargateProfiles(ctx context.Context, a *cloud.Account) ([]*ekstypes.FargateProfile, error) {
	return describeAll(ctx, a, eks.NewListFargateProfilesPaginator(a.EKS, &eks.ListFargateProfilesInput{ClusterName: &a.Cluster}),
		func(page *eks.ListFargateProfilesOutput) []string { return page.FargateProfileNames }, fargateProfile)
}

func addons(ctx context.Context, a *cloud.Account) ([]*ekstypes.Addon, error) {
	return describeAll(ctx, a, eks.NewListAddonsPaginator(a.EKS, &eks.ListAddonsInput{ClusterName: &a.Cluster}),
		func(page *eks.ListAddonsOutput) []string { return page.Addons }, addon)
}

func accessEntries(ctx context.Context, a *cloud.Account) ([]*ekstypes.AccessEntry, error) {
	return describeAll(ctx, a, eks.NewListAccessEntriesPaginator(a.EKS, &eks.ListAccessEntriesInput{ClusterName: &a.Cluster}),
		func(page *eks.ListAccessEntriesOutput) []string { return page.AccessEntries }, accessEntry)
}

// associations describes those of one service account, or all if it is "".
func associations(ctx context.Context, a *cloud.Account, namespace, serviceAccount string) ([]*ekstypes.PodIdentityAssociation, error) {
	in := &eks.ListPodIdentityAssociationsInput{ClusterName: &a.Cluster, Namespace: cloud.Optional(namespace), ServiceAccount: cloud.Optional(serviceAccount)}
	return describeAll(ctx, a, eks.NewListPodIdentityAssociationsPaginator(a.EKS, in), func(page *eks.ListPodIdentityAssociationsOutput) (ids []string) {
		for _, summary := range page.Associations {
			ids = append(ids, *summary.AssociationId)
		}
		return ids
	}, association)
}

// ifExists describes a part, without asking a cluster that cannot answer yet.
func ifExists[T any](ctx context.Context, c *Cluster, describe describer[T], name string) (*T, error) {
	if !c.Exists() {
		return nil, nil
	}
	return describe(ctx, c.Account, name)
}

func awaitGone[T any](a *cloud.Account, describe describer[T], name string) func(context.Context) error {
	return func(ctx context.Context) error {
		return cloud.Await(ctx, "the end of "+name, func() (bool, error) {
			part, err := describe(ctx, a, name)
			if err == nil && part != nil {
				err = failedDeletion(part)
			}
			return part == nil, err
		})
	}
}
