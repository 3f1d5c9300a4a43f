package aws

import (
	"maps"
	"slices"
	"time"
)

// Instance is the ledger's record of one instance: what really ran, whatever the API has shown so far.
type Instance struct {
	ID   string `json:"id"`
	Name string `json:"name"` // the private DNS name, which is also the node's
	Type string `json:"type"`
	Zone string `json:"zone"`
	// CapacityType is on-demand, spot or reserved.
	CapacityType string `json:"capacityType"`
	// State is EC2's: pending, running, stopping, stopped, shutting-down or terminated.
	State       string `json:"state"`
	ImageID     string `json:"imageId"`
	SubnetID    string `json:"subnetId"`
	Tags        Tags   `json:"tags"`
	ClientToken string `json:"clientToken"`
	UserData    string `json:"-"`
	Console     string `json:"-"`
	// HourlyPrice is the price at launch. It is zero in a reservation, which is paid for anyway.
	HourlyPrice float64   `json:"hourlyPrice"`
	Launched    time.Time `json:"launched"`
	// Terminated is when it began to shut down or stop, and so ceased to cost.
	Terminated time.Time `json:"terminated,omitzero"`
	// TerminatedBy is the caller's access key, or "aws" if EC2 took the instance away.
	TerminatedBy string `json:"terminatedBy,omitempty"`
	// Joined says that its kubelet reached the cluster.
	Joined bool `json:"joined"`
}

// Alive reports whether the instance is pending or running.
func (i Instance) Alive() bool { return i.State == statePending || i.State == stateRunning }

// Call describes one API call that has been served.
type Call struct {
	Action    string
	AccessKey string
	// Error is the error's code, or "".
	Error string
	// Mutating says that the call changed something.
	Mutating bool
}

// Change records who changed which resource.
type Change struct {
	Time                        time.Time
	AccessKey, Action, Resource string
}

// Denial records a permission that IAM refused.
type Denial struct{ AccessKey, Action, Resource string }

type ledger struct {
	instances []*instance // all that ever ran, in launch order
	calls     map[string]int
	changes   []Change
	denials   []Denial
	observers []func(Call)
}

func (c *Cloud) record(r *request, err error) Call {
	c.ledger.calls[r.action]++
	for _, resource := range r.touched {
		c.ledger.changes = append(c.ledger.changes, Change{c.now(), r.accessKey, r.action, resource})
	}
	call := Call{Action: r.action, AccessKey: r.accessKey, Mutating: len(r.touched) > 0}
	if err != nil {
		call.Error = asWireError(err).Code
	}
	return call
}

// OnCall has observe called after each call has taken effect and before its reply is sent.
// It may use the cloud, and may be called from several goroutines at once.
func (c *Cloud) OnCall(observe func(Call)) {
	c.locked(func() { c.ledger.observers = append(c.ledger.observers, observe) })
}

// Instances returns every instance that ever ran, in launch order.
func (c *Cloud) Instances() []Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return each(c.ledger.instances, func(i *instance) Instance {
		record := i.Instance
		record.Tags = maps.Clone(i.Tags)
		return record
	})
}

// HourlyCost returns the price of the instances that are alive, in dollars an hour.
func (c *Cloud) HourlyCost() (dollars float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, i := range c.ledger.instances {
		if i.Alive() {
			dollars += i.HourlyPrice
		}
	}
	return dollars
}

// Spent returns the bill so far. EC2 charges by the second, and for at least a minute.
func (c *Cloud) Spent() (dollars float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	for _, i := range c.ledger.instances {
		end := i.Terminated
		if end.IsZero() {
			end = now
		}
		dollars += i.HourlyPrice * max(end.Sub(i.Launched), time.Minute).Hours()
	}
	return dollars
}

// Calls counts the calls of each action, failed ones included.
func (c *Cloud) Calls() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.ledger.calls)
}

// Changes lists each change that a caller made, in order.
func (c *Cloud) Changes() []Change {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.ledger.changes)
}

// Denials lists each permission that was refused, in order.
func (c *Cloud) Denials() []Denial {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.ledger.denials)
}
