package aws

import (
	"maps"
	"slices"
)

// EventRule is the record of an EventBridge rule. Events reach the queues with or without one.
type EventRule struct {
	Name, Pattern, State string
	// Targets holds ARNs by target ID.
	Targets map[string]string
	Tags    Tags
}

// EventRule returns the rule of this name, or nil.
func (a *Account) EventRule(name string) *EventRule {
	return first(a.EventRules, func(rule *EventRule) bool { return rule.Name == name })
}

// eventActions make and remove queues, and the rules that feed them.
func eventActions() []action {
	return []action{
		{name: "sqs:CreateQueue", handle: (*Cloud).createQueue},
		onQueue("sqs:ListQueueTags", func(_ *Cloud, _ *request, q *Queue) (doc, error) { return doc{"Tags": q.Tags.with(nil)}, nil }),
		onQueue("sqs:SetQueueAttributes", func(_ *Cloud, r *request, q *Queue) (doc, error) {
			q.Attributes = Tags(q.Attributes).with(r.Map("Attributes"))
			r.touch(q.Name)
			return nil, nil
		}),
		onQueue("sqs:DeleteQueue", func(c *Cloud, r *request, q *Queue) (doc, error) {
			c.account.Queues = without(c.account.Queues, q)
			r.touch(q.Name)
			return nil, nil
		}),
		{name: "events:PutRule", handle: (*Cloud).putRule},
		onRule("events:DescribeRule", "Name", func(c *Cloud, _ *request, rule *EventRule) (doc, error) {
			return doc{"Name": rule.Name, "Arn": c.arn("events", "rule/"+rule.Name), "EventPattern": rule.Pattern, "State": rule.State}, nil
		}),
		onRule("events:ListTagsForResource", "ResourceARN", func(_ *Cloud, _ *request, rule *EventRule) (doc, error) {
			return doc{"Tags": rule.Tags.iamDocs()}, nil
		}),
		onRule("events:ListTargetsByRule", "Rule", func(_ *Cloud, _ *request, rule *EventRule) (doc, error) {
			return doc{"Targets": each(slices.Sorted(maps.Keys(rule.Targets)), func(id string) doc { return doc{"Id": id, "Arn": rule.Targets[id]} })}, nil
		}),
		onRule("events:PutTargets", "Rule", func(_ *Cloud, r *request, rule *EventRule) (doc, error) {
			for _, target := range r.List("Targets") {
				rule.Targets = Tags(rule.Targets).with(Tags{target.Text("Id"): target.Text("Arn")})
			}
			r.touch(rule.Name)
			return nil, nil
		}),
		onRule("events:RemoveTargets", "Rule", func(_ *Cloud, r *request, rule *EventRule) (doc, error) {
			maps.DeleteFunc(rule.Targets, func(id, _ string) bool { return slices.Contains(r.Texts("Ids"), id) })
			r.touch(rule.Name)
			return nil, nil
		}),
		onRule("events:DeleteRule", "Name", (*Cloud).deleteRule),
	}
}

// onRule is an action on the existing rule whose name or ARN is in a parameter.
func onRule(name, parameter string, handle func(*Cloud, *request, *EventRule) (doc, error)) action {
	return action{name: name, handle: func(c *Cloud, r *request) (doc, error) {
		rule := c.account.EventRule(lastSegment(r.Text(parameter)))
		if rule == nil {
			return nil, fail("ResourceNotFoundException", "Rule %s does not exist on EventBus default.", r.Text(parameter))
		}
		return handle(c, r, rule)
	}}
}

func (c *Cloud) createQueue(r *request) (doc, error) {
	queue := c.account.Queue(r.Text("QueueName"))
	if queue == nil {
		queue = &Queue{Name: r.Text("QueueName"), Attributes: r.Map("Attributes"), Tags: r.Map("tags")}
		c.account.Queues = append(c.account.Queues, queue)
		r.touch(queue.Name)
	}
	return doc{"QueueUrl": r.queueURL(queue)}, nil
}

func (c *Cloud) putRule(r *request) (doc, error) {
	rule := c.account.EventRule(r.Text("Name"))
	if rule == nil {
		rule = &EventRule{Name: r.Text("Name"), Tags: readTags(r.List("Tags"))}
		c.account.EventRules = append(c.account.EventRules, rule)
	}
	rule.Pattern, rule.State = r.Text("EventPattern"), r.Text("State")
	r.touch(rule.Name)
	return doc{"RuleArn": c.arn("events", "rule/"+rule.Name)}, nil
}

func (c *Cloud) deleteRule(r *request, rule *EventRule) (doc, error) {
	if len(rule.Targets) > 0 {
		return nil, fail("ValidationException", "Rule can't be deleted since it has targets.")
	}
	c.account.EventRules = without(c.account.EventRules, rule)
	r.touch(rule.Name)
	return nil, nil
}

// emptyListActions list the kinds of which the simulated account never has any.
func emptyListActions() []action {
	names := []string{"ec2:DescribeAddresses", "ec2:DescribeKeyPairs", "autoscaling:DescribeAutoScalingGroups", "elasticloadbalancing:DescribeLoadBalancers", "elasticloadbalancing:DescribeTargetGroups"}
	return each(names, func(name string) action {
		return action{name: name, handle: func(*Cloud, *request) (doc, error) { return doc{}, nil }}
	})
}
