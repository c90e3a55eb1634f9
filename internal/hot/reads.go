package hot

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
)

const (
	// lostCheckInterval is how often a watch makes sure that Redis still has its order.
	lostCheckInterval = 500 * time.Millisecond
	// lostAfter is how long Redis may fail to answer before a watch tells its caller to submit
	// again.
	lostAfter = 1500 * time.Millisecond
)

// Get reads a reservation that may be only in Redis. It prefers MySQL's answer, because an order
// stays in the log for a moment after it is stored, but it doesn't wait for a stalled MySQL.
func (l *Layer) Get(ctx context.Context, eventID, id string) (*sale.Reservation, error) {
	e, err := l.catalog.Get(ctx, eventID)
	if err != nil {
		return nil, err
	}
	var logged *order
	if e.WasHot {
		logged = l.find(e, id).logged
	}
	if logged == nil { // An order leaves the log only after it is stored, so none can be missed.
		return l.reservations.Get(ctx, eventID, id)
	}
	ctx, cancel := context.WithTimeout(ctx, query.Patience)
	defer cancel()
	if r, err := l.reservations.Get(ctx, eventID, id); err == nil {
		return r, nil
	}
	return logged.reservation(), nil
}

// Watch follows a reservation that may at first be only in Redis.
func (l *Layer) Watch(ctx context.Context, eventID, id string, emit query.Emit) error {
	e, err := l.catalog.Get(ctx, eventID)
	if err != nil {
		return err
	}
	if !e.WasHot {
		return l.reservations.Watch(ctx, eventID, id, emit)
	}
	return l.reservations.WatchFrom(ctx, eventID, id, emit, func(watch *feed.Watch) (*sale.Reservation, error) {
		return l.awaitStored(ctx, e, id, watch, emit)
	})
}

// awaitStored returns an order's first state in MySQL. If that is slow to come, it first emits the
// order as Redis has it.
func (l *Layer) awaitStored(ctx context.Context, e *event.Event, id string, watch *feed.Watch, emit query.Emit) (*sale.Reservation, error) {
	first, lastAnswer := l.find(e, id), time.Now()
	if !first.seen {
		return watch.Next(ctx, nil)
	}
	// The loop also waits for an order that has left the log, because it may have been stored just
	// after the watch first read MySQL. Most orders are stored within the first pause.
	unsent := first.logged
	for pause := query.Patience; ; pause = lostCheckInterval {
		r, err := watch.Next(ctx, time.After(pause))
		switch {
		case r != nil, reason.Of(err) == reason.EventNotFound:
			return r, err
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case unsent != nil:
			if err := emit(unsent.reservation(), 0); err != nil {
				return nil, err
			}
			unsent = nil
		case err == nil:
			found := l.find(e, id)
			if found.answered {
				lastAnswer = time.Now()
			}
			if found.logged != nil || (!found.answered && time.Since(lastAnswer) < lostAfter) {
				continue
			}
			// The order is not in the log. If MySQL doesn't have it either, Redis has lost it.
			if _, err := l.store.Reservation(ctx, e.ID, id); err != nil {
				return nil, err
			}
		}
	}
}
