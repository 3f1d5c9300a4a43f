package ec2

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"joiner.dev/joiner/internal/provider"
)

// bridgeEvent is the envelope in which EventBridge delivers to the queue.
type bridgeEvent struct {
	Source     string          `json:"source"`
	DetailType string          `json:"detail-type"`
	Time       time.Time       `json:"time"`
	Detail     json.RawMessage `json:"detail"`
}

// eventDetail has the fields of all the events that are read.
type eventDetail struct {
	InstanceID string `json:"instance-id"`
	State      string `json:"state"`

	Service  string `json:"service"`
	Category string `json:"eventTypeCategory"`
	Entities []struct {
		Value string `json:"entityValue"`
	} `json:"affectedEntities"`
}

var (
	warningKinds = map[string]provider.NoticeKind{
		"EC2 Spot Instance Interruption Warning":                 provider.SpotInterrupted,
		"EC2 Capacity Reservation Instance Interruption Warning": provider.ReservationInterrupted,
		"EC2 Instance Rebalance Recommendation":                  provider.RebalanceRecommended,
	}
	stateKinds = map[string]provider.NoticeKind{
		"stopping": provider.InstanceStopped, "stopped": provider.InstanceStopped,
		"shutting-down": provider.InstanceTerminated, "terminated": provider.InstanceTerminated,
	}
)

// parseEvent returns no notice, and no error, for a well-formed event that calls for nothing.
func parseEvent(body string) ([]provider.Notice, error) {
	var e bridgeEvent
	if err := json.Unmarshal([]byte(body), &e); err != nil {
		return nil, err
	}
	if e.Source == "" || e.DetailType == "" {
		return nil, errors.New("it is not an EventBridge event")
	}
	if e.Source != "aws.ec2" && e.Source != "aws.health" {
		return nil, nil
	}
	var d eventDetail
	if err := json.Unmarshal(e.Detail, &d); err != nil {
		return nil, err
	}
	var notices []provider.Notice
	add := func(kind provider.NoticeKind, id string) {
		if kind != "" && strings.HasPrefix(id, "i-") {
			notices = append(notices, provider.Notice{Kind: kind, MachineID: id, Sent: e.Time})
		}
	}
	switch {
	case e.Source == "aws.health":
		if e.DetailType == "AWS Health Event" && d.Service == "EC2" && d.Category == "scheduledChange" {
			for _, entity := range d.Entities {
				add(provider.ScheduledChange, entity.Value)
			}
		}
	case e.DetailType == "EC2 Instance State-change Notification":
		add(stateKinds[strings.ToLower(d.State)], d.InstanceID)
	default:
		add(warningKinds[e.DetailType], d.InstanceID)
	}
	return notices, nil
}
