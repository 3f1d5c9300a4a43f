package aws_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

func TestNewResourcesTakeTimeToShow(t *testing.T) {
	const lag = 10 * time.Minute
	f := newFixture(t)
	f.SetFaults(simaws.Faults{Consistency: lag})
	f.template(func(data *types.RequestLaunchTemplateData) { data.IamInstanceProfile.Name = new("fresh") })
	expect(t, "launch from a new template", code(f.ec2.CreateFleet(t.Context(), fleetOf(1, "m5.large"))), "InvalidLaunchTemplateName.NotFoundException")

	f.Advance(lag)
	must(iam.NewFromConfig(f.config).CreateInstanceProfile(t.Context(), &iam.CreateInstanceProfileInput{InstanceProfileName: new("fresh")}))
	_, codes := f.launch(fleetOf(1, "m5.large"))
	expect(t, "launch with a new profile", fmt.Sprint(codes), "[InvalidParameterValue]")

	f.Advance(lag)
	id := f.launchOne("m5.large")
	expect(t, "describing a new instance", code(f.describe(id)), "InvalidInstanceID.NotFound")
	expect(t, "instances listed", len(must(f.describe()).Reservations), 0)
	f.Advance(lag)
	expect(t, "describing it later", code(f.describe(id)), "")
}

func TestThrottlingAllowsABurstAndRefills(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	f.SetFaults(simaws.Faults{Throttle: true})
	create := func() string { return code(f.ec2.CreateFleet(t.Context(), fleetOf(1, "m5.large"))) }
	allowed, refusal := -1, ""
	for ; refusal == "" && allowed < 900; allowed++ {
		refusal = create()
	}
	expect(t, "refusal", refusal, "RequestLimitExceeded")
	if allowed < 50 {
		t.Errorf("only %d calls passed, of a burst of 50", allowed)
	}
	expect(t, "another action meanwhile", code(f.describe()), "")
	f.Advance(time.Second)
	expect(t, "a second later", create(), "")
}

func TestAwkwardPagesLoseAndRepeatNothing(t *testing.T) {
	f := newFixture(t)
	f.SetFaults(simaws.Faults{Paging: true})
	seen, total, empty := map[types.InstanceType]bool{}, 0, 0
	for pages := ec2.NewDescribeInstanceTypesPaginator(f.ec2, nil, func(o *ec2.DescribeInstanceTypesPaginatorOptions) { o.StopOnDuplicateToken = true }); pages.HasMorePages(); {
		page := must(pages.NextPage(t.Context())).InstanceTypes
		if total += len(page); len(page) == 0 {
			empty++
		}
		for _, info := range page {
			seen[info.InstanceType] = true
		}
	}
	expect(t, "types listed", total, 1345)
	expect(t, "distinct types", len(seen), 1345)
	expect(t, "some pages were empty", empty > 0, true)
}

func TestFaultyShareIsSeeded(t *testing.T) {
	run := func() (outcomes map[string]int) {
		f := newFixture(t)
		f.SetFaults(simaws.Faults{FaultyShare: 0.2})
		outcomes = map[string]int{}
		for range 500 {
			outcomes[code(f.describe())]++
		}
		return outcomes
	}
	outcomes := run()
	if good := outcomes[""]; good < 370 || good > 430 || len(outcomes) != 4 {
		t.Errorf("want about 400 successes and three kinds of fault, got %v", outcomes)
	}
	expect(t, "outcomes with the same seed", fmt.Sprint(run()), fmt.Sprint(outcomes))
}

func TestSpotPricesMoveOnlyWhenAsked(t *testing.T) {
	f := newFixture(t)
	price := func() string {
		f.Advance(20 * time.Minute)
		input := &ec2.DescribeSpotPriceHistoryInput{InstanceTypes: []types.InstanceType{"m5.large"}, AvailabilityZone: new("us-east-1a")}
		return *must(f.ec2.DescribeSpotPriceHistory(t.Context(), input)).SpotPriceHistory[0].SpotPrice
	}
	expect(t, "steady price", price(), price())
	f.SetFaults(simaws.Faults{MovingSpotPrices: true})
	expect(t, "distinct moving prices", len(map[string]bool{price(): true, price(): true, price(): true}) > 1, true)
	f.SetSpotPrice("m5.large", "us-east-1a", 0.5)
	expect(t, "pinned price", price(), "0.500000")
}

func TestFailedBootRunsButNeverJoins(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	f.SetFaults(simaws.Faults{FailedBoots: 1})
	f.launchOne("m5.large")
	f.Advance(2 * bootTime)
	instance := f.Instances()[0]
	expect(t, "state and joined", fmt.Sprint(instance.State, " ", instance.Joined), "running false")
}

func TestObserverSeesTheEffectBeforeTheReply(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	seen := make(chan string, 2)
	f.OnCall(func(call simaws.Call) { seen <- fmt.Sprint(call, len(f.Instances())) })
	f.FailNext("ec2:CreateFleet", 1, "InternalError")
	expect(t, "scripted failure", code(f.ec2.CreateFleet(t.Context(), fleetOf(1, "m5.large"))), "InternalError")
	f.launchOne("m5.large")
	expect(t, "first call", <-seen, "{ec2:CreateFleet tester InternalError false} 0")
	expect(t, "second call", <-seen, "{ec2:CreateFleet tester  true} 1")
}
