package cases

import (
	"context"
	"sync"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
	"github.com/stockshard/stockshard/benchmarks/internal/results"
	"github.com/stockshard/stockshard/benchmarks/internal/rig"
)

func init() {
	register(Case{Name: "waiters", Summary: "selling beside thousands of waiters who each want another basket", run: waiters})
}

func waiters(ctx context.Context, b *bench) error {
	none := &entry{name: "no waiters", load: b.holds(crowd)}
	same := &entry{name: "16,000 waiters for the event's other tickets", load: b.besideWaiters(rig.Event, 16_000, 0)}
	other := &entry{name: "8,000 waiters for another event, 3,000 of them watched", load: b.besideWaiters("other", 8000, 3000)}
	if err := b.race(ctx, none, same, other); err != nil {
		return err
	}
	b.report(results.Share("with waiters in the same event", same.rate(), none.rate()))
	b.report(results.Share("with watched waiters in another event", other.rate(), none.rate()))
	b.note("The processor time includes that of filling the queue.")
	return nil
}

// besideWaiters fills an event's queue, watches some of its orders, and then measures holds of the sale's own ticket.
func (b *bench) besideWaiters(event string, waiters, watched int) load {
	return func(ctx context.Context, s *rig.Sale) (t rig.Throughput, _ error) {
		if err := s.AddSoldOut(ctx, event); err != nil {
			return t, err
		}
		orders := make(chan rig.Order, waiters)
		joins := driver.Total(ctx, crowd, waiters, func(ctx context.Context) error {
			o, err := s.JoinForSoldOut(ctx, event)
			orders <- o
			return err
		})
		if err := allSucceeded(joins, waiters); err != nil {
			return t, err
		}
		var streams sync.WaitGroup
		defer streams.Wait()
		watching, hangUp := context.WithTimeout(ctx, 2*b.Length+time.Minute)
		defer hangUp()
		watches := driver.Total(watching, crowd, watched, func(ctx context.Context) error {
			follow, err := s.WatchQueued(ctx, <-orders)
			if err == nil {
				streams.Go(follow)
			}
			return err
		})
		if err := allSucceeded(watches, watched); err != nil {
			return t, err
		}
		return b.holds(crowd)(ctx, s)
	}
}
