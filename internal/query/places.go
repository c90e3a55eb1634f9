package query

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/sale"
)

const (
	// placeInterval is how often a watcher's place in the queue is worked out again.
	placeInterval = 500 * time.Millisecond
	// maxStaleness is how long a reading of the queue still serves after it should have been replaced.
	maxStaleness = 10 * time.Second
)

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

// Place estimates a queued order's place in the queue. It is 0 unless a recent reading of the queue
// has the order, because any guess would put it too far forward.
func (q *Reservations) Place(ctx context.Context, eventID string, r *sale.Reservation) int64 {
	if r.State != sale.Queued {
		return 0
	}
	if places := q.recentPlaces(ctx, eventID); places != nil && places.Has(r) {
		return places.Of(r)
	}
	return 0
}

// recentPlaces returns nil if the queue can't be read. All who ask share one reading, and if a new
// reading is slow, the one before it serves.
func (q *Reservations) recentPlaces(ctx context.Context, eventID string) *sale.Places {
	cached, _ := q.places.GetIfPresent(eventID)
	if time.Since(cached.freshUntil) > maxStaleness {
		cached = cachedPlaces{}
	}
	if time.Now().After(cached.freshUntil) {
		load := q.placeLoads.Start(eventID, func() (cachedPlaces, error) { return q.loadPlaces(eventID) })
		if loaded, err := load.WaitFor(ctx, cached.patience()); err == nil {
			cached = loaded
		}
	}
	return cached.places
}

// patience returns how long a reading that replaces c is worth waiting for.
func (c cachedPlaces) patience() time.Duration {
	switch {
	case c.places == nil: // A caller who asks only once would get no place at all.
		return background.Timeout
	case time.Since(c.freshUntil) < placeInterval/2: // A watcher that waits for its place gets its result late.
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
