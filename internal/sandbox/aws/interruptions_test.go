package aws_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"

	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

func (f *fixture) receive(waitSeconds int32) []sqstypes.Message {
	input := &sqs.ReceiveMessageInput{QueueUrl: new(f.url + "/123456789012/sandbox"), MaxNumberOfMessages: 10, WaitTimeSeconds: waitSeconds, VisibilityTimeout: 100}
	return must(sqs.NewFromConfig(f.config).ReceiveMessage(f.t.Context(), input)).Messages
}

func TestInterruptions(t *testing.T) {
	for kind, want := range map[simaws.Interruption]struct{ event, state string }{
		simaws.SpotWarning:        {"EC2 Spot Instance Interruption Warning", "terminated"},
		simaws.ReservationWarning: {"EC2 Capacity Reservation Instance Interruption Warning", "terminated"},
		simaws.Rebalance:          {"EC2 Instance Rebalance Recommendation", "running"},
		simaws.ScheduledChange:    {"AWS Health Event", "running"},
		simaws.Stop:               {"EC2 Instance State-change Notification", "stopped"},
		simaws.Terminate:          {"EC2 Instance State-change Notification", "terminated"},
	} {
		t.Run(string(kind), func(t *testing.T) {
			f := newFixture(t)
			f.template(nil)
			id := f.launchOne("m5.large")
			f.Advance(bootTime)
			expect(t, "error", f.Interrupt(id, kind), nil)

			var event map[string]json.RawMessage
			expect(t, "decoding error", json.Unmarshal([]byte(*f.receive(20)[0].Body), &event), nil)
			expect(t, "event", string(event["detail-type"]), fmt.Sprintf("%q", want.event))
			expect(t, "the detail names the instance", strings.Contains(string(event["detail"]), id), true)

			f.Advance(2 * time.Minute)
			f.Advance(time.Second)
			_, running := f.node(id)
			expect(t, "state two minutes later", f.Instances()[0].State, want.state)
			expect(t, "kubelet running", running, want.state == "running")
		})
	}
}

func TestFailedStatusCheckShowsInStatus(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	ids, _ := f.launch(fleetOf(2, "m5.large"))
	f.Advance(bootTime)
	expect(t, "error", f.Interrupt(ids[1], simaws.FailStatusCheck), nil)
	impaired := []types.Filter{{Name: new("instance-status.status"), Values: []string{"impaired"}}}
	statuses := must(f.ec2.DescribeInstanceStatus(t.Context(), &ec2.DescribeInstanceStatusInput{Filters: impaired})).InstanceStatuses
	expect(t, "impaired instances", len(statuses), 1)
	expect(t, "instance", *statuses[0].InstanceId, ids[1])
}

func TestMessagesReturnUntilDeletedOrExpired(t *testing.T) {
	f := newFixture(t)
	f.SendMessage("handled")
	f.SendMessage("dropped")
	received := f.receive(0)
	must(sqs.NewFromConfig(f.config).DeleteMessage(t.Context(), &sqs.DeleteMessageInput{QueueUrl: new("sandbox"), ReceiptHandle: received[0].ReceiptHandle}))
	expect(t, "messages while in flight", len(f.receive(0)), 0)
	f.Advance(101 * time.Second)
	expect(t, "message delivered again", *f.receive(0)[0].Body, "dropped")
	f.Advance(200 * time.Second)
	expect(t, "messages after the retention period", len(f.receive(0)), 0)

	time.AfterFunc(100*time.Millisecond, func() { f.SendMessage("late") })
	expect(t, "message that ends a long poll", *f.receive(20)[0].Body, "late")
}
