package cases

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "redis", Summary: "intake with and without Redis, on a fast, a slowed and a frozen database", run: redis})
}

// frozenRate is how many orders a second are sent to the frozen database. The rate is
// fixed, because callers that wait for their answers would stop sending once stuck.
const frozenRate = 1000

// An intake is a way to place orders.
type intake struct {
	name string
	hot  bool
	call func(*rig.Buyers, context.Context) error
}

var intakes = []intake{
	{"Reserve", false, (*rig.Buyers).Hold},
	{"Submit", false, (*rig.Buyers).Submit},
	{"Submit with Redis", true, (*rig.Buyers).Submit},
}

// A database is a state of MySQL: fast, slowed or frozen. Its load returns the calls,
// and the window that their rate is measured over.
type database struct {
	name  string
	proxy bool
	load  func(*rig.Sale, driver.Call) (driver.Samples, driver.Window)
}

func redis(ctx context.Context, b *bench) error {
	// The orders fit within the default max_queued, so that bound doesn't affect the result.
	orders, freeze := min(100_000, int(4000*b.Length.Seconds())), min(3*time.Second, b.Length)
	atOnce := func(_ *rig.Sale, call driver.Call) (driver.Samples, driver.Window) {
		start := time.Now()
		calls := driver.Total(ctx, crowd, orders, call)
		return calls, driver.Window{From: start, To: time.Now()}
	}
	var paced []driver.Samples
	for _, db := range []database{
		{"fast", false, atOnce},
		{"slowed", true, func(s *rig.Sale, call driver.Call) (driver.Samples, driver.Window) {
			s.SlowDown()
			return atOnce(s, call)
		}},
		{"frozen", true, func(s *rig.Sale, call driver.Call) (driver.Samples, driver.Window) {
			calls, frozen := throughFreeze(ctx, s, call, b.warmUp(), freeze)
			paced = append(paced, calls)
			return calls, frozen
		}},
	} {
		if err := b.compareIntakes(ctx, db); err != nil {
			return err
		}
	}
	b.report(keptPace(paced...)...)
	b.note("On the fast and the slowed database, %d callers share %d orders.", crowd, orders)
	b.note("On the frozen one, %d orders arrive each second, for %s before and after a freeze of %s. Its rate is that during the freeze.",
		frozenRate, b.warmUp(), freeze)
	b.note("The last result is timed from the first call until MySQL is seen to hold a result for every token. " +
		"Failed calls are not repeated, and have none.")
	return nil
}

// throughFreeze makes calls at a fixed rate before, during and after a freeze of the
// database. It returns the calls and the window of the freeze.
func throughFreeze(
	ctx context.Context, s *rig.Sale, call driver.Call, margin, freeze time.Duration,
) (calls driver.Samples, frozen driver.Window) {
	start := time.Now()
	var wg sync.WaitGroup
	wg.Go(func() {
		calls = driver.Open(ctx, start, driver.Schedule{{Rate: frozenRate, Length: freeze + 2*margin}}, maxOutstanding, call)
	})
	_ = driver.SleepUntil(ctx, start.Add(margin)) // the caller's next step reports an interruption
	s.Proxy.Freeze()
	frozen.From = time.Now()
	_ = driver.SleepUntil(ctx, frozen.From.Add(freeze))
	frozen.To = time.Now()
	s.Proxy.Thaw()
	wg.Wait()
	return calls, frozen
}

func (b *bench) compareIntakes(ctx context.Context, db database) error {
	runs := make([]struct{ rates, p99s, failed, lastResults, accepted []float64 }, len(intakes))
	for round, i := range b.turns(len(intakes)) {
		in, r := intakes[i], &runs[i]
		err := b.sale(ctx, rig.Setup{Proxy: db.proxy, Hot: in.hot}, func(s *rig.Sale) error {
			call := func(ctx context.Context) error { return in.call(s.Buyers, ctx) }
			warmUp := driver.Total(ctx, crowd, 2*crowd, call)
			if _, err := s.Settle(ctx); err != nil {
				return err
			}
			start := time.Now()
			calls, w := db.load(s, call)
			settled, err := s.Settle(ctx)
			if err != nil {
				return err
			}
			r.rates = append(r.rates, calls.Goodput(w))
			r.p99s = append(r.p99s, results.Millis(calls.Only(driver.OK).Latency(99)))
			r.failed = append(r.failed, float64(len(calls.Except(driver.OK))))
			r.lastResults = append(r.lastResults, results.Millis(settled.Sub(start)))
			b.progress("%s, round %d of %d: %s had %s", db.name, round+1, b.Rounds, in.name, calls.Outcomes())
			if !in.hot {
				return nil
			}
			accepted, err := acceptedByRedis(ctx, s)
			r.accepted = append(r.accepted, 100*accepted/float64(len(warmUp)+len(calls)))
			return err
		})
		if err != nil {
			return fmt.Errorf("%s, %s: %w", db.name, in.name, err)
		}
	}
	for i, in := range intakes {
		name, r := db.name+": "+in.name, runs[i]
		b.report(
			results.Median(name+", answered", r.rates, results.PerSecond),
			results.Median(name+", p99", r.p99s, results.Milliseconds),
			results.Median(name+", failed calls", r.failed, results.Plain),
			results.Median(name+", last result", r.lastResults, results.Milliseconds),
		)
		if in.hot {
			b.report(results.Median(name+", accepted there", r.accepted, results.Percent))
		}
	}
	return nil
}

// acceptedByRedis returns how many orders Redis accepted. Zero is an error, because a
// replica that can't use Redis falls back to MySQL without telling its callers.
func acceptedByRedis(ctx context.Context, s *rig.Sale) (float64, error) {
	metrics, err := s.Servers[0].Metrics(ctx)
	if err != nil {
		return 0, err
	}
	if n := metrics.Sum("stockshard_hot_offers_total", `verdict="accepted"`); n > 0 {
		return n, nil
	}
	return 0, errors.New("the replica accepted no order in Redis")
}
