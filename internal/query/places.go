package query

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/sale"
)

// placeInterval is how often a watcher's place in the queue is worked out again.
const placeInterval = 500 * time.Millisecond

// cachedPlaces are one reading of an event's queue.
type cachedPlaces struct {
	places     *sale.Places
	freshUntil time.Time
}

func newPlacesCache() *otter.Cache[string, cachedPlaces] {
	return otter.Must(&otter.Options[string, cachedPlaces]{
		MaximumWeight: 2_000_000,
		Weigher:       func(_ string, c cachedPlaces) uint32 { return uint32(100 + c.places.Len()) },
	})
}

// Place estimates a queued order's place in the queue, and is 0 for any other order. All callers
// share one reading of the queue. If a new reading is slow, the previous one is used.
func (q *Reservations) Place(ctx context.Context, eventID string, r *sale.Reservation) int64 {
	if r.State != sale.Queued {
		return 0
	}
	cached, _ := q.places.GetIfPresent(eventID)
	if time.Now().After(cached.freshUntil) {
		load := q.placeLoads.Start(eventID, func() (cachedPlaces, error) { return q.loadPlaces(eventID) })
		if loaded, err := load.WaitFor(ctx, cached.patience()); err == nil {
			cached = loaded
		}
	}
	if cached.places == nil {
		return 1
	}
	return cached.places.Of(r)
}

// patience returns how long a reading that replaces c is worth waiting for.
func (c cachedPlaces) patience() time.Duration {
	switch {
	case c.places == nil: // Without a reading, even the last order of a long queue would be told that it is first.
		return background.Timeout
	case time.Since(c.freshUntil) < placeInterval/2: // The reading is recent, and waiting would delay a watcher's result.
		return 0
	}
	return Patience
}

func (q *Reservations) loadPlaces(eventID string) (loaded cachedPlaces, err error) {
	started := time.Now()
	err = q.jobs.Run(func(ctx context.Context) error {
		e, err := q.catalog.Get(ctx, eventID)
		if err == nil {
			loaded.places, err = q.store.Places(ctx, e)
		}
		return err
	})
	if err == nil {
		// A long queue is read less often, so that reading it takes a twentieth of a connection's time.
		loaded.freshUntil = time.Now().Add(min(10*time.Second, max(placeInterval/2, 20*time.Since(started))))
		q.places.Set(eventID, loaded)
	}
	return loaded, err
}
