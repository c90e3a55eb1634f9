package cases

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "queue", Summary: "the time from Submit to its result, at half of the peak rate", run: queue})
}

// A queueRun is the result of submitting orders at one rate.
type queueRun struct {
	watched, others driver.Samples
	measured        driver.Window
	waits           []time.Duration
}

// queue submits orders at half of the queue's peak rate, and then at half of Reserve's.
// The two peaks differ widely, because a queued order is written twice.
func queue(ctx context.Context, b *bench) error {
	for _, load := range []struct {
		peakOf string
		call   func(*rig.Sale, context.Context) error
		every  int
	}{
		{"the queue", (*rig.Sale).SubmitAndWatch, 1},
		{"Reserve", (*rig.Sale).Hold, 10}, // watching every order would overload the driver
	} {
		var peak float64
		err := b.sale(ctx, rig.Setup{}, func(s *rig.Sale) error {
			w := driver.During(time.Now().Add(b.warmUp()), b.Length)
			peak = driver.Closed(ctx, 2*crowd, w.To, func(ctx context.Context) error { return load.call(s, ctx) }).Goodput(w)
			if peak == 0 {
				return errors.New("no purchase succeeded")
			}
			_, err := s.Settle(ctx)
			return err
		})
		if err != nil {
			return err
		}
		run, err := b.submitAt(ctx, peak/2, load.every)
		if err != nil {
			return err
		}

		calls, seen := slices.Concat(run.watched, run.others), run.watched.Only(driver.OK).DueIn(run.measured)
		b.report(
			results.Number("peak of "+load.peakOf, peak, results.PerSecond),
			results.Share("at half of it: orders watched", len(run.watched), len(calls)),
			results.Count("calls that failed", len(calls.Except(driver.OK, driver.Unsent))).Exactly(0),
			results.Time("to the result, as watched: median", seen.Latency(50)),
			results.Time("to the result, as watched: p99", seen.Latency(99)),
			results.Time("in line, by the database: p99", driver.Percentile(run.waits, 99)),
		)
		b.report(keptPace(calls)...)
		b.note("Answers at half the peak of %s: %s.", load.peakOf, calls.Outcomes())
	}
	b.note("A peak is that of %d callers, who for the queue each submit an order and watch it to its result.", 2*crowd)
	b.note("A watched order is timed from when its Submit was due until WatchReservation shows it held.")
	b.note("The database's time is update_time less create_time, over all orders, with the warm-up's. Every token has its result.")
	return nil
}

// submitAt submits orders at a fixed rate, and watches a share of 1/every of them.
func (b *bench) submitAt(ctx context.Context, rate float64, every int) (run queueRun, err error) {
	steady := func(rate float64) driver.Schedule {
		return driver.Schedule{{Rate: rate, Length: b.warmUp()}, {Rate: rate, Length: 2 * b.Length}}
	}
	b.progress("submitting %.0f orders a second, and watching 1 in %d", rate, every)
	err = b.sale(ctx, rig.Setup{}, func(s *rig.Sale) (err error) {
		start, watched := time.Now(), rate/float64(every)
		run.measured = steady(rate).Window(start, 1)
		var wg sync.WaitGroup
		wg.Go(func() { run.others = driver.Open(ctx, start, steady(rate-watched), maxOutstanding, s.Submit) })
		run.watched = driver.Open(ctx, start, steady(watched), maxOutstanding, s.SubmitAndWatch)
		wg.Wait()
		if _, err = s.Settle(ctx); err == nil {
			run.waits, err = s.Waits(ctx)
		}
		return err
	})
	return run, err
}
