package engine

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/feed"
	"github.com/stockshard/stockshard/internal/flight"
	"github.com/stockshard/stockshard/internal/sale"
)

// placeInterval is how often a place in line is worked out again, at most.
const placeInterval = 500 * time.Millisecond

// Watch passes a reservation's state to emit, then each change, and each new place in
// line. It returns once the reservation can change no more.
func (e *Engine) Watch(ctx context.Context, eventID, id string, emit func(r *sale.Reservation, place int64) error) error {
	ev, err := e.catalog.Get(ctx, eventID)
	if err != nil {
		return err
	}
	watch, err := e.feed.Watch(eventID, id)
	if err != nil {
		return err
	}
	defer watch.Close()

	current, err := e.watchAccepted(ctx, ev, id, watch, emit)
	if err != nil {
		return err
	}
	var place int64
	if current != nil {
		place = e.Place(ctx, eventID, current)
		if err := emit(current, place); err != nil {
			return err
		}
	}
	for current == nil || !current.Final() {
		var tick <-chan time.Time
		if place > 0 {
			tick = time.After(placeInterval)
		}
		next, err := watch.Next(ctx, tick)
		if err != nil {
			return err
		}
		if next != nil {
			current = next
		}
		if now := e.Place(ctx, eventID, current); next != nil || now != place {
			place = now
			if err := emit(current, place); err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadChanges passes an event's changes to emit, from a cursor on, until ctx ends.
func (e *Engine) ReadChanges(ctx context.Context, eventID string, from feed.Cursor, emit func(*sale.Reservation, feed.Cursor) error) error {
	if _, err := e.catalog.Get(ctx, eventID); err != nil {
		return err
	}
	return e.feed.Read(ctx, eventID, from, emit)
}

type placeCache struct {
	entries *otter.Cache[string, placeEntry]
	loads   flight.Group[placeEntry]
}

type placeEntry struct {
	places     *sale.Places
	freshUntil time.Time
}

func newPlaceCache() *placeCache {
	return &placeCache{entries: otter.Must(&otter.Options[string, placeEntry]{
		MaximumWeight: 2_000_000,
		Weigher:       func(_ string, e placeEntry) uint32 { return uint32(100 + e.places.Len()) },
	})}
}

// Place estimates a queued order's place in line, and is 0 for any other. All who ask
// share one reading of the line. If that is late, an older one serves.
func (e *Engine) Place(ctx context.Context, eventID string, r *sale.Reservation) int64 {
	if r.State != sale.Queued {
		return 0
	}
	entry, _ := e.places.entries.GetIfPresent(eventID)
	if time.Now().After(entry.freshUntil) {
		load := e.places.loads.Start(eventID, func() (placeEntry, error) { return e.loadPlaces(eventID) })
		wait := patience
		if entry.places == nil { // or the last in a long line would be told that it is first
			wait = attemptTimeout
		} else if time.Since(entry.freshUntil) < placeInterval/2 {
			wait = 0 // a crowd's results must not wait behind their places
		}
		if loaded, err := load.WaitFor(ctx, wait); err == nil {
			entry = loaded
		}
	}
	if entry.places == nil {
		return 1
	}
	return entry.places.Of(r)
}

func (e *Engine) loadPlaces(eventID string) (entry placeEntry, err error) {
	started := time.Now()
	err = e.guarded(func(ctx context.Context) error {
		ev, err := e.catalog.Get(ctx, eventID)
		if err == nil {
			entry.places, err = e.store.Places(ctx, ev)
		}
		return err
	})
	if err == nil {
		// A long line is read less often, so that it takes a twentieth of a connection.
		entry.freshUntil = time.Now().Add(min(10*time.Second, max(placeInterval/2, 20*time.Since(started))))
		e.places.entries.Set(eventID, entry)
	}
	return entry, err
}
