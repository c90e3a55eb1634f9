package cases

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "frozen", Summary: "MySQL stops answering in mid-sale, and comes back", run: frozen})
}

func frozen(ctx context.Context, b *bench) error {
	const (
		// The load is light, so that the freeze is all that the service has to recover from.
		purchaseRate, lookupRate = 500, 100

		deadline = 750 * time.Millisecond
		// A caller's own library enforces its deadline, so only the server's record
		// shows whether the work ended too. inTime names the histogram's first
		// bucket above the deadline.
		durations, inTime = "stockshard_call_duration_seconds", `le="1"`
	)
	steady := func(rate float64) driver.Schedule {
		return driver.Schedule{{Rate: rate, Length: b.warmUp()}, {Rate: rate, Length: 3 * b.Length}, {Rate: rate, Length: b.Length}}
	}
	schedule := steady(purchaseRate)
	b.progress("freezing MySQL for %s", schedule[1].Length)
	return b.sale(ctx, rig.Setup{Proxy: true}, func(s *rig.Sale) error {
		earlier, err := holdSome(ctx, s, 100)
		if err != nil {
			return err
		}
		s.Deadline = deadline
		start := time.Now()
		var (
			freeze             driver.Window // when MySQL really was frozen
			vitals             rig.Vitals
			purchases, lookups driver.Samples
			g                  errgroup.Group
		)
		g.Go(func() (err error) {
			plan := schedule.Window(start, 1)
			if err := driver.SleepUntil(ctx, plan.From); err != nil {
				return err
			}
			s.Proxy.Freeze()
			defer s.Proxy.Thaw()
			freeze.From = time.Now()
			vitals, err = s.Servers[0].Watch(ctx, plan)
			freeze.To = time.Now()
			return err
		})
		g.Go(func() error {
			lookups = driver.Open(ctx, start, steady(lookupRate), maxOutstanding, func(ctx context.Context) error {
				return s.LookUp(ctx, earlier[rand.IntN(len(earlier))])
			})
			return nil
		})
		purchases = driver.Open(ctx, start, schedule, maxOutstanding, s.Hold)
		if err := g.Wait(); err != nil {
			return err
		}
		metrics, err := s.Servers[0].Metrics(ctx)
		if err != nil {
			return err
		}

		calls, after := slices.Concat(purchases, lookups), driver.Window{From: freeze.To, To: schedule.Window(start, 2).To}
		overran := metrics.Sum(durations+"_count", "") - metrics.Sum(durations+"_bucket", inTime)
		soldWhileFrozen := purchases.Only(driver.OK).DueIn(freeze).EndedIn(freeze)
		b.report(
			results.Count("purchases acknowledged without MySQL", len(soldWhileFrozen)).Exactly(0).Guaranteed(),
			results.Time("slowest call", calls.Latency(100)).Under(1000),
			results.Number("calls that the server kept for over 1 s", overran, results.Plain).Exactly(0),
			results.Time("time to resume", calls.Recovery(after, prompt)).Under(2000),
		)
		b.report(levelsOff("goroutines", vitals.Goroutines, results.Plain)...)
		b.report(levelsOff("server memory", vitals.ResidentMiB, results.MiB)...)
		b.report(keptPace(calls)...)
		b.note("%d purchases and %d look-ups arrive each second, with a deadline of %s. A proxy holds back all of MySQL's traffic for %s.",
			purchaseRate, lookupRate, deadline, schedule[1].Length)
		b.note("Service has resumed once every new call succeeds within %s.", prompt)
		b.note("Answers: %s.", calls.Outcomes())
		return nil
	})
}
