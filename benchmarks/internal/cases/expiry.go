package cases

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func init() {
	register(Case{Name: "expiry", Summary: "5,000 holds that fall due as fast as they were taken", run: expiry})
}

func expiry(ctx context.Context, b *bench) error {
	const (
		holds    = 5000
		capacity = 3 * holds
		ttl      = 2 * time.Second
		giveUp   = 10 * time.Second
	)
	b.progress("%d holds of %s", holds, ttl)
	return b.sale(ctx, rig.Setup{Capacity: capacity}, func(s *rig.Sale) error {
		calls := driver.Total(ctx, crowd, holds, func(ctx context.Context) error { return s.HoldFor(ctx, ttl) })
		if err := allSucceeded(calls, holds); err != nil {
			return err
		}
		// Only availability is polled, because a call about an overdue hold could itself expire it.
		var available int64
		due := time.Now().Add(ttl)
		for next := due; available != capacity && next.Sub(due) < giveUp; next = next.Add(100 * time.Millisecond) {
			err := driver.SleepUntil(ctx, next)
			if err != nil {
				return err
			}
			if available, err = s.Available(ctx, rig.Event); err != nil {
				return err
			}
		}

		stored, err := s.Servers[0].Reservations(ctx, rig.Event)
		if err != nil {
			return err
		}
		lags, early := make([]time.Duration, len(stored)), 0
		for i, r := range stored {
			lags[i] = driver.Never
			if r.GetState() == pb.ReservationState_RESERVATION_STATE_EXPIRED {
				lags[i] = r.GetUpdateTime().AsTime().Sub(r.GetExpireTime().AsTime())
			}
			if lags[i] < 0 {
				early++
			}
		}
		b.report(
			results.Count("tickets back on sale", available).Exactly(capacity),
			results.Count("holds that expired early", early).Exactly(0).Guaranteed(),
			results.Time("median lag", driver.Percentile(lags, 50)),
			results.Time("longest lag", driver.Percentile(lags, 100)).Under(1000),
		)
		b.note("Lag is update_time - expire_time. update_time is when the expiry was decided, one commit before the stock is back.")
		return nil
	})
}
