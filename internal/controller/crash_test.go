package controller_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"joiner.dev/joiner/internal/controller"
	"joiner.dev/joiner/test/testenv"
)

var (
	errDead = errors.New("the process is dead")

	awsEffect  = regexp.MustCompile(`Action=(CreateFleet|CreateLaunchTemplate|CreateTags|TerminateInstances)\b`)
	kubeEffect = regexp.MustCompile(`/(nodeclaims|nodes|pods|deployments)(?:/[^/]+(/\w+)?)?$`)
	// specifics are what differs between two writes that do the same thing: times, versions, IDs and requests.
	specifics = regexp.MustCompile(`":"(?:[^"\\]|\\.)*(?:\d|\\.)(?:[^"\\]|\\.)*"`)
)

// effectOf describes what a call does to claims, nodes, pods, Deployments or machines, or returns "".
func effectOf(request *http.Request) (string, error) {
	if request.Method == http.MethodGet {
		return "", nil
	}
	var body []byte
	if request.Body != nil {
		var err error
		if body, err = io.ReadAll(request.Body); err != nil {
			return "", err
		}
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	if action := awsEffect.Find(body); action != nil {
		return string(action), nil
	}
	path := kubeEffect.FindStringSubmatch(request.URL.Path)
	if path == nil {
		return "", nil
	}
	effect := request.Method + " " + path[1] + path[2]
	if request.Method == http.MethodPatch {
		effect += " " + string(specifics.ReplaceAll(body, []byte(`"`)))
	}
	return effect, nil
}

// killer lets one process live until the first fatal effect that no earlier process has had. The effect happens,
// but the process never hears so, and none of its later calls get through.
type killer struct {
	fatal *regexp.Regexp
	seen  *[]string
	dead  chan struct{}
	mu    sync.Mutex
}

func (k *killer) isDead() bool {
	select {
	case <-k.dead:
		return true
	default:
		return false
	}
}

func (k *killer) wire(request *http.Request, send http.RoundTripper) (*http.Response, error) {
	request = request.Clone(request.Context())
	effect, err := effectOf(request)
	if effect != "" {
		k.mu.Lock()
		defer k.mu.Unlock()
	}
	if err != nil || k.isDead() {
		return nil, errors.Join(err, errDead)
	}
	response, err := send.RoundTrip(request)
	if err != nil || !k.fatal.MatchString(effect) || response.StatusCode >= http.StatusBadRequest || slices.Contains(*k.seen, effect) {
		return response, err
	}
	*k.seen = append(*k.seen, effect)
	close(k.dead)
	return nil, errors.Join(errDead, response.Body.Close())
}

// crashUntil starts one process after another, each killed by its first new effect that matches fatal, until done holds.
// No more than two instances may be launched.
func crashUntil(t *testing.T, s scene, options controller.Options, fatal string, done func() error) (effects []string) {
	t.Helper()
	options.Log = slog.New(slog.DiscardHandler)
	for finished := false; !finished; {
		k := &killer{fatal: regexp.MustCompile(fatal), seen: &effects, dead: make(chan struct{})}
		p := s.start(t, options, k.wire)
		testenv.Eventually(t, patience, func() error {
			if k.isDead() {
				return nil
			}
			err := done()
			finished = err == nil
			return err
		})
		p.stop()
		if launched, _ := s.instances(); len(launched) > 2 {
			t.Fatalf("%d instances were launched, after:\n%s", len(launched), strings.Join(effects, "\n"))
		}
	}
	t.Logf("crashed after each of:\n%s", strings.Join(effects, "\n"))
	return effects
}

func requireEffects(t *testing.T, effects []string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !slices.ContainsFunc(effects, func(effect string) bool { return strings.Contains(effect, part) }) {
			t.Errorf("no crash came after an effect with %q", part)
		}
	}
}

func TestCrashAfterEachSideEffect(t *testing.T) {
	s := newScene(t, "crash")
	must(t, errors.Join(s.app("web", "2", "1500m", ""), s.pool(s.name, "")))
	s.await(t, "pods", ".status.conditions[*].reason", "Unschedulable Unschedulable")

	effects := crashUntil(t, s, testOptions(t), ".", func() error {
		return errors.Join(s.check("pods", ".status.phase", "Running Running"), s.check("nodes", ".spec.unschedulable", ""),
			s.check("nodeclaims", `.status.conditions[?(@.type=="Ready")].status`, "True True"),
			s.check("nodeclaims", `.metadata.annotations.joiner\.dev/launch-request`, ""))
	})
	requireEffects(t, effects, "POST nodeclaims", "launch-request", "CreateFleet", "providerID", "karpenter.sh/registered", "CreateTags")
	_, alive := s.instances()
	if len(alive) != 2 {
		t.Fatalf("%d instances are alive for 2 claims", len(alive))
	}
	must(t, s.check("nodeclaims", ".status.providerID", fmt.Sprintf(`\S+%[1]s \S+%[2]s|\S+%[2]s \S+%[1]s`, alive[0].ID, alive[1].ID)))

	// Without a pool nothing replaces the nodes, whose claims the garbage collector deletes.
	must(t, s.deleteAll("nodepools"))
	effects = crashUntil(t, s, testOptions(t), ".", func() error {
		return errors.Join(s.check("nodeclaims", ".metadata.name", ""), s.check("nodes", ".metadata.name", ""))
	})
	requireEffects(t, effects, "karpenter.sh/disrupted", "pods/eviction", "TerminateInstances", `PATCH nodes {"metadata":{"finalizers":null`)
	if deleted := slices.Index(effects, "DELETE nodes"); deleted < 0 || deleted > slices.Index(effects, "Action=TerminateInstances") {
		t.Error("the Node was not deleted before its machine was ended")
	}
	if _, alive := s.instances(); len(alive) > 0 {
		t.Errorf("%d instances outlived their claims", len(alive))
	}
}

func TestCrashAfterEachStepOfAReplacement(t *testing.T) {
	s := newScene(t, "resume")
	must(t, errors.Join(s.app("solo", "1", "100m", ""), s.pool(s.name, "")))
	p := s.start(t, testOptions(t), nil)
	s.await(t, "nodeclaims", `.status.conditions[?(@.type=="Ready")].status`, "True")
	s.await(t, "deployments", ".status.readyReplicas", "1")
	p.stop()

	must(t, s.patchAll("nodepools", "{spec: {template: {metadata: {labels: {edition: next}}}}}"))
	options := testOptions(t)
	options.Surge = true
	effects := crashUntil(t, s, options, `joiner.dev/disruption"[,}]|karpenter.sh/disrupted|(POST|DELETE) nodeclaims|joiner.dev/surge`, func() error {
		return errors.Join(s.check("nodeclaims", ".metadata.labels.edition", "next"), s.check("nodeclaims", ".metadata.name", `\S+`),
			s.check("pods", `.metadata.labels.joiner\.dev/surge`, ""))
	})
	requireEffects(t, effects, "joiner.dev/disruption", "karpenter.sh/disrupted", "POST nodeclaims", "joiner.dev/surge", "DELETE nodeclaims")
	must(t, errors.Join(s.check("deployments", ".metadata.generation", "1"), s.check("pods", ".status.phase", "Running"), s.check("nodes", ".spec.taints", "")))
}

func TestAReplicaThatTheFirstReleaseAddedIsTakenBack(t *testing.T) {
	s := newScene(t, "released")
	const surged = `{"metadata": {"labels": {"joiner.dev/surge": "v1.from-1.at-1767225600"}}, "spec": {"replicas": 2}}`
	for _, name := range []string{"left", "scaled"} {
		must(t, s.app(name, "1", "100m", ""))
		deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: name}}
		must(t, s.kube.Patch(t.Context(), deployment, client.RawPatch(types.MergePatchType, []byte(surged)), client.FieldOwner("joiner-surge")))
	}
	// A user's scaling is kept, even if it ends at the surged number.
	must(t, errors.Join(s.patchAll("deployments/scaled", "{spec: {replicas: 3}}"), s.patchAll("deployments/scaled", "{spec: {replicas: 2}}")))
	s.start(t, testOptions(t), nil)
	s.await(t, "deployments", `.metadata.labels.joiner\.dev/surge`, "")
	must(t, errors.Join(s.check("deployments", ".spec.replicas", "1 2"), s.check("deployments", `.metadata.managedFields[?(@.manager=="joiner-surge")].manager`, "")))
}

func TestWatchesThatNeverDeliverOurOwnWrites(t *testing.T) {
	s := newScene(t, "lag")
	options := testOptions(t)
	options.SweepInterval = time.Second
	s.start(t, options, func(request *http.Request, send http.RoundTripper) (*http.Response, error) {
		if request.URL.Query().Get("watch") == "true" && strings.HasSuffix(request.URL.Path, "/nodeclaims") && !request.URL.Query().Has("sendInitialEvents") {
			<-request.Context().Done()
		}
		return send.RoundTrip(request)
	})
	must(t, errors.Join(s.pool(s.name, ""), s.app("first", "1", "1500m", "")))
	s.await(t, "nodeclaims", ".status.providerID", `\S+`)
	must(t, s.app("second", "1", "1500m", ""))
	s.await(t, "pods", ".status.phase", "Running Running")
	if launched, alive := s.instances(); len(launched) != 2 || len(alive) != 2 {
		t.Errorf("%d instances were launched and %d are alive, want 2 and 2", len(launched), len(alive))
	}
}
