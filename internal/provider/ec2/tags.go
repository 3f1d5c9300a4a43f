package ec2

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	awsv1 "joiner.dev/joiner/api/aws/v1"
)

const owned = "owned"

// classTags are the user's tags, and those that IAM requires on all that a class creates.
func (p *Provider) classTags(class *awsv1.EC2NodeClass, key, value string) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, class.Spec.Tags)
	tags[awsv1.TagClusterPrefix+p.options.ClusterName], tags[awsv1.TagEKSClusterName] = owned, p.options.ClusterName
	tags[awsv1.TagNodeClass], tags[key] = class.Name, value
	return tags
}

// isOurs reports whether tags mark something that this cluster's Joiner or Karpenter made for a pool.
// The cluster tag alone is not enough: node groups have it too.
func isOurs(tags map[string]string, cluster string) bool {
	named, hasName := tags[awsv1.TagEKSClusterName]
	return tags[awsv1.TagClusterPrefix+cluster] == owned && (!hasName || named == cluster) &&
		tags[awsv1.TagNodePool] != "" && tags[awsv1.TagNodeClass] != "" && tags["aws:autoscaling:groupName"] == ""
}

// ourFilters lets EC2 do most of the work of isOurs.
func ourFilters(cluster string) []ec2types.Filter {
	return []ec2types.Filter{filter("tag:"+awsv1.TagClusterPrefix+cluster, owned), filter("tag-key", awsv1.TagNodePool)}
}

func tagMap(list []ec2types.Tag) map[string]string {
	tags := make(map[string]string, len(list))
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// tagList is sorted, since a replayed request must be the same in every byte.
func tagList(tags map[string]string) []ec2types.Tag {
	var list []ec2types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, ec2types.Tag{Key: &key, Value: aws.String(tags[key])})
	}
	return list
}

func jsonText(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only plain data comes here
	}
	return string(data)
}

// digest names a value by its content.
func digest(value any) string {
	sum := sha256.Sum256([]byte(jsonText(value)))
	return hex.EncodeToString(sum[:10])
}
