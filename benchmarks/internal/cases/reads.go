package cases

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "reads", Summary: "what reads of availability, and of unknown events, cost the database", run: reads})
}

func reads(ctx context.Context, b *bench) error {
	const (
		capacity = 10_000
		rate     = 10_000
	)
	// 100,000 reads, unless the runs are too short for so many.
	schedule := driver.Schedule{{Rate: rate, Length: min(10*time.Second, 2*b.Length)}}
	return b.sale(ctx, rig.Setup{Capacity: capacity}, func(s *rig.Sale) error {
		if _, err := holdSome(ctx, s, 1000); err != nil {
			return err
		}
		left := capacity - s.Acknowledged()
		var streams []driver.Samples
		for _, kind := range []struct {
			name string
			want driver.Outcome
			call driver.Call
		}{
			{"availability", driver.OK, func(ctx context.Context) error {
				n, err := s.Available(ctx, rig.Event)
				if err == nil && n != left {
					return fmt.Errorf("%d are available, not %d", n, left)
				}
				return err
			}},
			{"unknown events", driver.EventNotFound, func(ctx context.Context) error {
				_, err := s.Available(ctx, strconv.FormatUint(rand.Uint64(), 36))
				return err
			}},
		} {
			b.progress("%s, %d times", kind.name, schedule.Calls())
			before, err := b.rig.Queries(ctx)
			if err != nil {
				return err
			}
			calls := driver.Open(ctx, time.Now(), schedule, maxOutstanding, kind.call)
			after, err := b.rig.Queries(ctx)
			if err != nil {
				return err
			}
			b.report(
				results.Count(kind.name+": right answers", len(calls.Only(kind.want))).Exactly(float64(schedule.Calls())),
				results.Count(kind.name+": queries", after-before).Under(float64(schedule.Calls())/100),
				results.Time(kind.name+": p99", calls.Only(kind.want).Latency(99)),
			)
			b.note("Answers for %s: %s.", kind.name, calls.Outcomes())
			streams = append(streams, calls)
		}
		b.report(keptPace(streams...)...)
		b.note("Reads arrive at %d a second. Queries are MySQL's own count, with the replica's background work.", rate)
		return nil
	})
}
