package cases

import (
	"context"
	"slices"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	"github.com/stockshard/stockshard/benchmarks/internal/rival"
)

const us = "stockshard"

// A load keeps a sale busy for one run, and measures it.
type load func(context.Context, *rig.Sale) (rig.Throughput, error)

// holds is the usual load: callers who each hold one new order after another.
func (b *bench) holds(callers int) load {
	return func(ctx context.Context, s *rig.Sale) (rig.Throughput, error) {
		return closedLoop(ctx, s, callers, b.warmUp(), b.Length), nil
	}
}

// An entry is one side of a comparison: a load, the setup that it runs on, and each round's results.
type entry struct {
	name  string
	setup rig.Setup
	load  load

	rates, p50s, p99s []float64
	errors, shed      int
	// These are microseconds of processor time for each success.
	mysqlCosts, serverCosts, driverCosts []float64
}

func (e *entry) rate() float64 { return driver.Median(e.rates) }
func (e *entry) p50() float64  { return driver.Median(e.p50s) }
func (e *entry) p99() float64  { return driver.Median(e.p99s) }

// measure runs an entry's load on a sale, once.
func (b *bench) measure(ctx context.Context, e *entry, s *rig.Sale) error {
	before := s.CPU()
	t, err := e.load(ctx, s)
	if err != nil {
		return err
	}
	after, scale := s.CPU(), 1e6/float64(t.Successes)
	e.mysqlCosts = append(e.mysqlCosts, scale*(after.MySQL-before.MySQL))
	e.serverCosts = append(e.serverCosts, scale*(after.Servers-before.Servers))
	e.driverCosts = append(e.driverCosts, scale*(after.Driver-before.Driver))
	e.rates, e.errors, e.shed = append(e.rates, t.Rate), e.errors+t.Errors, e.shed+t.Shed
	e.p50s, e.p99s = append(e.p50s, results.Millis(t.P50)), append(e.p99s, results.Millis(t.P99))
	b.progress("round %d of %d: %s: %.0f a second", len(e.rates), b.Rounds, e.name, t.Rate)
	return nil
}

// race runs the entries in turn, each time on a fresh sale, and reports their medians.
func (b *bench) race(ctx context.Context, entries ...*entry) error {
	for _, i := range b.turns(len(entries)) {
		e := entries[i]
		if err := b.sale(ctx, e.setup, func(s *rig.Sale) error { return b.measure(ctx, e, s) }); err != nil {
			return err
		}
	}
	b.reportEntries(entries...)
	return nil
}

func (b *bench) reportEntries(entries ...*entry) {
	var errors int
	for _, e := range entries {
		b.report(results.Median(e.name, e.rates, results.PerSecond), results.Number(e.name+", p99", e.p99(), results.Milliseconds))
		b.report(
			results.Number(e.name+", MySQL's processor time for each", driver.Median(e.mysqlCosts), results.Microseconds),
			results.Number(e.name+", the server's", driver.Median(e.serverCosts), results.Microseconds),
			results.Number(e.name+", the driver's", driver.Median(e.driverCosts), results.Microseconds),
		)
		if errors += e.errors; e.errors > 0 {
			b.note("%s had %d errors.", e.name, e.errors)
		}
		if e.shed > 0 {
			b.note("%d of those were %s, which the driver doesn't wait out.", e.shed, driver.Overloaded)
		}
	}
	b.report(results.Count("errors", errors).Exactly(0))
}

// tune returns the setup that suits a rival on this machine.
func (b *bench) tune(ctx context.Context, design *rival.Design) (rig.Setup, error) {
	if best, ok := b.tuned[design.Name]; ok {
		return best, nil
	}
	setup := rig.Setup{Rival: design, Rows: design.Rows}
	if design.RowPerUnit {
		const mostUnitsPerSecond = 30_000 // running out would show as errors
		setup.Capacity = int64(mostUnitsPerSecond * (b.warmUp() + b.Length).Seconds())
	}
	rates := make([]float64, len(design.Pools))
	for i := 0; i < len(rates) && len(rates) > 1; i++ {
		setup.Connections = design.Pools[i]
		err := b.sale(ctx, setup, func(s *rig.Sale) error {
			rates[i] = closedLoop(ctx, s, crowd, b.warmUp(), b.Length/2).Rate
			b.progress("tuning %s: %.0f a second on %d connections", design.Name, rates[i], setup.Connections)
			return nil
		})
		if err != nil {
			return setup, err
		}
	}
	setup.Connections = design.Pools[slices.Index(rates, slices.Max(rates))]
	if len(rates) > 1 {
		b.note("%s is %s. Of %v connections, it did best on %d.", design.Name, design.Summary, design.Pools, setup.Connections)
	}
	b.tuned[design.Name] = setup
	return setup, nil
}
