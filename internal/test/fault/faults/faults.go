//go:build unix

// Package faults breaks a cluster, in one or two ways at a time, and lets it recover.
//
// A fault lasts until there is evidence that it has taken effect, and is an error if
// none comes. So a slow machine makes a run longer, but not weaker.
package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stockshard/stockshard/internal/test/fault/cluster"
	"github.com/stockshard/stockshard/internal/test/fault/traffic"
	"github.com/stockshard/stockshard/internal/wait"
)

// patience bounds a fault and the recovery from it. Only a failing run uses it up.
const patience = 3 * time.Minute

// An Injector injects the faults of a seed, one after another.
type Injector struct {
	cluster *cluster.Cluster
	meter   *traffic.Meter
	probe   *traffic.Probe
	seed    uint64
	dealt   int
	rand    *rand.Rand    // new for each fault, so that one fault's timing can't change the next one's choices
	resumed time.Duration // set by a failover
}

// A Report says what a fault did.
type Report struct {
	Kind   Kind
	Detail string
	// Resumed is the time from a failover's promotion until every replica had sold again.
	Resumed time.Duration
}

// NewInjector returns an injector that watches its effect through meter and probe.
func NewInjector(c *cluster.Cluster, meter *traffic.Meter, probe *traffic.Probe, seed uint64) *Injector {
	return &Injector{cluster: c, meter: meter, probe: probe, seed: seed}
}

// Next injects a fault, and returns once the cluster has recovered and every call that
// met the fault has ended.
func (in *Injector) Next(ctx context.Context) (Report, error) {
	kind := deal(in.seed, in.dealt)
	in.rand, in.resumed = rand.New(rand.NewPCG(^in.seed, uint64(in.dealt))), 0
	in.dealt++

	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it did not come within %s", patience))
	defer cancel()
	detail, err := kind.inject(in, ctx)
	report := Report{Kind: kind, Detail: detail, Resumed: in.resumed}
	if err == nil {
		err = report.checkResumed()
	}
	if err == nil {
		err = in.cluster.AwaitHealth(ctx, true)
	}
	if cause := context.Cause(ctx); err != nil && !errors.Is(err, cause) {
		err = errors.Join(cause, err) // the driver reports an ended context as a bad connection
	}
	if err != nil {
		return report, fmt.Errorf("%s: %w", kind.Name, err)
	}
	in.meter.AwaitCalls()
	return report, nil
}

func (r Report) checkResumed() error {
	if r.Resumed > r.Kind.ResumeWithin {
		return fmt.Errorf("selling resumed %s after the promotion, and the limit is %s", r.Resumed, r.Kind.ResumeWithin)
	}
	return nil
}

// untilFelt repeats harm until a caller is told that the database is unavailable. harm
// may be nil if the fault lasts by itself.
func (in *Injector) untilFelt(ctx context.Context, harm func() error) error {
	before := in.meter.Unavailable()
	return cluster.Await(ctx, "a caller to feel it", func() (felt bool, err error) {
		felt = in.meter.Unavailable() > before
		if !felt && harm != nil {
			err = harm()
		}
		return felt, err
	})
}

// linger lets a fault go on for a random time up to most.
func (in *Injector) linger(ctx context.Context, most time.Duration) {
	wait.For(ctx, time.Duration(in.rand.Int64N(int64(most))))
}
