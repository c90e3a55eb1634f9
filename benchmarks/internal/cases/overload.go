package cases

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "overload", Summary: "three times the purchases that a slowed database can commit", run: overload})
}

func overload(ctx context.Context, b *bench) error {
	peak, err := b.slowPeak(ctx)
	if err != nil {
		return err
	}
	schedule := driver.Schedule{
		{Rate: peak / 2, Length: b.warmUp()},
		{Rate: 3 * peak, Length: 3 * b.Length},
		{Rate: peak / 2, Length: b.Length},
	}
	b.progress("offering %.0f purchases a second for %s", schedule[1].Rate, schedule[1].Length)
	return b.sale(ctx, rig.Setup{Proxy: true}, func(s *rig.Sale) error {
		s.SlowDown()
		start := time.Now()
		surge, after := schedule.Window(start, 1), schedule.Window(start, 2)
		settled := driver.Window{From: surge.From.Add(min(2*time.Second, surge.Length()/2)), To: surge.To}
		var (
			vitals  rig.Vitals
			watcher errgroup.Group
		)
		watcher.Go(func() (err error) {
			vitals, err = s.Servers[0].Watch(ctx, surge)
			return err
		})
		calls := driver.Open(ctx, start, schedule, maxOutstanding, s.Hold)
		if err := watcher.Wait(); err != nil {
			return err
		}

		admitted := calls.Except(driver.Overloaded, driver.Unsent)
		b.report(
			results.Number("offered", schedule[1].Rate, results.PerSecond),
			results.Share("goodput against the peak", calls.Goodput(surge), peak),
			results.Count("admitted calls that failed", len(admitted.Except(driver.OK))).Exactly(0),
			results.Time("p99 of admitted calls, whole overload", admitted.DueIn(surge).Latency(99)),
			results.Time("p99 of admitted calls, once settled", admitted.DueIn(settled).Latency(99)),
			results.Time("p99 of refusals", calls.Only(driver.Overloaded).Latency(99)),
			results.Time("recovery", calls.Recovery(after, prompt)).Under(2000),
		)
		b.report(levelsOff("server memory", vitals.ResidentMiB, results.MiB)...)
		b.report(keptPace(calls)...)
		b.note("Arrivals step from half the peak to three times it for %s, and back. Settled leaves out the first %s.",
			surge.Length(), settled.From.Sub(surge.From))
		b.note("Recovery runs from the drop until every new call succeeds within %s.", prompt)
		b.note("Answers: %s.", calls.Outcomes())
		return nil
	})
}
