package query

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/sale"
)

// Emit passes a reservation to its watcher, with its place in the queue, or 0 if it has none.
type Emit func(r *sale.Reservation, place int64) error

// Watch emits a reservation's state, then each change, and each new place in the queue. It
// returns once the reservation can change no more.
func (q *Reservations) Watch(ctx context.Context, eventID, id string, emit Emit) error {
	return q.WatchFrom(ctx, eventID, id, emit, func(watch *feed.Watch) (*sale.Reservation, error) { return watch.Next(ctx, nil) })
}

// WatchFrom is [Reservations.Watch], except that it calls first to get the reservation's first
// stored state.
func (q *Reservations) WatchFrom(
	ctx context.Context, eventID, id string, emit Emit, first func(*feed.Watch) (*sale.Reservation, error),
) error {
	if _, err := q.catalog.Get(ctx, eventID); err != nil {
		return err
	}
	watch, err := q.feed.Watch(eventID, id)
	if err != nil {
		return err
	}
	defer watch.Close()

	current, err := first(watch)
	if err != nil {
		return err
	}
	place := q.Place(ctx, eventID, current)
	for {
		if err := emit(current, place); err != nil || current.Final() {
			return err
		}
		if current, place, err = q.awaitChange(ctx, eventID, watch, current, place); err != nil {
			return err
		}
	}
}

// awaitChange returns once a reservation has a new version, or a new place in the queue.
func (q *Reservations) awaitChange(
	ctx context.Context, eventID string, watch *feed.Watch, r *sale.Reservation, place int64,
) (*sale.Reservation, int64, error) {
	for {
		var tick <-chan time.Time
		if place > 0 {
			tick = time.After(placeInterval)
		}
		next, err := watch.Next(ctx, tick)
		if err != nil {
			return nil, 0, err
		}
		if next != nil {
			return next, q.Place(ctx, eventID, next), nil
		}
		if now := q.Place(ctx, eventID, r); now != place {
			return r, now, nil
		}
	}
}

// ReadChanges passes an event's changes to emit, from a cursor on, until ctx ends.
func (q *Reservations) ReadChanges(
	ctx context.Context, eventID string, from feed.Cursor, emit func(*sale.Reservation, feed.Cursor) error,
) error {
	if _, err := q.catalog.Get(ctx, eventID); err != nil {
		return err
	}
	return q.feed.Read(ctx, eventID, from, emit)
}
