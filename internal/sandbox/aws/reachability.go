package aws

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

const httpsPort = 443

// Linux picks its side's port from this range, and replies come back to it.
const firstEphemeralPort, lastEphemeralPort = 32768, 60999

// internetHost stands for any public address.
var internetHost = netip.MustParseAddr("192.0.2.1")

var errTimeout = errors.New("dial tcp: i/o timeout")

// peer is the far end of a connection from an instance.
type peer struct {
	address netip.Addr
	groups  []string
}

// reachService connects an instance to an AWS service, through a VPC endpoint if one captures the traffic.
func (c *Cloud) reachService(i *instance, service string) error {
	a := c.account
	vpc := cmp.Or(a.VPC(i.subnet.VPC), &VPC{})
	if !vpc.resolvesPublicNames() {
		return fmt.Errorf("dial tcp: lookup %s.%s.amazonaws.com: no such host", service, c.options.Region)
	}
	table := cmp.Or(a.RouteTableOf(i.subnet), &RouteTable{})
	for _, endpoint := range a.VPCEndpoints {
		switch {
		case endpoint.VPC != vpc.ID || endpoint.Service != service:
		case slices.Contains(endpoint.RouteTables, table.ID):
			return a.sendTo(i, peer{address: internetHost})
		case endpoint.PrivateDNS && vpc.resolvesPrivateNames():
			return a.connectWithinVPC(i, endpoint.Subnets, endpoint.Groups)
		}
	}
	_, err := a.reachInternet(i)
	return err
}

func (c *Cloud) reachAPIServer(i *instance, cluster *Cluster) error {
	a := c.account
	vpc := cmp.Or(a.VPC(i.subnet.VPC), &VPC{})
	var err error
	switch {
	case !vpc.DNSHostnames || vpc.DomainName == "":
		return errors.New(`kubelet: "Error getting node" err="node \"\" not found"`)
	case cluster.PrivateAccess && vpc.ID == cluster.VPC && vpc.resolvesPrivateNames():
		err = a.connectWithinVPC(i, cluster.Subnets, append([]string{cluster.SecurityGroup}, cluster.ExtraSecurityGroups...))
	case !cluster.PublicAccess:
		return noSuchHost(cluster.Endpoint)
	default:
		var source netip.Addr
		if source, err = a.reachInternet(i); err == nil && !slices.ContainsFunc(cluster.PublicAccessCIDRs, func(cidr string) bool { return inRange(cidr, source) }) {
			err = errTimeout
		}
	}
	if err != nil {
		return cannotRegister(cluster.Endpoint, err.Error())
	}
	return nil
}

func (v *VPC) usesAmazonDNS() bool { return slices.Contains(v.NameServers, "AmazonProvidedDNS") }

// resolvesPublicNames takes name servers other than Amazon's to work.
func (v *VPC) resolvesPublicNames() bool {
	return len(v.NameServers) > 0 && (v.DNSSupport || !v.usesAmazonDNS())
}

func (v *VPC) resolvesPrivateNames() bool { return v.DNSSupport && v.DNSHostnames && v.usesAmazonDNS() }

// reachInternet returns the public address that an instance's traffic comes from.
func (a *Account) reachInternet(i *instance) (netip.Addr, error) {
	var source string
	switch target := a.defaultRoute(i.subnet); kindOfID(target) {
	case "igw":
		source = i.publicIP
	case "nat":
		if nat := a.natGateway(target); nat.State == "available" && kindOfID(a.defaultRoute(a.Subnet(nat.Subnet))) == "igw" {
			source = nat.PublicIP
		}
	case "tgw":
		source = internetHost.String() // Another network is trusted to carry it.
	}
	address, err := netip.ParseAddr(source)
	if err != nil {
		return address, errTimeout
	}
	return address, a.sendTo(i, peer{address: internetHost})
}

// defaultRoute returns the target of a subnet's live default route, or "".
func (a *Account) defaultRoute(subnet *Subnet) string {
	if subnet == nil {
		return ""
	}
	table := cmp.Or(a.RouteTableOf(subnet), &RouteTable{})
	for _, route := range table.Routes {
		if route.Destination == "0.0.0.0/0" && !a.blackhole(table, route) {
			return route.Target
		}
	}
	return ""
}

// connectWithinVPC connects to a service that has an interface in each of subnets. Clients use any
// of its addresses, so all must work.
func (a *Account) connectWithinVPC(i *instance, subnets, groups []string) error {
	if len(subnets) == 0 || !a.groupsAllow(groups, func(g *SecurityGroup) []Rule { return g.Ingress }, peer{i.privateIP, i.groups}) {
		return errTimeout
	}
	for _, id := range subnets {
		prefix, err := netip.ParsePrefix(cmp.Or(a.Subnet(id), &Subnet{}).CIDR)
		if err != nil {
			return errTimeout
		}
		if err := a.sendTo(i, peer{prefix.Addr().Next(), groups}); err != nil {
			return err
		}
	}
	return nil
}

// sendTo checks the instance's own firewalls: its groups, and its subnet's ACL both ways.
func (a *Account) sendTo(i *instance, to peer) error {
	if !a.groupsAllow(i.groups, func(g *SecurityGroup) []Rule { return g.Egress }, to) {
		return errTimeout
	}
	acl := a.NetworkACLOf(i.subnet)
	if acl == nil || inRange(i.subnet.CIDR, to.address) {
		return nil
	}
	if !acl.allows(true, to.address, httpsPort) || !acl.allows(false, to.address, firstEphemeralPort) || !acl.allows(false, to.address, lastEphemeralPort) {
		return errTimeout
	}
	return nil
}

func (a *Account) groupsAllow(ids []string, rules func(*SecurityGroup) []Rule, other peer) bool {
	return slices.ContainsFunc(ids, func(id string) bool {
		return slices.ContainsFunc(rules(cmp.Or(a.SecurityGroup(id), &SecurityGroup{})), func(rule Rule) bool {
			return rule.coversTCP(httpsPort) && (inRange(rule.CIDR, other.address) || slices.Contains(other.groups, rule.Group))
		})
	})
}

func (n *NetworkACL) allows(egress bool, other netip.Addr, port int) bool {
	var decisive *ACLEntry
	for _, entry := range n.Entries {
		if entry.Egress == egress && entry.coversTCP(port) && inRange(entry.CIDR, other) && (decisive == nil || entry.Number < decisive.Number) {
			decisive = &entry
		}
	}
	return decisive != nil && !decisive.Deny
}

func (p Ports) coversTCP(port int) bool {
	return p.Protocol == "" || (p.Protocol == "tcp" && p.From <= port && port <= p.To)
}

func inRange(cidr string, address netip.Addr) bool {
	prefix, err := netip.ParsePrefix(cidr)
	return err == nil && prefix.Contains(address)
}
