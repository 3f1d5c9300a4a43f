package setup

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"joiner.dev/joiner/internal/paged"
	"joiner.dev/joiner/internal/setup/cloud"
	"joiner.dev/joiner/internal/setup/engine"
)

// The most that one call takes.
const (
	tagBatch       = 20
	terminateBatch = 200
)

// sweeper deletes what the controllers of a cluster that goes have made in AWS: instances and load balancers.
type sweeper struct{ account *cloud.Account }

func (s *sweeper) step(after *engine.Step) *engine.Step {
	return &engine.Step{Name: "instances and load balancers", Needs: []*engine.Step{after}, Look: func(ctx context.Context) ([]engine.Change, error) {
		var changes []engine.Change
		for _, find := range []func(context.Context) ([]engine.Change, error){s.classicBalancers, s.balancers, s.instances} {
			found, err := find(ctx)
			if err != nil {
				return nil, err
			}
			changes = append(changes, found...)
		}
		return changes, nil
	}}
}

// liveInstances returns the IDs of those of the cluster's instances whose tags pass a test.
func liveInstances(ctx context.Context, a *cloud.Account, keep func(cloud.Tags) bool) ([]string, error) {
	filters := []ec2types.Filter{
		cloud.Filter("tag:"+a.ClusterTag(), "owned"), cloud.Filter("instance-state-name", "pending", "running", "stopping", "stopped", "shutting-down"),
	}
	return paged.All(ctx, ec2.NewDescribeInstancesPaginator(a.EC2, &ec2.DescribeInstancesInput{Filters: filters}), func(page *ec2.DescribeInstancesOutput) (ids []string) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				if keep(cloud.EC2Tags(instance.Tags)) {
					ids = append(ids, *instance.InstanceId)
				}
			}
		}
		return ids
	})
}

func (s *sweeper) instances(ctx context.Context) ([]engine.Change, error) {
	a := s.account
	ids, err := liveInstances(ctx, a, a.MadeByController)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	var calls []func(context.Context) error
	for batch := range slices.Chunk(slices.Sorted(slices.Values(ids)), terminateBatch) {
		calls = append(calls, cloud.Edit(a.EC2.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: batch}))
	}
	change := engine.Deletion("Instances", a.Cluster, append(calls, func(ctx context.Context) error {
		return cloud.Await(ctx, "the instances to end", func() (bool, error) {
			left, err := liveInstances(ctx, a, a.MadeByController)
			return !slices.ContainsFunc(left, func(id string) bool { return slices.Contains(ids, id) }), err
		})
	})...)
	change.Details = ids
	return []engine.Change{change}, nil
}

func (s *sweeper) classicBalancers(ctx context.Context) ([]engine.Change, error) {
	client := s.account.ELB
	names, err := paged.All(ctx, elb.NewDescribeLoadBalancersPaginator(client, &elb.DescribeLoadBalancersInput{}), func(page *elb.DescribeLoadBalancersOutput) (names []string) {
		for _, balancer := range page.LoadBalancerDescriptions {
			names = append(names, *balancer.LoadBalancerName)
		}
		return names
	})
	var changes []engine.Change
	for batch := range slices.Chunk(names, tagBatch) {
		out, err := client.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: batch})
		if err != nil {
			return nil, err
		}
		for _, tagged := range out.TagDescriptions {
			if s.account.MadeByCluster(cloud.TagMap(tagged.Tags, func(tag elbtypes.Tag) (*string, *string) { return tag.Key, tag.Value })) {
				changes = append(changes, engine.Deletion("LoadBalancer", *tagged.LoadBalancerName,
					cloud.Remove(client.DeleteLoadBalancer, &elb.DeleteLoadBalancerInput{LoadBalancerName: tagged.LoadBalancerName})))
			}
		}
	}
	return changes, err
}

// balancers finds application and network load balancers, and then their target groups.
func (s *sweeper) balancers(ctx context.Context) ([]engine.Change, error) {
	client, deletions := s.account.ELBv2, map[string]engine.Change{}
	balancers, err := paged.All(ctx, elbv2.NewDescribeLoadBalancersPaginator(client, &elbv2.DescribeLoadBalancersInput{}), func(page *elbv2.DescribeLoadBalancersOutput) (arns []string) {
		for _, b := range page.LoadBalancers {
			arns = append(arns, *b.LoadBalancerArn)
			deletions[*b.LoadBalancerArn] = engine.Deletion("LoadBalancer", *b.LoadBalancerName,
				cloud.Remove(client.DeleteLoadBalancer, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: b.LoadBalancerArn}))
		}
		return arns
	})
	if err != nil {
		return nil, err
	}
	targets, err := paged.All(ctx, elbv2.NewDescribeTargetGroupsPaginator(client, &elbv2.DescribeTargetGroupsInput{}), func(page *elbv2.DescribeTargetGroupsOutput) (arns []string) {
		for _, t := range page.TargetGroups {
			arns = append(arns, *t.TargetGroupArn)
			deletions[*t.TargetGroupArn] = engine.Deletion("TargetGroup", *t.TargetGroupName,
				cloud.Remove(client.DeleteTargetGroup, &elbv2.DeleteTargetGroupInput{TargetGroupArn: t.TargetGroupArn}))
		}
		return arns
	})
	var changes []engine.Change
	// A call takes one kind of resource.
	for _, batch := range slices.Concat(slices.Collect(slices.Chunk(balancers, tagBatch)), slices.Collect(slices.Chunk(targets, tagBatch))) {
		out, err := client.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: batch})
		if err != nil {
			return nil, err
		}
		for _, tagged := range out.TagDescriptions {
			if s.account.MadeByCluster(cloud.TagMap(tagged.Tags, func(tag elbv2types.Tag) (*string, *string) { return tag.Key, tag.Value })) {
				changes = append(changes, deletions[*tagged.ResourceArn])
			}
		}
	}
	return changes, err
}
