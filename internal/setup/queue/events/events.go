// Package events lists the EventBridge rules that feed the interruption queue.
package events

// RetentionSeconds is how long the queue keeps a message. An older warning is of no use.
const RetentionSeconds = 300

// Rule sends one kind of event to the queue.
type Rule struct {
	Name    string
	Pattern Pattern
}

// Pattern is an EventBridge event pattern.
type Pattern struct {
	Source     []string `json:"source"`
	DetailType []string `json:"detail-type"`
}

// Rules returns a rule for each event that the controller acts on.
func Rules() []Rule {
	rule := func(name, source, detailType string) Rule {
		return Rule{name, Pattern{[]string{source}, []string{detailType}}}
	}
	return []Rule{
		rule("Health", "aws.health", "AWS Health Event"),
		rule("Rebalance", "aws.ec2", "EC2 Instance Rebalance Recommendation"),
		rule("Reservation", "aws.ec2", "EC2 Capacity Reservation Instance Interruption Warning"),
		rule("Spot", "aws.ec2", "EC2 Spot Instance Interruption Warning"),
		rule("State", "aws.ec2", "EC2 Instance State-change Notification"),
	}
}
