package cases

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "flood", Summary: "purchases and their confirms under a flood of look-ups, on a slowed database", run: flood})
}

func flood(ctx context.Context, b *bench) error {
	const lostAfter = time.Second
	peak, err := b.slowPeak(ctx)
	if err != nil {
		return err
	}
	buying := driver.Schedule{{Rate: peak / 3, Length: b.warmUp()}, {Rate: peak / 3, Length: 2 * b.Length}}
	looking := driver.Schedule{{Length: b.warmUp()}, {Rate: 3 * peak, Length: 2 * b.Length}}
	b.progress("%.0f purchases and %.0f look-ups a second for %s", buying[1].Rate, looking[1].Rate, looking[1].Length)
	return b.sale(ctx, rig.Setup{Proxy: true}, func(s *rig.Sale) error {
		earlier, err := holdSome(ctx, s, 5000)
		if err != nil {
			return err
		}
		s.SlowDown()
		start := time.Now()
		var (
			lookups, confirms driver.Samples
			mu                sync.Mutex
			wg                sync.WaitGroup
		)
		wg.Go(func() {
			lookups = driver.Open(ctx, start, looking, maxOutstanding, func(ctx context.Context) error {
				return s.LookUp(ctx, earlier[rand.IntN(len(earlier))])
			})
		})
		purchases := driver.Open(ctx, start, buying, maxOutstanding, func(ctx context.Context) error {
			o := s.NewOrder()
			if err := s.HoldOrder(ctx, o); err != nil {
				return err
			}
			paid := time.Now()
			wg.Go(func() {
				confirm := driver.Measure(ctx, paid, func(ctx context.Context) error { return s.Confirm(ctx, o) })
				mu.Lock()
				defer mu.Unlock()
				confirms = append(confirms, confirm)
			})
			return nil
		})
		wg.Wait()

		during := looking.Window(start, 1)
		purchases = purchases.DueIn(during)
		b.report(
			results.Number("purchases offered", buying[1].Rate, results.PerSecond),
			results.Number("look-ups offered", looking[1].Rate, results.PerSecond),
			results.Number("look-ups answered", lookups.Goodput(during), results.PerSecond),
			results.Share("purchases lost", len(purchases.Missed(lostAfter)), len(purchases)).Under(1),
			results.Count("confirms lost", len(confirms.Missed(lostAfter))).Exactly(0),
			results.Time("p99 of purchases", purchases.Only(driver.OK).Latency(99)),
			results.Time("p99 of confirms", confirms.Only(driver.OK).Latency(99)),
		)
		b.report(keptPace(purchases, lookups)...)
		b.note("A call is lost unless its only attempt succeeds within %s of being due. "+
			"A confirm is due when its hold is answered.", lostAfter)
		b.note("Purchases: %s. Confirms: %s. Look-ups: %s.", purchases.Outcomes(), confirms.Outcomes(), lookups.Outcomes())
		return nil
	})
}
