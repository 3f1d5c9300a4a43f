package doctor

import (
	"context"
	"net/netip"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// machine is what decides whether a node can join: that of one instance, or of all that a class or a
// node group would launch.
type machine struct {
	subject string
	// stuck says that an instance has had its time and has not joined, which turns doubts into causes.
	stuck bool

	// role is set where no instance profile is known.
	profile, role    string
	metadataDisabled bool

	subnets []ec2types.Subnet
	groups  []string
	// address and publicAddress are an instance's. wantsPublicAddress is nil where the subnet decides.
	address            netip.Addr
	publicAddress      string
	wantsPublicAddress *bool

	volumeKeys []string
	userData   string
}

// examineMachine runs the checks that are the same for instances, classes and node groups.
func (e *exam) examineMachine(ctx context.Context, m *machine) {
	e.checkSTS(ctx, e.aws)
	e.checkRole(ctx, m)
	for _, subnet := range m.subnets {
		e.checkNetwork(ctx, m, subnet)
	}
	e.add("volume-key", m.subject, e.volumeKeys(ctx, m))
}
