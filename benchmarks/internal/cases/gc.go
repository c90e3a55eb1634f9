package cases

import (
	"context"
	"slices"

	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "gc", Summary: "the server's pacing of garbage collection, against a fixed GOGC", run: gc})
}

// gc measures speed where the heap is small, and memory where it is large.
func gc(ctx context.Context, b *bench) error {
	const rush = 10_000
	settings := []struct {
		name     string
		env      []string
		resident []float64
	}{{name: "paced"}, {name: "GOGC=100", env: []string{"GOGC=100"}}, {name: "GOGC=400", env: []string{"GOGC=400"}}}
	var entries []*entry
	for i := range settings {
		s := &settings[i]
		setup := rig.Setup{Env: s.env}
		entries = append(entries, &entry{name: s.name, setup: setup, load: b.holds(crowd)})
		if err := b.sale(ctx, setup, func(sale *rig.Sale) error {
			_, err := b.watchingMemory(b.holds(rush), &s.resident)(ctx, sale)
			return err
		}); err != nil {
			return err
		}
	}
	if err := b.race(ctx, entries...); err != nil {
		return err
	}
	for _, s := range settings {
		b.report(results.Number(s.name+": most resident memory with 10,000 callers", slices.Max(s.resident), results.MiB))
	}
	return nil
}
