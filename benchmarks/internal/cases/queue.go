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
	register(Case{Name: "queue", Summary: "the time from Submit to its result, at half of Reserve's peak", run: queue})
}

// A queueRun is one stretch of submitted orders.
type queueRun struct {
	watched, others driver.Samples
	measured        driver.Window
	waits           []time.Duration
}

func queue(ctx context.Context, b *bench) error {
	var peak float64
	err := b.sale(ctx, rig.Setup{}, func(s *rig.Sale) error {
		for _, callers := range []int{crowd, 2 * crowd} {
			peak = max(peak, closedLoop(ctx, s, callers, b.warmUp(), b.Length).Rate)
		}
		if peak == 0 {
			return errors.New("no purchase succeeded")
		}
		return nil
	})
	if err != nil {
		return err
	}

	every := 1
	run, err := b.submitAt(ctx, peak/2, every)
	if err == nil && slices.ContainsFunc(keptPace(run.watched, run.others), func(f results.Figure) bool { return f.Verdict != results.Met }) {
		b.note("The driver fell behind when it watched every order (p99 to the result: %.0f ms), so the figures are from a second run.",
			results.Millis(run.watched.Only(driver.OK).DueIn(run.measured).Latency(99)))
		every = 10
		run, err = b.submitAt(ctx, peak/2, every)
	}
	if err != nil {
		return err
	}

	calls, seen := slices.Concat(run.watched, run.others), run.watched.Only(driver.OK).DueIn(run.measured)
	b.report(
		results.Number("peak of Reserve", peak, results.PerSecond),
		results.Number("submitted", peak/2, results.PerSecond),
		results.Share("orders watched", len(run.watched), len(calls)),
		results.Count("calls that failed", len(calls.Except(driver.OK, driver.Unsent))).Exactly(0),
		results.Time("to the result, as watched: median", seen.Latency(50)),
		results.Time("to the result, as watched: p99", seen.Latency(99)).Under(results.Millis(prompt)),
		results.Time("in line, by the database: median", driver.Percentile(run.waits, 50)),
		results.Time("in line, by the database: p99", driver.Percentile(run.waits, 99)),
	)
	b.report(keptPace(calls)...)
	b.note("1 order in %d is watched, evenly spread, and timed from when its Submit was due until WatchReservation shows it held.", every)
	b.note("The database's time is update_time less create_time, over all %d orders, with the warm-up's. Every token has its result.", len(run.waits))
	b.note("Answers: %s.", calls.Outcomes())
	return nil
}

// submitAt submits orders at a fixed rate, and watches one in every so many.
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
