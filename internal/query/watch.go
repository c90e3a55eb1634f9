package query

import (
	"cmp"
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/background"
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
	w := &placeWatch{Reservations: q, eventID: eventID, feed: watch, current: current}
	w.updatePlace(ctx, background.Timeout)
	for {
		if err := emit(w.current, w.place); err != nil || w.current.Final() {
			return err
		}
		if err := w.awaitChange(ctx); err != nil {
			return err
		}
	}
}

// A placeWatch follows one reservation, and its place in the queue.
type placeWatch struct {
	*Reservations
	eventID string
	feed    *feed.Watch

	current *sale.Reservation
	place   int64
	// position is the order's, once it is known. A change from the feed doesn't have it.
	position int64
}

// awaitChange returns once the reservation has a new version, or a new place in the queue.
func (w *placeWatch) awaitChange(ctx context.Context) error {
	for {
		var tick <-chan time.Time
		if w.current.State == sale.Queued {
			tick = time.After(placeInterval)
		}
		next, err := w.feed.Next(ctx, tick)
		if err != nil {
			return err
		}
		before := w.place
		w.current = cmp.Or(next, w.current)
		w.updatePlace(ctx, placeInterval) // A watcher that waits long for its place gets its result late.
		if next != nil || w.place != before {
			return nil
		}
	}
}

// updatePlace leaves the place at 0 if it can't be had within patience. The next tick tries again.
func (w *placeWatch) updatePlace(ctx context.Context, patience time.Duration) {
	if w.current.State != sale.Queued {
		w.place = 0
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	w.position = cmp.Or(w.current.Position, w.position)
	if w.position == 0 {
		if stored, err := w.Get(ctx, w.eventID, w.current.ID); err == nil {
			w.position = stored.Position
		}
	}
	order := *w.current // Other watchers share the original.
	order.Position = w.position
	// A reading that lacks the order changes nothing. Either the order has yet to get a place, or it
	// has just left the queue, and the feed is about to say so.
	switch places := w.recentPlaces(ctx, w.eventID); {
	case places == nil:
		w.place = 0
	case places.Has(&order):
		w.place = places.Of(&order)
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

// PullChanges gives a consumer a page of the changes of all events.
func (q *Reservations) PullChanges(ctx context.Context, pull feed.Pull) (feed.Page, error) {
	done, err := q.awaitReader(ctx)
	if err != nil {
		return feed.Page{}, err
	}
	defer done()
	return q.feed.Pull(ctx, pull)
}
