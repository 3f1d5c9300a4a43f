package aws_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/rogpeppe/go-internal/txtar"

	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

// Each archive in testdata/boot names an instance type and an image's parameter in its comment's
// last line. Its files come in pairs: user data, then lines that the outcome must contain.
func TestUserDataShapesTheNode(t *testing.T) {
	fill := strings.NewReplacer("ENDPOINT", endpoint, "AUTHORITY", encodedAuthority)
	for _, path := range must(filepath.Glob("testdata/boot/*.txtar")) {
		archive := must(txtar.ParseFile(path))
		words := strings.Fields(string(archive.Comment))
		instanceType, parameter := types.InstanceType(words[len(words)-2]), words[len(words)-1]
		for pair := range slices.Chunk(archive.Files, 2) {
			t.Run(filepath.Base(path)+"/"+pair[0].Name, func(t *testing.T) {
				f := newFixture(t)
				f.template(func(data *types.RequestLaunchTemplateData) {
					data.ImageId, data.UserData = f.image(parameter), userData(fill.Replace(string(pair[0].Data)))
				})
				outcome := f.boot(f.launchOne(instanceType))
				for want := range strings.Lines(string(pair[1].Data)) {
					if !strings.Contains(outcome, strings.TrimSpace(want)) {
						t.Errorf("want %q in:\n%s", want, outcome)
					}
				}
			})
		}
	}
}

// boot describes the node that an instance becomes, or else gives its console.
func (f *fixture) boot(id string) string {
	f.Advance(bootTime)
	node, joined := f.node(id)
	if !joined {
		return "did not join\n" + f.Instances()[0].Console
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(node.Allocatable)) {
		amount := node.Allocatable[name]
		lines = append(lines, fmt.Sprintf("allocatable %s %s.", name, &amount))
	}
	for key, value := range node.Labels {
		lines = append(lines, fmt.Sprintf("label %s=%s.", key, value))
	}
	lines = append(lines, fmt.Sprintf("%d taints", len(node.Taints)))
	for _, taint := range node.Taints {
		lines = append(lines, "taint "+taint.ToString())
	}
	return strings.Join(lines, "\n")
}

func TestNodeJoinsOnceItsRoleIsMapped(t *testing.T) {
	f := newFixture(t)
	f.Edit(func(a *simaws.Account) { a.Clusters[0].AccessEntries = nil })
	f.template(nil)
	id := f.launchOne("m5.large")
	expect(t, "unauthorized", strings.Contains(f.boot(id), `err="Unauthorized"`), true)

	f.mapRoles = `[{rolearn: "arn:aws:iam::123456789012:role/KarpenterNodeRole-sandbox", username: "system:node:{{EC2PrivateDNSName}}", groups: ["system:nodes"]}]`
	f.Advance(time.Minute)
	_, joined := f.node(id)
	expect(t, "joined after the repair", joined, true)
}

func TestIsolatedSubnetNeedsEveryEndpoint(t *testing.T) {
	f := newFixture(t)
	f.Edit(func(a *simaws.Account) {
		a.NATGateways = nil
		for _, service := range []string{"ec2", "ecr.api", "ecr.dkr"} {
			a.VPCEndpoints = append(a.VPCEndpoints, &simaws.VPCEndpoint{VPC: a.VPCs[0].ID, Service: service, PrivateDNS: true, Subnets: []string{subnetB}, Groups: []string{clusterGroup}})
		}
	})
	f.template(nil)
	id := f.launchOne("m5.large")
	expect(t, "stuck on image layers", strings.Contains(f.boot(id), "failed to copy layer: dial tcp: i/o timeout"), true)

	f.Edit(func(a *simaws.Account) {
		a.VPCEndpoints = append(a.VPCEndpoints, &simaws.VPCEndpoint{VPC: a.VPCs[0].ID, Service: "s3", RouteTables: []string{a.RouteTables[0].ID}})
	})
	f.Advance(time.Minute)
	_, joined := f.node(id)
	expect(t, "joined with a gateway to S3", joined, true)
}
