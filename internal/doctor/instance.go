package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	awsv1 "joiner.dev/joiner/api/aws/v1"
)

// The tags that EKS puts on the instances of a managed node group.
const tagManagedCluster, tagNodeGroup = "eks:cluster-name", "eks:nodegroup-name"

// maxSamples bounds the instances that are examined one by one.
const maxSamples = 20

// instanceID returns "" for a provider ID that is not an EC2 instance's.
func instanceID(providerID string) string {
	if id := nameIn(providerID); strings.HasPrefix(providerID, "aws:") && strings.HasPrefix(id, "i-") {
		return id
	}
	return ""
}

func isAlive(instance ec2types.Instance) bool {
	return instance.State != nil && (instance.State.Name == ec2types.InstanceStateNamePending || instance.State.Name == ec2types.InstanceStateNameRunning)
}

func (e *exam) nodeOf(instance ec2types.Instance) *corev1.Node {
	if e.objects == nil {
		return nil
	}
	for _, node := range e.objects.Nodes {
		if instanceID(node.Spec.ProviderID) == aws.ToString(instance.InstanceId) || node.Name == aws.ToString(instance.PrivateDnsName) {
			return node
		}
	}
	return nil
}

func (e *exam) examineInstanceID(ctx context.Context, id string) error {
	if e.aws == nil {
		e.add("registration", "instance "+id, unchecked(cmp.Or(e.awsErr, errClusterNotActive)))
		return nil
	}
	switch instances, err := e.aws.instances(ctx, filter("instance-id", id)); {
	case err != nil:
		e.add("registration", "instance "+id, unchecked(err))
	case len(instances) == 0:
		return fmt.Errorf("EC2 has no instance %s in this account and region; it forgets one about an hour after its end", id)
	default:
		e.examineInstance(ctx, instances[0], e.isStuck(instances[0]))
		if node := e.nodeOf(instances[0]); node != nil {
			e.checkNode(ctx, node)
		}
	}
	return nil
}

func (e *exam) isStuck(instance ec2types.Instance) bool {
	return e.objects != nil && e.nodeOf(instance) == nil && e.age(aws.ToTime(instance.LaunchTime)) > patience
}

// examineStrayInstances looks at the cluster's instances that are not known to be nodes.
func (e *exam) examineStrayInstances(ctx context.Context) {
	name := e.aws.clusterName
	searches := [][]ec2types.Filter{filter("tag-key", awsv1.TagClusterPrefix+name), filter("tag:"+awsv1.TagEKSClusterName, name), filter("tag:"+tagManagedCluster, name)}
	if ids := e.unjoinedClaims(); len(ids) > 0 {
		searches = append(searches, filter("instance-id", ids...))
	}
	var instances []ec2types.Instance
	for _, search := range searches {
		found, err := e.aws.instances(ctx, search)
		if err != nil {
			e.add("registration", "instances", unchecked(err))
			return
		}
		instances = append(instances, found...)
	}
	if e.examineSample(ctx, instances) == 0 && e.objects != nil {
		e.add("registration", "instances", fine("every running instance of the cluster has joined"))
	}
}

// unjoinedClaims returns the instances of some claims that have no node. They may lack the cluster's tags.
func (e *exam) unjoinedClaims() (ids []string) {
	if e.objects == nil {
		return nil
	}
	for _, claim := range e.objects.NodeClaims {
		if id := instanceID(claim.Status.ProviderID); id != "" && claim.Status.NodeName == "" && len(ids) < 100 {
			ids = append(ids, id)
		}
	}
	return ids
}

// examineSample examines the oldest of each kind of launch among the instances that are not nodes, and counts the kinds.
func (e *exam) examineSample(ctx context.Context, instances []ec2types.Instance) int {
	oldest := map[string]ec2types.Instance{}
	for _, instance := range instances {
		launched := aws.ToTime(instance.LaunchTime)
		if e.nodeOf(instance) != nil || (!isAlive(instance) && (!diedOfItsKey(instance) || e.age(launched) > recently)) {
			continue
		}
		template, _ := tagValue(instance.Tags, "aws:ec2launchtemplate:id")
		version, _ := tagValue(instance.Tags, "aws:ec2launchtemplate:version")
		kind := fmt.Sprint(isAlive(instance), template, version, aws.ToString(instance.SubnetId), aws.ToString(instance.ImageId), profileOf(instance), groupsOf(instance))
		if other, seen := oldest[kind]; !seen || launched.Before(aws.ToTime(other.LaunchTime)) {
			oldest[kind] = instance
		}
	}
	sample := slices.SortedFunc(maps.Values(oldest), func(a, b ec2types.Instance) int {
		return cmp.Or(aws.ToTime(a.LaunchTime).Compare(aws.ToTime(b.LaunchTime)), cmp.Compare(*a.InstanceId, *b.InstanceId))
	})
	for _, instance := range sample[:min(len(sample), maxSamples)] {
		e.examineInstance(ctx, instance, e.isStuck(instance))
	}
	if len(sample) > maxSamples {
		e.add("registration", "instances", unchecked(fmt.Errorf("only the oldest %d of %d kinds of launch were examined", maxSamples, len(sample))).fixBy("name another with --instance"))
	}
	return len(sample)
}

func profileOf(instance ec2types.Instance) string {
	if instance.IamInstanceProfile == nil {
		return ""
	}
	return nameIn(aws.ToString(instance.IamInstanceProfile.Arn))
}

func groupsOf(instance ec2types.Instance) (ids []string) {
	for _, group := range instance.SecurityGroups {
		ids = append(ids, aws.ToString(group.GroupId))
	}
	return ids
}

// examineInstance returns the console's output, if it was read.
func (e *exam) examineInstance(ctx context.Context, instance ec2types.Instance, stuck bool) (console string) {
	subject := "instance " + aws.ToString(instance.InstanceId)
	if !isAlive(instance) {
		check, v := judgeEnd(instance)
		e.add(check, subject, v)
		return ""
	}
	before, joined := e.failures, e.nodeOf(instance) != nil
	m := &machine{
		subject: subject, stuck: stuck, profile: profileOf(instance), groups: groupsOf(instance),
		metadataDisabled: instance.MetadataOptions != nil && instance.MetadataOptions.HttpEndpoint == ec2types.InstanceMetadataEndpointStateDisabled,
		publicAddress:    aws.ToString(instance.PublicIpAddress), wantsPublicAddress: new(aws.ToString(instance.PublicIpAddress) != ""),
	}
	m.address, _ = netip.ParseAddr(aws.ToString(instance.PrivateIpAddress)) // Without one, its subnet stands in.
	var err error
	if m.subnets, err = e.aws.subnetsByID(ctx, []string{aws.ToString(instance.SubnetId)}); err != nil {
		e.add("route", aws.ToString(instance.SubnetId), unchecked(err))
	}
	m.userData = e.checkInstanceUserData(ctx, instance, subject, joined || (e.objects == nil && !stuck))
	e.examineMachine(ctx, m)
	e.add("cluster-tag", subject, e.clusterTag(instance).onlyWarnIf(!stuck))
	if joined {
		e.add("registration", subject, fine("it has joined as node %s", e.nodeOf(instance).Name))
		return ""
	}
	return e.checkConsole(ctx, instance, stuck, e.failures > before)
}

func judgeEnd(instance ec2types.Instance) (check string, v verdict) {
	reason := aws.ToString(cmp.Or(instance.StateReason, &ec2types.StateReason{}).Message)
	if diedOfItsKey(instance) {
		return "volume-key", broken("EC2 ended it at launch with %q, as it does when it cannot use a volume's KMS key", reason).fixBy(allowKey)
	}
	state := cmp.Or(instance.State, &ec2types.InstanceState{}).Name
	return "registration", suspect("it is %s: %s", state, cmp.Or(reason, "EC2 gives no reason")).fixBy("examine an instance that still runs")
}

func (e *exam) checkInstanceUserData(ctx context.Context, instance ec2types.Instance, subject string, mayHaveJoined bool) string {
	b := boot{subject: subject, proven: mayHaveJoined}
	out, err := e.aws.ec2.DescribeInstanceAttribute(ctx, &ec2.DescribeInstanceAttributeInput{InstanceId: instance.InstanceId, Attribute: ec2types.InstanceAttributeNameUserData})
	if err == nil && out.UserData != nil {
		b.data, err = decodeUserData(aws.ToString(out.UserData.Value))
	}
	if err != nil {
		e.add("user-data", subject, unchecked(err))
		return ""
	}
	if _, managed := tagValue(instance.Tags, tagNodeGroup); managed {
		// Had EKS chosen the image, the user data would have its join step.
		b.templateImage = aws.ToString(instance.ImageId)
	}
	e.imageFamily(ctx, &b, aws.ToString(instance.ImageId))
	e.checkLiveUserData(ctx, b)
	return b.data
}

func (e *exam) clusterTag(instance ec2types.Instance) verdict {
	key := awsv1.TagClusterPrefix + e.aws.clusterName
	if _, tagged := tagValue(instance.Tags, key); !tagged {
		return broken("it lacks the tag %s", key).fixBy("launch it with %s=owned", key)
	}
	return fine("it has the tag %s", key)
}
