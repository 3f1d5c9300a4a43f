package cloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"joiner.dev/joiner/internal/setup/engine"
)

// The tags that are Joiner's only record of what it made. They are always set by the call that creates a resource,
// so that no crash can leave one unmarked.
const (
	// OwnerTag holds "<region>/<cluster>".
	OwnerTag = "joiner.dev/cluster"
	// PartTag tells apart the resources of one kind that have no name in AWS.
	PartTag = "joiner.dev/part"
	// FormatTag holds the version of this scheme.
	FormatTag = "joiner.dev/format"
	format    = "1"
)

// DiscoveryTag is how node classes customarily select subnets and security groups.
const DiscoveryTag = "karpenter.sh/discovery"

// Tags are a resource's tags.
type Tags map[string]string

// Owner is the value of OwnerTag.
func (a *Account) Owner() string { return a.Region + "/" + a.Cluster }

// ClusterTag is the key with which Kubernetes' own controllers mark a cluster's resources.
func (a *Account) ClusterTag() string { return "kubernetes.io/cluster/" + a.Cluster }

// Tags returns the tags for a new resource: the user's, then the given ones, then Joiner's marks.
func (a *Account) Tags(more ...map[string]string) Tags {
	tags := Tags{}
	maps.Copy(tags, a.UserTags)
	for _, m := range more {
		maps.Copy(tags, m)
	}
	tags[OwnerTag], tags[FormatTag] = a.Owner(), format
	return tags
}

// Owns reports whether Joiner made a resource for this cluster.
func (a *Account) Owns(tags Tags) (bool, error) {
	if tags[OwnerTag] != a.Owner() {
		return false, nil
	}
	if tags[FormatTag] != format {
		return false, fmt.Errorf("its tag %s is %q and this Joiner knows only %q: use a newer Joiner", FormatTag, tags[FormatTag], format)
	}
	return true, nil
}

// Owned keeps the resources that Joiner made for this cluster.
func Owned[T any](a *Account, resources []T, tags func(T) Tags) ([]T, error) {
	var owned []T
	for _, resource := range resources {
		ours, err := a.Owns(tags(resource))
		if err != nil {
			return nil, err
		}
		if ours {
			owned = append(owned, resource)
		}
	}
	return owned, nil
}

// Retag adds an edit if any wanted tag is missing or differs. Tags that others added are left alone.
func Retag(edits *engine.Edits, have, want Tags, set func(context.Context, Tags) error) {
	missing := Tags{}
	for key, value := range want {
		if current, ok := have[key]; !ok || current != value {
			missing[key] = value
		}
	}
	if len(missing) > 0 {
		edits.Update(fmt.Sprintf("set tags %v", slices.Sorted(maps.Keys(missing))), func(ctx context.Context) error { return set(ctx, missing) })
	}
}

// RetagEC2 is Retag for any EC2 resource.
func (a *Account) RetagEC2(edits *engine.Edits, id string, have []ec2types.Tag, want Tags) {
	Retag(edits, EC2Tags(have), want, func(ctx context.Context, tags Tags) error {
		_, err := a.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: tags.EC2()})
		return err
	})
}

// TagList converts tags to a service's own type, in the order of their keys.
func TagList[T any](tags Tags, tag func(key, value *string) T) []T {
	var list []T
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, tag(&key, new(tags[key])))
	}
	return list
}

// TagMap converts tags from a service's own type.
func TagMap[T any](list []T, pair func(T) (key, value *string)) Tags {
	tags := Tags{}
	for _, tag := range list {
		key, value := pair(tag)
		tags[aws.ToString(key)] = aws.ToString(value)
	}
	return tags
}

// EC2 converts tags to EC2's type.
func (t Tags) EC2() []ec2types.Tag {
	return TagList(t, func(key, value *string) ec2types.Tag { return ec2types.Tag{Key: key, Value: value} })
}

// On returns the tags as EC2 takes them when it creates a resource.
func (t Tags) On(kind ec2types.ResourceType) []ec2types.TagSpecification {
	return []ec2types.TagSpecification{{ResourceType: kind, Tags: t.EC2()}}
}

// EC2Tags converts tags from EC2's type.
func EC2Tags(list []ec2types.Tag) Tags {
	return TagMap(list, func(tag ec2types.Tag) (*string, *string) { return tag.Key, tag.Value })
}

// Filter returns an EC2 filter.
func Filter(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

// OwnerFilter selects the EC2 resources that Joiner made for this cluster.
func (a *Account) OwnerFilter() []ec2types.Filter {
	return []ec2types.Filter{Filter("tag:"+OwnerTag, a.Owner())}
}

// Discovery is the value of DiscoveryTag: the user's own, or else the cluster's name.
func (a *Account) Discovery() string { return cmp.Or(a.UserTags[DiscoveryTag], a.Cluster) }

// MadeByCluster reports whether a controller inside the cluster made a resource, for a node, a Service or an Ingress.
func (a *Account) MadeByCluster(tags Tags) bool {
	return tags[a.ClusterTag()] == "owned" || tags["elbv2.k8s.aws/cluster"] == a.Cluster
}

// MadeByController reports whether Joiner's controller, or Karpenter before it, made a resource for one of the cluster's pools.
func (a *Account) MadeByController(tags Tags) bool {
	return tags[a.ClusterTag()] == "owned" && tags["karpenter.sh/nodepool"] != ""
}
