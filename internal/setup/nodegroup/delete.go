package nodegroup

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"joiner.dev/joiner/internal/paged"
	"joiner.dev/joiner/internal/setup/cloud"
	"joiner.dev/joiner/internal/setup/engine"
)

// DeleteScalingGroups deletes the self-managed groups that Joiner made, with their instances.
func DeleteScalingGroups(a *cloud.Account, after ...*engine.Step) *engine.Step {
	return &engine.Step{Name: "Auto Scaling groups", Needs: after, Look: func(ctx context.Context) ([]engine.Change, error) {
		owned, err := ownedScalingGroups(ctx, a)
		var changes []engine.Change
		for _, group := range owned {
			// The one behind a managed group is EKS's to delete, whatever tags it has been given.
			if slices.ContainsFunc(group.Tags, func(tag asgtypes.TagDescription) bool { return *tag.Key == "eks:nodegroup-name" }) {
				continue
			}
			changes = append(changes, engine.Deletion("AutoScalingGroup", *group.AutoScalingGroupName, func(ctx context.Context) error {
				return deleteScalingGroup(ctx, a, group)
			}))
		}
		return changes, err
	}}
}

func deleteScalingGroup(ctx context.Context, a *cloud.Account, group asgtypes.AutoScalingGroup) error {
	name := group.AutoScalingGroupName
	if group.Status == nil {
		if err := cloud.Remove(a.AutoScaling.DeleteAutoScalingGroup, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: name, ForceDelete: new(true)})(ctx); err != nil {
			return err
		}
	}
	return cloud.Await(ctx, "the group's instances to end", func() (bool, error) {
		left, err := ownedScalingGroups(ctx, a)
		return !slices.ContainsFunc(left, func(other asgtypes.AutoScalingGroup) bool { return *other.AutoScalingGroupName == *name }), err
	})
}

// DeleteTemplates deletes the groups' launch templates, and the controller's too if the cluster goes.
func DeleteTemplates(a *cloud.Account, clusterGoes bool, after ...*engine.Step) *engine.Step {
	return &engine.Step{Name: "launch templates", Needs: after, Look: func(ctx context.Context) ([]engine.Change, error) {
		all, err := paged.All(ctx, ec2.NewDescribeLaunchTemplatesPaginator(a.EC2, &ec2.DescribeLaunchTemplatesInput{}),
			func(page *ec2.DescribeLaunchTemplatesOutput) []ec2types.LaunchTemplate { return page.LaunchTemplates })
		var changes []engine.Change
		for _, template := range all {
			tags := cloud.EC2Tags(template.Tags)
			ours, err := a.Owns(tags)
			if err != nil {
				return nil, err
			}
			if ours && tags[settingsTag] != "" || clusterGoes && a.MadeByController(tags) {
				changes = append(changes, engine.Deletion("LaunchTemplate", *template.LaunchTemplateName,
					cloud.Remove(a.EC2.DeleteLaunchTemplate, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: template.LaunchTemplateId})))
			}
		}
		return changes, err
	}}
}
