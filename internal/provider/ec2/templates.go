package ec2

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/singleflight"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	"joiner.dev/joiner/internal/paged"
	"joiner.dev/joiner/internal/provider/ec2/awsapi"
)

const (
	templatePrefix = "joiner.dev/"
	// templateVersion is the one that was created. Whatever someone adds later is not launched.
	templateVersion = "1"
)

// templates makes launch templates on demand, each named by its content.
type templates struct {
	ec2      *ec2.Client
	creating singleflight.Group

	mu sync.Mutex
	// known has the templates that are believed to exist, or were found by a sweep.
	known map[string]templateUse
}

type templateUse struct {
	// last is when it was last asked for or, failing that, first seen.
	last   time.Time
	exists bool
}

func newTemplates(client *ec2.Client) *templates {
	return &templates{ec2: client, known: map[string]templateUse{}}
}

func (t *templates) ensure(ctx context.Context, data *ec2types.RequestLaunchTemplateData, tags map[string]string) (string, error) {
	name := templatePrefix + digest([]any{data, tags})
	_, err, _ := t.creating.Do(name, func() (any, error) {
		if t.use(name, false) {
			return nil, nil
		}
		_, err := t.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: &name, LaunchTemplateData: data, TagSpecifications: tagSpecifications(tags, ec2types.ResourceTypeLaunchTemplate),
		})
		if err != nil && awsapi.Code(err) != "InvalidLaunchTemplateName.AlreadyExistsException" {
			return nil, err
		}
		t.use(name, true)
		return nil, nil
	})
	return name, err
}

// use notes that a template is wanted, and reports whether it exists.
func (t *templates) use(name string, created bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.known[name] = templateUse{last: time.Now(), exists: created || t.known[name].exists}
	return t.known[name].exists
}

func (t *templates) forget(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.known, name)
}

func templateIsMissing(code string) bool {
	return code == "InvalidLaunchTemplateName.NotFoundException" || code == "InvalidLaunchTemplateId.NotFound"
}

// sweep deletes those of the cluster's templates that are unwanted, Karpenter's included.
// Running instances do not need theirs, and one that is wanted again is made again.
func (t *templates) sweep(ctx context.Context, cluster string, unwanted func(ec2types.LaunchTemplate, time.Duration) bool) error {
	input := &ec2.DescribeLaunchTemplatesInput{Filters: ourFilters(cluster), MaxResults: aws.Int32(200)}
	all, err := paged.All(ctx, ec2.NewDescribeLaunchTemplatesPaginator(t.ec2, input),
		func(page *ec2.DescribeLaunchTemplatesOutput) []ec2types.LaunchTemplate { return page.LaunchTemplates })
	if err != nil {
		return err
	}
	for _, template := range all {
		name := aws.ToString(template.LaunchTemplateName)
		generated := strings.HasPrefix(name, templatePrefix) || strings.HasPrefix(name, awsv1.Group+"/")
		if !generated || !isOurs(tagMap(template.Tags), cluster) || !unwanted(template, t.idle(name)) {
			continue
		}
		t.forget(name)
		_, err := t.ec2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: template.LaunchTemplateId})
		if err != nil && !templateIsMissing(awsapi.Code(err)) {
			return err
		}
	}
	return nil
}

func (t *templates) idle(name string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, seen := t.known[name]; !seen {
		t.known[name] = templateUse{last: time.Now(), exists: true}
	}
	return time.Since(t.known[name].last)
}

func tagSpecifications(tags map[string]string, kinds ...ec2types.ResourceType) []ec2types.TagSpecification {
	var specifications []ec2types.TagSpecification
	for _, kind := range kinds {
		specifications = append(specifications, ec2types.TagSpecification{ResourceType: kind, Tags: tagList(tags)})
	}
	return specifications
}
