package cases

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

const (
	// crowd is the usual number of callers in a closed loop, where each caller
	// waits for its answer before it calls again.
	crowd = 300
	// maxOutstanding bounds the unanswered calls of a load with a fixed rate. It is more
	// than a replica admits, so that the service sheds load before the driver does.
	maxOutstanding = 30_000
	// prompt is the longest that a buyer should wait.
	prompt = 250 * time.Millisecond
	// flat is the largest [driver.Growth] that still counts as noise.
	flat = 1.1
)

// closedLoop measures holds from a number of callers, after a warm-up.
func closedLoop(ctx context.Context, s *rig.Sale, callers int, warmUp, length time.Duration) rig.Throughput {
	return throughput(ctx, callers, warmUp, length, s.Hold)
}

// throughput measures any call in a closed loop. The rate leaves out the warm-up, but the
// count of errors includes it.
func throughput(ctx context.Context, callers int, warmUp, length time.Duration, call driver.Call) rig.Throughput {
	w := driver.During(time.Now().Add(warmUp), length)
	return summarize(driver.Closed(ctx, callers, w.To, call), w)
}

func summarize(calls driver.Samples, w driver.Window) rig.Throughput {
	timed := calls.Only(driver.OK).DueIn(w)
	return rig.Throughput{
		Rate: calls.Goodput(w), P50: timed.Latency(50), P99: timed.Latency(99),
		Successes: len(calls.Only(driver.OK)), Errors: len(calls.Except(driver.OK)), Shed: len(calls.Only(driver.Overloaded)),
	}
}

// slowPeak measures the most purchases a second that the slow database allows.
func (b *bench) slowPeak(ctx context.Context) (peak float64, err error) {
	var busy float64
	err = b.sale(ctx, rig.Setup{Proxy: true}, func(s *rig.Sale) error {
		db := s.SlowDown()
		for _, callers := range []int{crowd, 2 * crowd} {
			start, before := time.Now(), db.Busy()
			t := closedLoop(ctx, s, callers, b.warmUp(), b.Length)
			b.progress("the slowed database gives %d callers %.0f purchases a second", callers, t.Rate)
			if t.Rate > peak {
				peak, busy = t.Rate, float64(db.Busy()-before)/float64(time.Since(start))
			}
		}
		if peak == 0 {
			return errors.New("no purchase succeeded on the slowed database")
		}
		return nil
	})
	b.report(
		results.Number("peak purchases on the slowed database", peak, results.PerSecond),
		// If the database was often idle, something else limited the peak, and figures
		// given as a share of that peak would look too good.
		results.Share("its capacity in use at that peak", busy, 1).AtLeast(90),
	)
	return peak, err
}

// holdSome places n orders, for a case to look up.
func holdSome(ctx context.Context, s *rig.Sale, n int) ([]rig.Order, error) {
	orders := make([]rig.Order, n)
	var placed atomic.Int64
	calls := driver.Total(ctx, crowd, n, func(ctx context.Context) error {
		o := s.NewOrder()
		orders[placed.Add(1)-1] = o
		return s.HoldOrder(ctx, o)
	})
	return orders, allSucceeded(calls, n)
}

// allSucceeded checks the n calls that set a case up.
func allSucceeded(calls driver.Samples, n int) error {
	if len(calls.Only(driver.OK)) != n {
		return fmt.Errorf("the case needs %d calls to succeed, and got: %s", n, calls.Outcomes())
	}
	return nil
}

// keptPace shows whether the driver offered the load that a case claims. If not, the
// case has measured the machine and not the service.
func keptPace(streams ...driver.Samples) []results.Figure {
	calls := slices.Concat(streams...)
	return []results.Figure{
		results.Count("driver: calls not sent", len(calls.Only(driver.Unsent))).Exactly(0),
		results.Time("driver: p99 of delay in sending", calls.Lateness(99)).Under(50),
	}
}

// levelsOff reports a series, which should have stopped growing by its last third.
func levelsOff(what string, series []float64, unit results.Unit) []results.Figure {
	return []results.Figure{
		results.Number(what+", highest", slices.Max(series), unit).From(series),
		results.Number(what+", last third against before", driver.Growth(series), results.Times).Under(flat),
	}
}
