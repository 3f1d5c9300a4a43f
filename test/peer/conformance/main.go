// Command conformance runs Karpenter's end-to-end suites, unmodified, against Joiner in sandboxes, one spec at a time.
// It keeps each result, so a second run does only what the first left. docs/conformance.md describes it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
)

type options struct {
	dir, suite, focus, joiner string
	failed, again, karpenter  bool
	countOnly                 bool
	parallel                  int
	limit                     time.Duration
}

func main() {
	var o options
	flag.StringVar(&o.dir, "dir", "../../out/conformance", "`folder` for results and logs")
	flag.StringVar(&o.suite, "suite", "", "run only this suite, such as core/regression or aws/drift")
	flag.StringVar(&o.focus, "focus", "", "run only the specs whose names match this `regexp`")
	flag.BoolVar(&o.failed, "failed", false, "run only the specs that have failed")
	flag.BoolVar(&o.again, "again", false, "run specs even if they have a result")
	flag.BoolVar(&o.karpenter, "karpenter", false, "test the real Karpenter, whose results are kept apart")
	flag.StringVar(&o.joiner, "joiner", "", "test the program at this absolute `path`, instead of building one")
	flag.BoolVar(&o.countOnly, "count", false, "run nothing, and print the counts")
	flag.IntVar(&o.parallel, "parallel", 2, "sandboxes abreast")
	flag.DurationVar(&o.limit, "limit", 10*time.Minute, "time for a spec that specs.yaml does not list as slow")
	flag.Parse()
	klog.SetLogger(klog.New(nil))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context) error {
	if flag.NArg() > 0 || o.parallel < 1 || o.limit <= 0 {
		return errors.New("give only flags, with -parallel and -limit above 0")
	}
	if o.karpenter && o.joiner != "" {
		return errors.New("give -karpenter or -joiner, not both")
	}
	specs, err := o.selectSpecs(ctx)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Join(o.dir, o.subject()))
	if err != nil {
		return err
	}
	results, err := openResults(dir)
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(slices.Clone(specs), func(s *spec) bool { return !o.isDue(s, results.of(s)) })
	if len(due) > 0 {
		err = o.runAll(ctx, due, results)
	}
	return errors.Join(err, report(os.Stdout, specs, results))
}

func (o options) subject() string {
	if o.karpenter {
		return "karpenter"
	}
	return "joiner"
}

func (o options) selectSpecs(ctx context.Context) ([]*spec, error) {
	focus, err := regexp.Compile(o.focus)
	if err != nil {
		return nil, fmt.Errorf("-focus: %w", err)
	}
	specs, err := findSpecs(ctx, o.suite)
	if err != nil {
		return nil, err
	}
	list, err := readList(listText)
	if err != nil {
		return nil, err
	}
	if unused := list.apply(specs); len(unused) > 0 && o.suite == "" {
		return nil, fmt.Errorf("specs.yaml lists %q, which no spec's name holds", unused)
	}
	specs = slices.DeleteFunc(specs, func(s *spec) bool { return !focus.MatchString(s.name) })
	if len(specs) == 0 {
		return nil, fmt.Errorf("no spec matches -focus %q", o.focus)
	}
	for _, s := range specs {
		s.limit = max(s.limit, o.limit)
		s.differs = s.differs && !o.karpenter
	}
	return specs, nil
}

func (o options) isDue(s *spec, last result) bool {
	switch v := verdictOf(s, last); {
	case o.countOnly || v == cannotRun:
		return false
	case o.failed:
		return v == failed
	default:
		return o.again || v == notRun
	}
}

// runAll deals the specs to sandboxes, the slow ones first, so that none is left to run alone at the end.
func (o options) runAll(ctx context.Context, specs []*spec, results *results) error {
	controller, err := buildController(ctx, o)
	if err != nil {
		return err
	}
	defer controller.remove()
	slices.SortStableFunc(specs, func(a, b *spec) int { return cmp.Compare(b.limit, a.limit) })
	queue := make(chan *spec, len(specs))
	for _, s := range specs {
		queue <- s
	}
	close(queue)
	fmt.Printf("running %d specs; their logs go to %s\n", len(specs), results.dir)
	lanes, ctx := errgroup.WithContext(ctx)
	for range o.parallel {
		lanes.Go(func() error { return runLane(ctx, controller, queue, results) })
	}
	return lanes.Wait()
}

// runLane keeps its sandbox from spec to spec, unless it is dirty or was made for another suite.
func runLane(ctx context.Context, controller *controller, queue <-chan *spec, results *results) (err error) {
	var b *bed
	defer func() { b.stop() }()
	for s := range queue {
		if b == nil || b.dirty || b.suite != s.suite {
			b.stop()
			if b, err = startBed(ctx, controller, s.suite); err != nil {
				return err
			}
		}
		r, err := b.run(ctx, s, results.logOf(s))
		if err != nil {
			return err
		}
		if err := results.add(r); err != nil {
			return err
		}
		fmt.Printf("%-8s %4.0fs  %s\n", verdictOf(s, r), r.Seconds, s.name)
	}
	return nil
}
