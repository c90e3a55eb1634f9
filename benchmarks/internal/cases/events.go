package cases

import (
	"context"

	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	"github.com/stockshard/stockshard/benchmarks/internal/rival"
)

func init() {
	register(Case{Name: "events", Summary: "300 callers spread over 200 events, against a transaction each", run: events})
}

func events(ctx context.Context, b *bench) error {
	const n = 200
	setup, err := b.tune(ctx, rival.Guarded)
	if err != nil {
		return err
	}
	setup.Events = n
	ours := &entry{name: us, setup: rig.Setup{Events: n}, load: b.holds(crowd)}
	guarded := &entry{name: rival.Guarded.Name, setup: setup, load: b.holds(crowd)}
	if err := b.race(ctx, ours, guarded); err != nil {
		return err
	}
	b.report(results.Ratio("against guarded", ours.rate(), guarded.rate()))
	return nil
}
