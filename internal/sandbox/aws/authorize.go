package aws

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"joiner.dev/joiner/internal/sandbox/aws/iampolicy"
	"joiner.dev/joiner/internal/sandbox/aws/wire"
)

// permission is one thing that IAM must allow for a call to go ahead.
type permission struct {
	action, resource          string
	resourceTags, requestTags Tags
	// keys holds further condition keys, such as ec2:CreateAction.
	keys map[string]string
}

// Restrict limits an access key to what the JSON policy documents allow. Other keys are administrators.
func (c *Cloud) Restrict(accessKeyID string, documents ...string) error {
	policy, err := iampolicy.Parse(documents...)
	if err != nil {
		return fmt.Errorf("restricting %s: %w", accessKeyID, err)
	}
	c.locked(func() { c.policies[accessKeyID] = policy })
	return nil
}

func (c *Cloud) authorize(r *request, needed []permission) error {
	policy, restricted := c.policies[r.accessKey]
	if s, assumed := c.sessions[r.accessKey]; assumed {
		policy, restricted = c.account.rolePolicy(c.account.Role(s.role)), true
	}
	if !restricted {
		return nil
	}
	for _, p := range needed {
		if decision := policy.Decide(c.policyRequest(p)); decision != iampolicy.Allowed {
			c.ledger.denials = append(c.ledger.denials, Denial{AccessKey: r.accessKey, Action: p.action, Resource: p.resource})
			return c.refusal(r, p, decision)
		}
	}
	return nil
}

func (c *Cloud) policyRequest(p permission) iampolicy.Request {
	context := map[string][]string{
		"aws:RequestedRegion":  {c.options.Region},
		"aws:PrincipalAccount": {AccountID},
		"aws:TagKeys":          slices.Collect(maps.Keys(p.requestTags)),
	}
	for key, value := range p.requestTags {
		context["aws:RequestTag/"+key] = []string{value}
	}
	for key, value := range p.resourceTags {
		context["aws:ResourceTag/"+key] = []string{value}
		context[serviceOf(p.action)+":ResourceTag/"+key] = []string{value}
	}
	for key, value := range p.keys {
		context[key] = []string{value}
	}
	return iampolicy.Request{Action: p.action, Resource: p.resource, Context: context}
}

func (c *Cloud) refusal(r *request, p permission, decision iampolicy.Decision) *wire.Error {
	why := "because no identity-based policy allows the " + p.action + " action"
	if decision == iampolicy.ExplicitDeny {
		why = "with an explicit deny in an identity-based policy"
	}
	message := fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s %s", c.callerARN(r), p.action, p.resource, why)
	switch service := serviceOf(r.action); {
	case service == "ec2":
		return failWith(http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation. %s.", message)
	case services[service] == wire.Query || service == "sqs":
		return failWith(http.StatusForbidden, "AccessDenied", "%s", message)
	default:
		return failWith(http.StatusForbidden, "AccessDeniedException", "%s", message)
	}
}

// on is the needs of an action that concerns one untagged resource.
func on(resource func(*Cloud, *request) string) func(*Cloud, *request) ([]permission, error) {
	return func(c *Cloud, r *request) ([]permission, error) {
		return []permission{{action: r.action, resource: resource(c, r)}}, nil
	}
}

// arn names a resource of this account, such as ("ec2", "instance/i-1").
func (c *Cloud) arn(service, resource string) string {
	return arnIn(c.options.Region, service, resource)
}

func arnIn(region, service, resource string) string {
	partition := partitionOf(region)
	if service == "iam" || service == "sts" {
		region = ""
	}
	return strings.Join([]string{"arn", partition, service, region, AccountID, resource}, ":")
}

// publicARN names a resource that belongs to no account, such as an image.
func (c *Cloud) publicARN(service, resource string) string {
	return strings.Replace(c.arn(service, resource), AccountID, "", 1)
}

func partitionOf(region string) string {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return "aws-cn"
	case strings.HasPrefix(region, "us-gov-"):
		return "aws-us-gov"
	}
	return "aws"
}

func ec2Principal(region string) string {
	if partitionOf(region) == "aws-cn" {
		return "ec2.amazonaws.com.cn"
	}
	return "ec2.amazonaws.com"
}

func (c *Cloud) passRole(role *Role) permission {
	return permission{action: "iam:PassRole", resource: c.roleARN(role), keys: map[string]string{"iam:PassedToService": ec2Principal(c.options.Region)}}
}
