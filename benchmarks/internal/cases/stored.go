package cases

import (
	"context"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "stored", Summary: "selling with 2,000,000 reservations stored, against 200,000", run: stored})
}

func stored(ctx context.Context, b *bench) error {
	few := 200_000
	if b.Length <= time.Second { // a quick run
		few /= 100
	}
	small := &entry{name: fmt.Sprintf("from %d stored", few), load: b.holds(crowd)}
	large := &entry{name: fmt.Sprintf("from %d stored", 10*few), load: b.holds(crowd)}
	// The large sale takes minutes to fill, so it stays open between its rounds.
	err := b.filledSale(ctx, 10*few, func(open *rig.Sale) error {
		for range b.Rounds {
			if err := b.measure(ctx, large, open); err != nil {
				return err
			}
			if err := b.filledSale(ctx, few, func(s *rig.Sale) error { return b.measure(ctx, small, s) }); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	b.reportEntries(small, large)
	b.report(results.Share("the large against the small", large.rate(), small.rate()))
	return nil
}

// filledSale places n orders in a new sale, and passes the sale to then.
func (b *bench) filledSale(ctx context.Context, n int, then func(*rig.Sale) error) error {
	return b.sale(ctx, rig.Setup{}, func(s *rig.Sale) error {
		const callers, step = 1000, 200_000
		var failed driver.Samples
		for done := 0; done < n; {
			b.progress("storing %d reservations: %d so far", n, done)
			calls := driver.Total(ctx, callers, min(step, n-done), s.Hold)
			placed := len(calls.Only(driver.OK))
			if placed == 0 {
				return fmt.Errorf("no more orders could be stored: %s", calls.Outcomes())
			}
			done += placed
			failed = append(failed, calls.Except(driver.OK)...)
		}
		if len(failed) > 0 {
			b.note("Storing %d reservations from %d callers also met: %s.", n, callers, failed.Outcomes())
		}
		return then(s)
	})
}
