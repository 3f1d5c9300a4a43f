package network

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"joiner.dev/joiner/internal/paged"
	"joiner.dev/joiner/internal/setup/cloud"
)

func describeSubnets(ctx context.Context, a *cloud.Account, filters []ec2types.Filter) ([]ec2types.Subnet, error) {
	return paged.All(ctx, ec2.NewDescribeSubnetsPaginator(a.EC2, &ec2.DescribeSubnetsInput{Filters: filters}),
		func(page *ec2.DescribeSubnetsOutput) []ec2types.Subnet { return page.Subnets })
}

func describeRouteTables(ctx context.Context, a *cloud.Account, filters []ec2types.Filter) ([]ec2types.RouteTable, error) {
	return paged.All(ctx, ec2.NewDescribeRouteTablesPaginator(a.EC2, &ec2.DescribeRouteTablesInput{Filters: filters}),
		func(page *ec2.DescribeRouteTablesOutput) []ec2types.RouteTable { return page.RouteTables })
}

// owned is a resource that Joiner made, with its part in the network.
type owned[T any] struct {
	resource T
	part     string
}

// keepOwned checks the tags of what a filter returned: deletion must not hang on a filter alone.
func keepOwned[T any](a *cloud.Account, list []T, err error, tags func(T) []ec2types.Tag) ([]owned[T], error) {
	if err != nil {
		return nil, err
	}
	list, err = cloud.Owned(a, list, func(resource T) cloud.Tags { return cloud.EC2Tags(tags(resource)) })
	var kept []owned[T]
	for _, resource := range list {
		kept = append(kept, owned[T]{resource, cloud.EC2Tags(tags(resource))[cloud.PartTag]})
	}
	return kept, err
}

// find returns the resource that plays a part, or nil.
func find[T any](ctx context.Context, a *cloud.Account, list func(context.Context, *cloud.Account) ([]owned[T], error), part string) (*T, error) {
	all, err := list(ctx, a)
	if i := slices.IndexFunc(all, func(o owned[T]) bool { return o.part == part }); i >= 0 {
		return &all[i].resource, err
	}
	return nil, err
}

func ownedVPCs(ctx context.Context, a *cloud.Account) ([]owned[ec2types.Vpc], error) {
	list, err := paged.All(ctx, ec2.NewDescribeVpcsPaginator(a.EC2, &ec2.DescribeVpcsInput{Filters: a.OwnerFilter()}),
		func(page *ec2.DescribeVpcsOutput) []ec2types.Vpc { return page.Vpcs })
	return keepOwned(a, list, err, func(v ec2types.Vpc) []ec2types.Tag { return v.Tags })
}

func ownedSubnets(ctx context.Context, a *cloud.Account) ([]owned[ec2types.Subnet], error) {
	list, err := describeSubnets(ctx, a, a.OwnerFilter())
	return keepOwned(a, list, err, func(s ec2types.Subnet) []ec2types.Tag { return s.Tags })
}

func ownedRouteTables(ctx context.Context, a *cloud.Account) ([]owned[ec2types.RouteTable], error) {
	list, err := describeRouteTables(ctx, a, a.OwnerFilter())
	return keepOwned(a, list, err, func(t ec2types.RouteTable) []ec2types.Tag { return t.Tags })
}

func ownedGateways(ctx context.Context, a *cloud.Account) ([]owned[ec2types.InternetGateway], error) {
	list, err := paged.All(ctx, ec2.NewDescribeInternetGatewaysPaginator(a.EC2, &ec2.DescribeInternetGatewaysInput{Filters: a.OwnerFilter()}),
		func(page *ec2.DescribeInternetGatewaysOutput) []ec2types.InternetGateway {
			return page.InternetGateways
		})
	return keepOwned(a, list, err, func(g ec2types.InternetGateway) []ec2types.Tag { return g.Tags })
}

func ownedAddresses(ctx context.Context, a *cloud.Account) ([]owned[ec2types.Address], error) {
	out, err := a.EC2.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{Filters: a.OwnerFilter()})
	if err != nil {
		return nil, err
	}
	return keepOwned(a, out.Addresses, nil, func(address ec2types.Address) []ec2types.Tag { return address.Tags })
}

// everyOwnedNAT includes the dead gateways that EC2 goes on listing for an hour.
func everyOwnedNAT(ctx context.Context, a *cloud.Account) ([]owned[ec2types.NatGateway], error) {
	list, err := paged.All(ctx, ec2.NewDescribeNatGatewaysPaginator(a.EC2, &ec2.DescribeNatGatewaysInput{Filter: a.OwnerFilter()}),
		func(page *ec2.DescribeNatGatewaysOutput) []ec2types.NatGateway { return page.NatGateways })
	return keepOwned(a, list, err, func(g ec2types.NatGateway) []ec2types.Tag { return g.Tags })
}

func ownedNATs(ctx context.Context, a *cloud.Account) ([]owned[ec2types.NatGateway], error) {
	all, err := everyOwnedNAT(ctx, a)
	return slices.DeleteFunc(all, func(g owned[ec2types.NatGateway]) bool {
		return g.resource.State == ec2types.NatGatewayStateDeleted || g.resource.State == ec2types.NatGatewayStateFailed
	}), err
}
