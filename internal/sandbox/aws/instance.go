package aws

import (
	"net/netip"
	"time"
)

const (
	statePending      = "pending"
	stateRunning      = "running"
	stateShuttingDown = "shutting-down"
	stateTerminated   = "terminated"
	stateStopping     = "stopping"
	stateStopped      = "stopped"
)

var stateCodes = map[string]int{statePending: 0, stateRunning: 16, stateShuttingDown: 32, stateTerminated: 48, stateStopping: 64, stateStopped: 80}

const (
	shutdownTime = 500 * time.Millisecond
	// terminatedShownFor is how long EC2 goes on listing a terminated instance.
	terminatedShownFor = time.Hour
	// capacityBlockMargin is how long before its end a capacity block loses its instances.
	capacityBlockMargin = 30 * time.Minute
	byAWS               = "aws"
)

type instance struct {
	Instance
	launch         *launch
	kind           *instanceType
	image          *Image
	subnet         *Subnet
	reservation    *Reservation
	placementGroup *PlacementGroup
	partition      int
	groups         []string
	privateIP      netip.Addr
	publicIP       string

	visibleAt, consoleWritten time.Time
	// stateReason is a code, a colon and a text.
	stateReason string
	// impairedSince and retiresAt are set by interruptions.
	impairedSince, retiresAt time.Time
}

func (i *instance) pool() Pool { return Pool{i.Type, i.Zone, i.CapacityType} }

func (c *Cloud) visibleInstance(id string) *instance {
	if i := c.instances[id]; i != nil && !i.visibleAt.After(c.now()) {
		return i
	}
	return nil
}

func (c *Cloud) visibleInstances() []*instance {
	visible := make([]*instance, 0, len(c.instances))
	now := c.now()
	for _, i := range c.instances {
		if !i.visibleAt.After(now) {
			visible = append(visible, i)
		}
	}
	return visible
}

// later runs do with the lock held, after d.
func (c *Cloud) later(d time.Duration, do func()) { c.after(d, func() { c.locked(do) }) }

func (c *Cloud) setState(i *instance, state string) {
	i.State = state
	c.announceState(i)
}

// hold takes (n = 1) or returns (n = -1) what a live instance uses up.
func (c *Cloud) hold(i *instance, n int) {
	i.subnet.FreeAddresses -= n
	if i.reservation != nil {
		i.reservation.used += n
	} else {
		c.market.vCPUsInUse[i.CapacityType] += n * i.kind.number("vcpu")
	}
}

func (c *Cloud) powerOn(i *instance) {
	i.State = statePending
	c.hold(i, 1)
	if i.reservation == nil {
		c.market.take(i.pool())
	} else if end := i.reservation.End; i.reservation.CapacityBlock && !end.IsZero() {
		c.later(end.Sub(c.now())-capacityBlockMargin, func() { c.terminate(i, byAWS, "Server.ScheduledStop: The capacity block ended") })
	}
	c.later(c.options.BootTime/4, func() {
		switch {
		case i.State != statePending:
		case !c.volumeKeysUsable(i):
			c.terminate(i, byAWS, "Client.InternalError: Client error on launch")
		default:
			i.State = stateRunning
			c.print(i, bootBanner(i.image))
			if i.image.BootDelay > 0 {
				c.showProgress(i)
			}
		}
	})
	if !c.chance(c.faults.FailedBoots) {
		c.after(c.options.BootTime+i.image.BootDelay, func() { c.boot(i) })
	}
}

// powerOff ends a live instance's use of resources, its bill and its kubelet.
func (c *Cloud) powerOff(i *instance) {
	if !i.Alive() {
		return
	}
	i.Terminated = c.now()
	c.hold(i, -1)
	if i.Joined && c.options.Kubelets != nil {
		c.after(0, func() { c.options.Kubelets.Stop(i.ID) })
	}
}

func (c *Cloud) terminate(i *instance, by, reason string) {
	if i.State == stateShuttingDown || i.State == stateTerminated {
		return
	}
	c.powerOff(i)
	i.TerminatedBy, i.stateReason = by, reason
	c.setState(i, stateShuttingDown)
	c.later(shutdownTime, func() { c.setState(i, stateTerminated) })
	c.later(terminatedShownFor, func() { delete(c.instances, i.ID) })
}

func (c *Cloud) stop(i *instance) {
	c.powerOff(i)
	i.stateReason = "Client.UserInitiatedShutdown: User initiated shutdown"
	c.setState(i, stateStopping)
	c.later(shutdownTime, func() {
		if i.State == stateStopping {
			c.setState(i, stateStopped)
		}
	})
}
