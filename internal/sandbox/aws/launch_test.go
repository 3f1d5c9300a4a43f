package aws_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

func TestInstanceLifeAndLedger(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	ids, _ := f.launch(fleetOf(1, "m5.xlarge", "m5.large"))
	id := ids[0]
	state := func() types.InstanceStateName { return must(f.describe(id)).Reservations[0].Instances[0].State.Name }
	expect(t, "state at launch", state(), "pending")
	expect(t, "cost of the cheaper type", f.HourlyCost(), 0.096)

	f.Advance(bootTime)
	expect(t, "state after the boot", state(), "running")
	node, _ := f.node(id)
	expect(t, "provider ID", node.ProviderID, "aws:///us-east-1a/"+id)
	expect(t, "node name", node.Name, *must(f.describe(id)).Reservations[0].Instances[0].PrivateDnsName)

	expect(t, "terminating with one bad ID", code(f.terminate(id, "i-00000000000000000")), "InvalidInstanceID.NotFound")
	expect(t, "state after that", state(), "running")
	must(f.terminate(id))
	f.Advance(time.Minute)
	expect(t, "terminating again", code(f.terminate(id)), "")
	expect(t, "state at the end", state(), "terminated")
	_, running := f.node(id)
	expect(t, "kubelet running", running, false)

	f.Advance(time.Hour)
	expect(t, "describing an hour later", code(f.describe(id)), "InvalidInstanceID.NotFound")
	expect(t, "tenths of a cent spent", math.Round(f.Spent()*1000), 96)
	expect(t, "terminated by", f.Instances()[0].TerminatedBy, accessKey)
	var actions []string
	for _, change := range f.Changes() {
		actions = append(actions, change.Action)
	}
	expect(t, "changes", strings.Join(actions, " "), "ec2:CreateLaunchTemplate ec2:CreateFleet ec2:TerminateInstances")
	expect(t, "calls to terminate", f.Calls()["ec2:TerminateInstances"], 3)
}

func TestFleetErrorsComeInsideTheReply(t *testing.T) {
	edit := func(change func(*simaws.Account)) func(*fixture) { return func(f *fixture) { f.Edit(change) } }
	for name, test := range map[string]struct {
		spot    bool
		prepare func(*fixture)
		want    string
	}{
		"falls to the next type": {false, func(f *fixture) { f.SetCapacity(simaws.Pool{Type: "m5.large"}, 1) }, "3 [InsufficientInstanceCapacity]"},
		"partly filled":          {false, func(f *fixture) { f.SetCapacity(simaws.Pool{Type: "m5.*"}, 2) }, "2 [InsufficientInstanceCapacity]"},
		"other capacity type":    {false, func(f *fixture) { f.SetCapacity(simaws.Pool{CapacityType: "spot"}, 0) }, "3 []"},
		"empty zone":             {false, func(f *fixture) { f.EmptyZone("us-east-1a") }, "0 [InsufficientInstanceCapacity]"},
		"partial fleets":         {false, func(f *fixture) { f.SetFaults(simaws.Faults{PartialFleets: 1}) }, "0 [InsufficientInstanceCapacity]"},
		"quota":                  {false, func(f *fixture) { f.SetQuota("on-demand", 5) }, "2 [VcpuLimitExceeded]"},
		"spot quota":             {true, func(f *fixture) { f.SetQuota("spot", 2) }, "1 [MaxSpotInstanceCountExceeded]"},
		"full subnet":            {false, edit(func(a *simaws.Account) { a.Subnet(subnetA).FreeAddresses = 1 }), "1 [InsufficientFreeAddressesInSubnet]"},
		"not offered":            {false, edit(func(a *simaws.Account) { a.NotOffered = []simaws.Pool{{Zone: "us-east-1a"}} }), "0 [Unsupported]"},
		"image gone":             {false, edit(func(a *simaws.Account) { a.Images = nil }), "0 [InvalidAMIID.NotFound]"},
		"no spot role":           {true, edit(func(a *simaws.Account) { a.Roles = a.Roles[:1] }), "0 [AuthFailure.ServiceLinkedRoleCreationNotPermitted]"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.template(nil)
			test.prepare(f)
			input := fleetOf(3, "m5.large", "m5.xlarge")
			if test.spot {
				input.TargetCapacitySpecification.DefaultTargetCapacityType = "spot"
			}
			ids, codes := f.launch(input)
			expect(t, "instances and errors", fmt.Sprint(len(ids), slices.Compact(codes)), test.want)
			expect(t, "instances in the ledger", len(f.Instances()), len(ids))
		})
	}
}

func TestPriorityBeatsPrice(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	input := fleetOf(1, "m5.large", "m5.xlarge")
	input.OnDemandOptions = &types.OnDemandOptionsRequest{AllocationStrategy: "prioritized"}
	overrides := input.LaunchTemplateConfigs[0].Overrides
	overrides[0].Priority, overrides[1].Priority = new(2.0), new(1.0)
	f.launch(input)
	expect(t, "type", f.Instances()[0].Type, "m5.xlarge")
}

func TestClientTokenOutlivesALostReply(t *testing.T) {
	f := newFixture(t)
	f.template(nil)
	input := fleetOf(2, "m5.large")
	input.ClientToken = new("once")
	f.LoseNextReply("ec2:CreateFleet", 1)
	expect(t, "first call", code(f.ec2.CreateFleet(t.Context(), input)), "no reply")
	expect(t, "instances after it", len(f.Instances()), 2)

	ids, _ := f.launch(input)
	expect(t, "instances in the repeat's reply", fmt.Sprint(ids), fmt.Sprint([]string{f.Instances()[0].ID, f.Instances()[1].ID}))
	expect(t, "instances after the repeat", len(f.Instances()), 2)

	input.TargetCapacitySpecification.TotalTargetCapacity = new(int32(3))
	expect(t, "changed repeat", code(f.ec2.CreateFleet(t.Context(), input)), "IdempotentParameterMismatch")
	input.ClientToken = new(strings.Repeat("x", 65))
	expect(t, "long token", code(f.ec2.CreateFleet(t.Context(), input)), "InvalidParameterValue")
}

func TestTargetedReservation(t *testing.T) {
	f := newFixture(t)
	f.Edit(func(a *simaws.Account) {
		a.Reservations = []*simaws.Reservation{{ID: "cr-1", Type: "m5.large", Zone: "us-east-1a", Count: 1, Targeted: true, End: time.Now().Add(time.Hour)}}
	})
	f.template(func(data *types.RequestLaunchTemplateData) {
		data.CapacityReservationSpecification = &types.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationTarget: &types.CapacityReservationTarget{CapacityReservationId: new("cr-1")},
		}
	})
	ids, codes := f.launch(fleetOf(2, "m5.large"))
	expect(t, "instances and errors", fmt.Sprint(len(ids), codes), "1 [ReservationCapacityExceeded]")
	reservation := must(f.ec2.DescribeCapacityReservations(t.Context(), &ec2.DescribeCapacityReservationsInput{})).CapacityReservations[0]
	expect(t, "room left", *reservation.AvailableInstanceCount, 0)
	inReservation := func() bool { return must(f.describe(ids...)).Reservations[0].Instances[0].CapacityReservationId != nil }
	expect(t, "in the reservation", inReservation(), true)
	f.Advance(2 * time.Hour)
	expect(t, "in the reservation after its end", inReservation(), false)
}

func TestSpreadGroupHoldsSevenInAZone(t *testing.T) {
	f := newFixture(t)
	f.Edit(func(a *simaws.Account) {
		a.PlacementGroups = []*simaws.PlacementGroup{{ID: "pg-1", Name: "apart", Strategy: "spread"}}
	})
	f.template(func(data *types.RequestLaunchTemplateData) {
		data.Placement = &types.LaunchTemplatePlacementRequest{GroupName: new("apart")}
	})
	input := fleetOf(20, "m5.large", "m5.large")
	input.LaunchTemplateConfigs[0].Overrides[1].SubnetId = new(subnetB)
	ids, _ := f.launch(input)
	expect(t, "instances in two zones", len(ids), 14)
}
