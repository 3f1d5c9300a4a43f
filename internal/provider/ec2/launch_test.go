package ec2

import (
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	awsv1 "joiner.dev/joiner/api/aws/v1"
	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/model"
	"joiner.dev/joiner/internal/planner"
	"joiner.dev/joiner/internal/provider"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

func TestEveryFamilyJoinsAsPredicted(t *testing.T) {
	t.Parallel()
	for _, alias := range []string{"al2023@latest", "al2023@v20250101", "al2@latest", "bottlerocket@latest", "bottlerocket@v1.40.0", "windows2022@latest"} {
		t.Run(alias, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, simaws.Options{Version: "1.32"})
			w.cloud.Edit(func(a *simaws.Account) {
				if alias == "windows2022@latest" {
					a.Clusters[0].AccessEntries[0].Type = "EC2_WINDOWS"
				}
			})
			w.options.EKSControlPlane = true
			w.replaceProvider()
			w.use("{amiSelectorTerms: [{alias: " + alias + "}], kubelet: {maxPods: 21, systemReserved: {cpu: 100m}, evictionHard: {memory.available: 5%}}}")
			claim := w.newClaim()
			claim.Labels["team"], claim.Labels["node-role.kubernetes.io/worker"] = "search", ""
			claim.Spec.Taints = []corev1.Taint{{Key: "team", Value: "search", Effect: corev1.TaintEffectNoSchedule}}
			claim.Spec.StartupTaints = []corev1.Taint{{Key: "example.com/agent", Effect: corev1.TaintEffectNoExecute}}
			node := w.node(w.launch(claim))

			for key, value := range node.Labels {
				if predicted, found := claim.Labels[key]; found && predicted != value {
					t.Errorf("%s is %q, and was predicted to be %q", key, value, predicted)
				}
			}
			if node.Labels["team"] != "search" || node.Labels[karpv1.LabelNodePool] != "pool" {
				t.Errorf("the node booted with the labels %v", node.Labels)
			}
			for _, taint := range []corev1.Taint{claim.Spec.Taints[0], claim.Spec.StartupTaints[0], karpv1.UnregisteredTaint()} {
				if !slices.Contains(node.Taints, taint) {
					t.Errorf("the node lacks %s among %v", taint.ToString(), node.Taints)
				}
			}
			actual, predicted := model.ResourcesOf(node.Allocatable), model.ResourcesOf(claim.Status.Allocatable)
			if actual.Pods != 21 || actual.CPU < predicted.CPU || actual.Memory < predicted.Memory {
				t.Errorf("allocatable is %+v, and was predicted to be %+v", actual, predicted)
			}
		})
	}
}

func TestEachKindOfMachineGetsItsImage(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, "")
	images := map[string]bool{}
	for _, name := range []string{"m5.large", "m6g.large", "g5.xlarge", "inf2.xlarge"} {
		claim := w.launch(w.newClaim(), name+" "+zoneA)
		if w.node(claim).InstanceType != name || w.instanceOf(claim).ImageID != claim.Status.ImageID {
			t.Errorf("%s: got %+v", name, w.instanceOf(claim))
		}
		images[claim.Status.ImageID] = true
	}
	if len(images) != 4 {
		t.Errorf("four kinds of machine share the images %v", slices.Collect(maps.Keys(images)))
	}
}

func TestReservedComesBeforeSpotAndSpotBeforeOnDemand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.cloud.Edit(func(a *simaws.Account) {
		a.Reservations = []*simaws.Reservation{
			{ID: "cr-0aaaaaaaaaaaaaaaa", Type: "m5.large", Zone: zoneA, Count: 1, Tags: simaws.Tags{"team": "search"}},
			{ID: "cr-0bbbbbbbbbbbbbbbb", Type: "m5.large", Zone: zoneA, Count: 5},
		}
	})
	w.cloud.SetCapacity(simaws.Pool{CapacityType: model.Spot}, 1)
	w.use("capacityReservationSelectorTerms: [{tags: {team: search}}]")
	all := []string{"m5.large us-east-1a on-demand", "m5.large us-east-1a spot", "m5.large us-east-1a reserved"}
	expect := func(capacityType, reservation string) {
		t.Helper()
		claim := w.launch(w.newClaim(), all...)
		if got := w.instanceOf(claim).CapacityType; got != capacityType || claim.Labels[karpv1.LabelCapacityType] != capacityType ||
			claim.Labels[awsv1.LabelCapacityReservationID] != reservation {
			t.Fatalf("got %s with the labels %v, want %s", got, claim.Labels, capacityType)
		}
	}
	expect(model.Reserved, "cr-0aaaaaaaaaaaaaaaa")
	if stock := w.choices(all[2])[0].Offering.Stock; stock != 0 {
		t.Errorf("the reservation still shows a stock of %d", stock)
	}
	expect(model.Spot, "")
	_, err := w.try(w.newClaim(), all...)
	wantKind(t, err, provider.NoCapacity, "spot m5.large in us-east-1a")
	expect(model.OnDemand, "") // and not in the reservation that the class does not select
}

func TestOnDemandFollowsThePlansOrder(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, "")
	got := w.instanceOf(w.launch(w.newClaim(), "m5.large "+zoneB, "m5.large "+zoneA, "c5.large "+zoneA))
	if got.Type != "m5.large" || got.Zone != zoneB {
		t.Errorf("got %s in %s", got.Type, got.Zone)
	}
}

func TestAShortageIsShunnedForAWhileEvenWhenTheLaunchSucceeds(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, "")
	w.cloud.SetCapacity(simaws.Pool{Type: "m5.large", Zone: zoneA}, 0)
	<-w.Changed()
	wantText(t, w.instanceOf(w.launch(w.newClaim(), "m5.large "+zoneA, "m5.large "+zoneB)).Zone, zoneB)
	select {
	case <-w.Changed():
	default:
		t.Error("the change was not announced")
	}
	wantText(t, w.unavailable("m5.large us-east-1a"), "InsufficientInstanceCapacity")
	wantText(t, w.unavailable("m5.large us-east-1a spot")+w.unavailable("m5.large us-east-1b"), "")
	_, err := w.Prepare(t.Context(), w.newClaim(), w.choices())
	wantKind(t, err, provider.NoCapacity, "InsufficientInstanceCapacity")

	w.supply.expire(time.Now().Add(shunFor + time.Second))
	wantText(t, w.unavailable("m5.large us-east-1a"), "")
}

func TestAQuotaShunsWhatIsAsLargeAndSparesTheRest(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, "")
	w.cloud.SetQuota(model.OnDemand, 6)
	_, err := w.try(w.newClaim(), "m5.2xlarge "+zoneA)
	wantKind(t, err, provider.NoCapacity, "VcpuLimitExceeded")
	wantText(t, w.unavailable("c6i.4xlarge us-east-1b"), "quota")
	wantText(t, w.unavailable("m5.xlarge us-east-1a")+w.unavailable("m5.2xlarge us-east-1a spot")+w.unavailable("g5.4xlarge us-east-1a"), "")
}

func TestWithoutTheSpotRoleLaunchesFallBackToOnDemand(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, "")
	w.cloud.Edit(func(a *simaws.Account) {
		a.Roles = slices.DeleteFunc(a.Roles, func(r *simaws.Role) bool { return r.Name == "AWSServiceRoleForEC2Spot" })
	})
	_, err := w.try(w.newClaim(), "m5.large us-east-1a spot", "m5.large us-east-1a")
	wantKind(t, err, provider.NoCapacity, noSpotRole)
	wantText(t, w.unavailable("c5.large us-east-1b spot"), "create-service-linked-role")
	wantText(t, w.instanceOf(w.launch(w.newClaim(), "m5.large us-east-1a spot", "m5.large us-east-1a")).CapacityType, model.OnDemand)
}

func TestErrorsAreClassified(t *testing.T) {
	t.Parallel()
	for code, kind := range map[string]provider.ErrorKind{
		"RequestLimitExceeded": provider.Throttled, "UnauthorizedOperation": provider.Misconfigured,
		"InvalidAMIID.NotFound": provider.Misconfigured, "InternalError": provider.OutcomeUnknown,
		"InvalidLaunchTemplateName.NotFoundException": provider.Stale, "IdempotentParameterMismatch": provider.OutcomeUnknown,
	} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			w := readyWorld(t, "")
			failures := sendAttempts
			if kind == provider.Misconfigured {
				failures = 1 // it is not tried again
			}
			w.cloud.FailNext(createFleet, failures, code)
			claim := w.newClaim()
			_, err := w.try(claim)
			wantKind(t, err, kind, code)
			w.launch(claim)
			w.wantLaunched(1)
		})
	}
}

func (w *world) setAddresses(free map[string]int) {
	w.cloud.Edit(func(a *simaws.Account) {
		for _, subnet := range a.Subnets {
			if n, found := free[subnet.ID]; found {
				subnet.FreeAddresses = n
			}
		}
	})
}

const (
	privateA, publicA = "subnet-0a0000000000000a1", "subnet-0b0000000000000a1"
	privateB          = "subnet-0a0000000000000b1"
	threeSubnets      = "subnetSelectorTerms: [{id: " + privateA + "}, {id: " + publicA + "}, {id: " + privateB + "}]"
)

func TestPodsAddressesCountWhenASubnetIsChosen(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.setAddresses(map[string]int{privateA: 35, publicA: 40, privateB: 25})
	w.use(threeSubnets)
	// Each node needs 21, so each subnet has room for one.
	for _, want := range []string{publicA, privateA, privateB} {
		wantText(t, w.instanceOf(w.launch(w.newClaim(), "m5.large "+zoneA, "m5.large "+zoneB)).SubnetID, want)
	}
}

// With an overlay network, pods take no address of the subnet's.
func TestOnlyEC2RefusesASubnet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.setAddresses(map[string]int{privateA: 2, publicA: 1})
	w.use(threeSubnets + "\nkubelet: {maxPods: 110}")
	for launched := 0; launched < 3; {
		wantText(t, w.unavailable("m5.large "+zoneA), "")
		if _, err := w.try(w.newClaim()); err == nil {
			launched++
		} else {
			wantKind(t, err, provider.Stale, subnetFull)
		}
	}
	for w.unavailable("m5.large "+zoneA) == "" {
		_, err := w.try(w.newClaim())
		wantKind(t, err, provider.Stale, subnetFull)
	}
	wantText(t, w.unavailable("t3.small "+zoneA), subnetFull)
	wantText(t, w.unavailable("m5.large "+zoneB), "")
	_, err := w.try(w.newClaim())
	wantKind(t, err, provider.NoCapacity, subnetFull)

	w.supply.expire(time.Now().Add(shunFor + time.Second))
	wantText(t, w.unavailable("m5.large "+zoneA), "")
}

func TestACountOfNoAddressesRefusesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.setAddresses(map[string]int{privateA: 0})
	w.use("")
	w.setAddresses(map[string]int{privateA: 1})
	wantText(t, w.instanceOf(w.launch(w.newClaim())).SubnetID, privateA)
}

func TestACrowdedZoneGoesLastButCostsNoDearerType(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.setAddresses(map[string]int{privateA: 10})
	w.use("")
	zoneOf := func(offerings ...string) string { return w.instanceOf(w.launch(w.newClaim(), offerings...)).Zone }
	wantText(t, zoneOf("m5.large "+zoneA, "m5.large "+zoneB), zoneB)
	wantText(t, zoneOf("m5.large "+zoneA+" spot", "m5.large "+zoneB+" spot"), zoneB)
	wantText(t, zoneOf("m5.large "+zoneA, "m5.xlarge "+zoneB), zoneA)
	w.cloud.SetCapacity(simaws.Pool{Type: "m5.large", Zone: zoneB}, 0)
	wantText(t, zoneOf("m5.large "+zoneA, "m5.large "+zoneB), zoneA)
}

func TestASubnetThatFilledUnseenGivesWayToAnother(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, threeSubnets)
	w.setAddresses(map[string]int{privateA: 0})
	claim := w.newClaim()
	_, err := w.try(claim)
	wantKind(t, err, provider.Stale, subnetFull)
	wantText(t, w.instanceOf(w.launch(claim)).SubnetID, publicA)
}

func TestABurstStaysInsideTheRateBuckets(t *testing.T) {
	t.Parallel()
	w := readyWorld(t, "")
	w.cloud.SetFaults(simaws.Faults{Throttle: true})
	w.cloud.OnCall(func(call simaws.Call) {
		if call.Error == "RequestLimitExceeded" {
			t.Errorf("%s was throttled", call.Action)
		}
	})
	// Each claim needs a template and a call of its own, and there are more than a bucket holds.
	claims := w.newClaims(60)
	errs := make(chan error)
	for _, claim := range claims {
		claim.Labels["shard"] = claim.Name
		go func() {
			_, err := w.try(claim)
			errs <- err
		}()
	}
	for range claims {
		if err := <-errs; err != nil {
			t.Error(err)
		}
	}
	w.wantLaunched(60)
}

func TestANodeLearnsItsPartitionWhenItRegisters(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.cloud.Edit(func(a *simaws.Account) {
		a.PlacementGroups = []*simaws.PlacementGroup{{ID: "pg-0bbbbbbbbbbbbbbbb", Name: "racks", Strategy: "partition", Partitions: 3}}
	})
	w.use("placementGroupSelector: {name: racks}")
	claim := w.launch(w.newClaim())
	claim.Status.NodeName = claim.Name
	must(t, w.Registered(t.Context(), claim, model.Resources{}))
	if got := fetch(w, claim).Labels[awsv1.LabelPlacementGroupPartition]; !slices.Contains([]string{"1", "2", "3"}, got) {
		t.Errorf("the partition is %q", got)
	}
}

func TestAClaimGetsThePartitionThatItAsksFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.cloud.Edit(func(a *simaws.Account) {
		a.PlacementGroups = []*simaws.PlacementGroup{{ID: "pg-0bbbbbbbbbbbbbbbb", Name: "racks", Strategy: "partition", Partitions: 3}}
	})
	w.use("placementGroupSelector: {name: racks}")
	above := func(n string) *karpv1.NodeClaim {
		claim := w.newClaim()
		claim.Spec.Requirements = karpv1.Requirements{{Key: awsv1.LabelPlacementGroupPartition, Operator: "Gt", Values: []string{n}}}
		return claim
	}
	claim := w.launch(above("2"))
	in, err := w.instances.get(t.Context(), w.instanceOf(claim).ID)
	must(t, err)
	if label := claim.Labels[awsv1.LabelPlacementGroupPartition]; in.partition != 3 || label != "3" || w.Class("default").Partitions != 3 {
		t.Errorf("it is in partition %d, and labelled %q", in.partition, label)
	}
	_, err = w.try(above("3"))
	wantKind(t, err, provider.NoCapacity, "has 3 partitions")
}

func TestOtherPartitions(t *testing.T) {
	t.Parallel()
	for _, region := range []string{"cn-north-1", "us-gov-west-1"} {
		w := newWorld(t, simaws.Options{Region: region})
		w.resolveClass()
		claim := w.launch(w.newClaim())
		wantText(t, claim.Labels[corev1.LabelTopologyRegion], w.node(claim).Labels[corev1.LabelTopologyRegion])
	}
}

func TestReadOnlyChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.options.ReadOnly = true
	w.restart()
	_, err := w.try(w.newClaim())
	wantKind(t, err, provider.Misconfigured, "read-only")
	if changes := w.cloud.Changes(); len(changes) > 0 {
		t.Errorf("changed %v", changes)
	}
}

func TestWithTheGateOffAClassDoesWithoutItsReservations(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.cloud.Edit(func(a *simaws.Account) {
		a.Reservations = []*simaws.Reservation{{ID: "cr-0aaaaaaaaaaaaaaaa", Type: "m5.large", Zone: zoneA, Count: 1}}
	})
	w.options.DisableReservations = true
	w.replaceProvider()
	w.use("capacityReservationSelectorTerms: [{id: cr-0aaaaaaaaaaaaaaaa}]")
	if offerings := w.choices()[0].Type.Offerings; slices.ContainsFunc(offerings, func(o model.Offering) bool { return o.StockID != "" }) {
		t.Errorf("a reservation is among %+v", offerings)
	}
	wantText(t, w.launch(w.newClaim()).Labels[karpv1.LabelCapacityType], model.OnDemand)
}

func TestOfFreeReservationsTheSmallestAndThenTheSafestIsPlanned(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.cloud.Edit(func(a *simaws.Account) {
		a.Reservations = []*simaws.Reservation{
			{ID: "cr-0a", Type: "m5.2xlarge", Zone: zoneA, Count: 1}, {ID: "cr-0b", Type: "m5.large", Zone: zoneA, Count: 1, Interruptible: true},
			{ID: "cr-0c", Type: "m5.large", Zone: zoneA, Count: 1}, {ID: "cr-0d", Type: "m5.xlarge", Zone: zoneA, Count: 1},
		}
	})
	for terms, want := range map[string]string{"{id: cr-0a}, {id: cr-0b}, {id: cr-0d}": "cr-0b", "{id: cr-0b}, {id: cr-0c}": "cr-0c"} {
		w.use("capacityReservationSelectorTerms: [" + terms + "]")
		pod := &model.PodClass{Requests: model.Resources{CPU: 100, Pods: 1}}
		plan := planner.Provision(&model.Snapshot{
			Pools: []*model.Pool{{Name: "pool", Types: w.Class("default").Types}}, Pending: []model.PodGroup{{Class: pod, Count: 1}},
		})
		wantText(t, plan.Nodes[0].Choices[0].Offering.StockID, want)
	}
}

func TestALaunchFallsBackOnAReservationThatThePlanLeftSpare(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.Options{})
	w.cloud.Edit(func(a *simaws.Account) {
		a.Reservations = []*simaws.Reservation{{ID: "cr-0a", Type: "m5.large", Zone: zoneA, Count: 1}, {ID: "cr-0b", Type: "m5.xlarge", Zone: zoneA, Count: 1}}
	})
	w.use("capacityReservationSelectorTerms: [{id: cr-0a}, {id: cr-0b}]")
	plan := func(pods int) []*model.NewNode {
		pod := &model.PodClass{Requests: model.Resources{CPU: 1500, Pods: 1}}
		return planner.Provision(&model.Snapshot{
			Pools: []*model.Pool{{Name: "pool", Types: w.Class("default").Types}}, Pending: []model.PodGroup{{Class: pod, Count: pods}},
		}).Nodes
	}
	for _, n := range plan(3) {
		if len(n.Choices) != 1 {
			t.Errorf("%s has %d choices, though the plan uses both reservations", n.Name, len(n.Choices))
		}
	}
	var choices []string
	for _, c := range plan(1)[0].Choices {
		choices = append(choices, c.Type.Name+" "+c.Offering.Zone+" "+c.Offering.CapacityType)
	}
	for _, want := range []string{"cr-0a", "cr-0b"} {
		wantText(t, w.launch(w.newClaim(), choices...).Labels[awsv1.LabelCapacityReservationID], want)
	}
}
