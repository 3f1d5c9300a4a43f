package control_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	karpv1 "joiner.dev/joiner/api/karpenter/v1"
	"joiner.dev/joiner/internal/control"
	simaws "joiner.dev/joiner/internal/sandbox/aws"
)

// TestScenarios runs testdata/*.txtar side by side against one controller. Each has a scene named after
// its file, $SCENE, and these commands, in which KIND may be followed by /PREFIX of a name:
//
//	pool NAME [PATCH]                 testdata/base/pool.yaml, with a merge patch
//	app NAME REPLICAS CPU [PATCH]     testdata/base/app.yaml
//	apply FILE                        with $NODE and the like expanded
//	patch KIND PATCH
//	delete KIND
//	await KIND JSONPATH PATTERN       until the values, joined by spaces, match
//	stays DURATION KIND JSONPATH PATTERN
//	node                              sets $NODE to the name of the first node
//	instances LAUNCHED ALIVE          awaits both counts
//	shortage TYPE                     EC2 has none of an instance type
//	die                               the scene's instances end without warning
//	metric PATTERN                    awaits a line of the metrics
func TestScenarios(t *testing.T) {
	c := sharedCluster(t)
	options := testOptions(t)
	options.Gates = control.Gates{NodeOverlay: true, CapacityBuffer: true, StaticCapacity: true}
	options.Diagnose = func(_ context.Context, claim *karpv1.NodeClaim) string { return "diagnosis of " + claim.Name }
	registry := prometheus.NewRegistry()
	must(t, registry.Register(c.start(t, options, nil)))

	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range scriptCommands(registry) {
		commands[name] = func(ts *testscript.TestScript, _ bool, args []string) {
			// The padding stands for optional arguments.
			ts.Check(run(ts, ts.Value("scene").(scene), append(args, "", "", "", "")))
		}
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: commands, Setup: func(env *testscript.Env) error {
		s, err := c.scene(strings.TrimPrefix(filepath.Base(env.WorkDir), "script-"))
		env.Setenv("SCENE", s.name)
		env.Values["scene"] = s
		env.Defer(func() {
			if err := s.clear(); err != nil {
				t.Error(err)
			}
		})
		return err
	}})
}

type scriptCommand func(ts *testscript.TestScript, s scene, args []string) error

func scriptCommands(metrics prometheus.Gatherer) map[string]scriptCommand {
	type script = *testscript.TestScript
	return map[string]scriptCommand{
		"pool":   func(ts script, s scene, a []string) error { return s.pool(a[0], os.Expand(a[1], ts.Getenv)) },
		"app":    func(ts script, s scene, a []string) error { return s.app(a[0], a[1], a[2], os.Expand(a[3], ts.Getenv)) },
		"patch":  func(_ script, s scene, a []string) error { return s.patchAll(a[0], a[1]) },
		"delete": func(_ script, s scene, a []string) error { return s.deleteAll(a[0]) },
		"apply": func(ts script, s scene, a []string) error {
			return s.Apply(context.Background(), []byte(os.Expand(ts.ReadFile(a[0]), ts.Getenv)))
		},
		"await": func(_ script, s scene, a []string) error {
			return poll(func() error { return s.check(a[0], a[1], a[2]) })
		},
		"stays": func(_ script, s scene, a []string) error {
			period, err := time.ParseDuration(a[0])
			for end := time.Now().Add(period); err == nil && time.Now().Before(end); time.Sleep(pollEvery) {
				err = s.check(a[1], a[2], a[3])
			}
			return err
		},
		"node": func(ts script, s scene, _ []string) error {
			nodes, err := s.list("nodes")
			if len(nodes) == 0 {
				return errors.Join(err, errors.New("there is no node"))
			}
			ts.Setenv("NODE", nodes[0].GetName())
			return nil
		},
		"instances": func(_ script, s scene, a []string) error {
			return poll(func() error {
				if launched, alive := s.instances(); strconv.Itoa(len(launched)) != a[0] || strconv.Itoa(len(alive)) != a[1] {
					return fmt.Errorf("%d instances were launched and %d are alive", len(launched), len(alive))
				}
				return nil
			})
		},
		"shortage": func(_ script, s scene, a []string) error {
			s.Cloud.SetCapacity(simaws.Pool{Type: a[0]}, 0)
			return nil
		},
		"die": func(_ script, s scene, _ []string) (err error) {
			_, alive := s.instances()
			for _, instance := range alive {
				err = errors.Join(err, s.Cloud.Interrupt(instance.ID, simaws.Terminate))
			}
			return err
		},
		"metric": func(_ script, _ scene, a []string) error {
			return poll(func() error { return findMetric(metrics, a[0]) })
		},
	}
}

const pollEvery = 500 * time.Millisecond

func poll(check func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollEvery) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (s scene) patchAll(selection, patch string) error {
	change, err := yaml.YAMLToJSON([]byte(patch))
	if err != nil {
		return err
	}
	objects, err := s.list(selection)
	if len(objects) == 0 {
		return errors.Join(err, fmt.Errorf("there are no %s", selection))
	}
	for i := range objects {
		err = errors.Join(err, s.kube.Patch(context.Background(), &objects[i], client.RawPatch(types.MergePatchType, change)))
	}
	return err
}

func findMetric(metrics prometheus.Gatherer, pattern string) error {
	families, err := metrics.Gather()
	var text strings.Builder
	for _, family := range families {
		_, writeErr := expfmt.MetricFamilyToText(&text, family)
		err = errors.Join(err, writeErr)
	}
	if found, matchErr := regexp.MatchString("(?m)^"+pattern+"$", text.String()); !found {
		return errors.Join(err, matchErr, errors.New("no line matches"))
	}
	return err
}
