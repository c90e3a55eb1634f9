//go:build unix

// Package faults breaks a cluster, one way at a time, and lets it recover.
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
)

// patience bounds a fault and the recovery from it. Only a failing run uses it up.
const patience = 3 * time.Minute

// A Kind is one way to break the cluster.
type Kind struct {
	Name string
	// inject returns once the fault is over, and says what it did.
	inject func(*Injector, context.Context) (string, error)
}

// Kinds lists them all.
var Kinds = []Kind{
	{"killed replica", (*Injector).killReplica},
	{"rolling restart", (*Injector).restartAll},
	{"killed MySQL", (*Injector).killMySQL},
	{"frozen MySQL", (*Injector).freezeMySQL},
	{"lost COMMIT reply", (*Injector).loseCommits},
	{"killed connections", (*Injector).killConnections},
	{"outsider's lock", (*Injector).holdLock},
	{"read-only primary", (*Injector).setReadOnly},
	{"full connection limit", (*Injector).fillConnections},
}

// An Injector deals faults as from a deck: every kind once, shuffled, and then again.
type Injector struct {
	cluster *cluster.Cluster
	meter   *traffic.Meter
	seed    uint64
	dealt   int
	rand    *rand.Rand // the current fault's own, so that its timing can't sway the next
}

// NewInjector returns an injector that watches its effect on meter.
func NewInjector(c *cluster.Cluster, meter *traffic.Meter, seed uint64) *Injector {
	return &Injector{cluster: c, meter: meter, seed: seed}
}

// Next injects a fault, and returns once the cluster has recovered and every call that
// met the fault has ended.
func (in *Injector) Next(ctx context.Context) (kind Kind, detail string, err error) {
	deck := rand.New(rand.NewPCG(in.seed, uint64(in.dealt/len(Kinds)))).Perm(len(Kinds))
	kind = Kinds[deck[in.dealt%len(Kinds)]]
	in.rand = rand.New(rand.NewPCG(^in.seed, uint64(in.dealt)))
	in.dealt++

	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it did not come within %s", patience))
	defer cancel()
	if detail, err = kind.inject(in, ctx); err == nil {
		err = in.cluster.AwaitHealth(ctx, true)
	}
	if cause := context.Cause(ctx); err != nil && !errors.Is(err, cause) {
		err = errors.Join(cause, err) // the driver reports an ended context as a bad connection
	}
	if err != nil {
		return kind, detail, fmt.Errorf("%s: %w", kind.Name, err)
	}
	in.meter.AwaitCalls()
	return kind, detail, nil
}

// untilFelt repeats harm until a caller is told that the database is unavailable. harm
// may be nil if the fault lasts by itself.
func (in *Injector) untilFelt(ctx context.Context, harm func() error) error {
	before := in.meter.Unavailable()
	return cluster.Await(ctx, "a caller to feel it", func() (felt bool, err error) {
		if felt = in.meter.Unavailable() > before; !felt && harm != nil {
			err = harm()
		}
		return felt, err
	})
}

// linger lets a fault go on for a random time up to most.
func (in *Injector) linger(ctx context.Context, most time.Duration) {
	select {
	case <-time.After(time.Duration(in.rand.Int64N(int64(most)))):
	case <-ctx.Done():
	}
}
