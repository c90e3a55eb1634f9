package cases

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	"github.com/stockshard/stockshard/benchmarks/internal/rival"
)

func init() {
	register(Case{Name: "mix", Summary: "repeats, limits, confirms and a sell-out, against clean traffic", run: mix})
}

func mix(ctx context.Context, b *bench) error {
	var writes int64
	clean := &entry{name: "new orders only", load: b.holds(crowd)}
	mixed := &entry{name: "with 10% repeats and 10% over their limit", load: b.repeatsAndRefusals}
	pairs := &entry{name: "pairs of Reserve and Confirm", load: b.pairs}
	soldOut := &entry{name: "refusals when sold out", setup: rig.Setup{Capacity: 1}, load: b.refusals(&writes)}
	ceiling := &entry{name: "ceiling", setup: rig.Setup{Rival: rival.Ceiling, Connections: 1}, load: b.holds(crowd)}
	if err := b.race(ctx, clean, mixed, pairs, soldOut, ceiling); err != nil {
		return err
	}
	b.report(
		results.Share("mixed answers against new orders", mixed.rate(), clean.rate()),
		results.Share("pairs against new orders", pairs.rate(), clean.rate()),
		results.Share("refusals against the ceiling", soldOut.rate(), ceiling.rate()),
		results.Count("writes behind the refusals", writes).Exactly(0),
	)
	return nil
}

// expect turns the wanted outcome into a success, and any other into an error.
func expect(want driver.Outcome, err error) error {
	if got := driver.OutcomeOf(err); got != want {
		return fmt.Errorf("got %s, not %s", got, want)
	}
	return nil
}

func (b *bench) repeatsAndRefusals(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
	first, err := holdSome(ctx, s, 1000)
	recent := make([]atomic.Pointer[rig.Order], len(first))
	for i := range first {
		recent[i].Store(&first[i])
	}
	return throughput(ctx, crowd, b.warmUp(), b.Length, func(ctx context.Context) error {
		earlier := &recent[rand.IntN(len(recent))]
		switch rand.IntN(10) {
		case 0:
			return s.HoldOrder(ctx, *earlier.Load())
		case 1:
			return expect(driver.UserLimit, s.HoldOrder(ctx, s.OverLimit(*earlier.Load())))
		}
		o := s.NewOrder()
		err := s.HoldOrder(ctx, o)
		if err == nil {
			earlier.Store(&o)
		}
		return err
	}), err
}

func (b *bench) pairs(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
	return throughput(ctx, crowd, b.warmUp(), b.Length, func(ctx context.Context) error {
		o := s.NewOrder()
		if err := s.HoldOrder(ctx, o); err != nil {
			return err
		}
		return s.Confirm(ctx, o)
	}), nil
}

// refusals sells the only ticket, and then measures refused orders. It adds any database
// writes that they cause to writes.
func (b *bench) refusals(writes *int64) load {
	return func(ctx context.Context, s *rig.Sale) (t rig.Throughput, err error) {
		last := s.NewOrder()
		last.Units = 1
		if err := s.HoldOrder(ctx, last); err != nil {
			return t, err
		}
		const feedDelay = 3 * time.Second // lets the feed number that order's change, which is a write
		if err := driver.SleepUntil(ctx, time.Now().Add(feedDelay)); err != nil {
			return t, err
		}
		before, err := b.rig.Writes(ctx)
		if err != nil {
			return t, err
		}
		t = throughput(ctx, crowd, b.warmUp(), b.Length, func(ctx context.Context) error { return expect(driver.SoldOut, s.Hold(ctx)) })
		after, err := b.rig.Writes(ctx)
		*writes += after - before
		return t, err
	}
}
