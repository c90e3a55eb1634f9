package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/flight"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// A SeatCache has the seats of events, so that however many callers look, each event costs a few queries a second.
type SeatCache struct {
	store   *store.Store
	catalog *catalog.Catalog
	jobs    *background.Group

	entries *otter.Cache[seatsKey, cachedSeats]
	loads   flight.Group[cachedSeats]
}

type seatsKey struct {
	event     string
	fence     int64
	withHolds bool
}

type cachedSeats struct {
	store.Seats
	freshUntil time.Time
}

// NewSeatCache returns an empty cache.
func NewSeatCache(s *store.Store, c *catalog.Catalog, jobs *background.Group) *SeatCache {
	const maxEvents = 1000
	entries := otter.Must(&otter.Options[seatsKey, cachedSeats]{MaximumSize: maxEvents})
	return &SeatCache{store: s, catalog: c, jobs: jobs, entries: entries}
}

// Get returns the seats of a ticket or pool, and when they were read.
func (c *SeatCache) Get(ctx context.Context, eventID, id string, withHolds bool) (event.SeatMap, time.Time, error) {
	e, err := c.catalog.Get(ctx, eventID)
	for range attemptsWhileChanging {
		switch {
		case err != nil:
			return event.SeatMap{}, time.Time{}, err
		case e.Ticket(id) == nil && e.Pool(id) == nil:
			return event.SeatMap{}, time.Time{}, e.NoSuchTicket(id)
		case len(e.PlansOf(id)) == 0:
			return event.SeatMap{}, time.Time{}, reason.Invalid("id", "%q has no seats", id)
		}
		var seats cachedSeats
		if seats, err = c.recent(ctx, e, withHolds); err == nil {
			return e.SeatMap(id, seats.Free, seats.Held), seats.ReadTime, nil
		}
		if errors.Is(err, store.ErrChanged) {
			e, err = c.catalog.Reload(ctx, eventID)
		}
	}
	return event.SeatMap{}, time.Time{}, errChanged
}

// recent returns a fresh reading, or the one before if a new one is slow.
func (c *SeatCache) recent(ctx context.Context, e *event.Event, withHolds bool) (cachedSeats, error) {
	key := seatsKey{e.ID, e.Fence, withHolds}
	cached, _ := c.entries.GetIfPresent(key)
	if time.Now().Before(cached.freshUntil) {
		return cached, nil
	}
	load := c.loads.Start(fmt.Sprint(key), func() (loaded cachedSeats, err error) {
		started := time.Now()
		err = c.jobs.Run(func(ctx context.Context) (err error) {
			loaded.Seats, err = c.store.ReadSeats(ctx, e, withHolds)
			return err
		})
		if err == nil {
			// Many holds are read less often, so that reading them takes a tenth of a connection's time.
			loaded.freshUntil = started.Add(max(refreshAfter, 10*time.Since(started)))
			c.entries.Set(key, loaded)
		}
		return loaded, err
	})
	if time.Since(cached.freshUntil) > usableFor {
		return load.Wait(ctx)
	}
	if loaded, err := load.WaitFor(ctx, Patience); err == nil || errors.Is(err, store.ErrChanged) {
		return loaded, err
	}
	return cached, nil
}
