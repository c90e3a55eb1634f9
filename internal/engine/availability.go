package engine

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/flight"
	"github.com/stockshard/stockshard/internal/hot"
	"github.com/stockshard/stockshard/internal/reason"
)

const (
	refreshAfter        = 250 * time.Millisecond
	pressedRefreshAfter = 2 * time.Second
	freshFor            = 900 * time.Millisecond
	// Older figures serve while the database is pressed, or slower than patience.
	usableFor = 30 * time.Second
	patience  = 250 * time.Millisecond
	// warmAhead of an opening, its availability is kept loaded.
	warmAhead = 5 * time.Second
)

// Availability is what was left of an event's tickets at one instant.
type Availability struct {
	Tickets  []event.Availability
	ReadTime time.Time // by the database's clock

	fence    int64
	loadedAt time.Time
}

// Stale reports whether the figures are older than callers normally get.
func (a *Availability) Stale() bool { return time.Since(a.loadedAt) > time.Second }

type availabilityCache struct {
	entries *otter.Cache[string, *Availability]
	loads   flight.Group[*Availability]
}

func newAvailabilityCache() *availabilityCache {
	return &availabilityCache{entries: otter.Must(&otter.Options[string, *Availability]{
		MaximumWeight: 200_000,
		Weigher:       func(_ string, a *Availability) uint32 { return uint32(1 + len(a.Tickets)) },
	})}
}

// Availability answers from a cache that is refreshed behind its readers' backs.
// However many ask, an event costs a few queries a second.
func (e *Engine) Availability(ctx context.Context, eventID string) (*Availability, error) {
	ev, err := e.catalog.Get(ctx, eventID)
	if err != nil {
		return nil, err
	}
	cached, age := e.cachedAvailability(ev)
	switch {
	case age < refreshAfter:
		return cached, nil
	case age >= usableFor:
		return e.loadAvailability(ev).Wait(ctx)
	case e.budget.Pressed():
		if age > pressedRefreshAfter {
			e.loadAvailability(ev)
		}
		return cached, nil
	case age < freshFor:
		e.loadAvailability(ev)
		return cached, nil
	}
	loaded, err := e.loadAvailability(ev).WaitFor(ctx, patience)
	if err != nil && reason.Of(err) != reason.EventNotFound {
		return cached, nil
	}
	return loaded, err
}

// cachedAvailability counts figures from before a change of settings as too old to use.
func (e *Engine) cachedAvailability(ev *event.Event) (a *Availability, age time.Duration) {
	a, ok := e.availability.entries.GetIfPresent(ev.ID)
	if !ok || a.fence < ev.Fence {
		return nil, usableFor
	}
	return a, time.Since(a.loadedAt)
}

// loadAvailability starts a load, or joins one that is running for the same settings.
func (e *Engine) loadAvailability(ev *event.Event) *flight.Load[*Availability] {
	return e.availability.loads.Start(ev.ID+"@"+strconv.FormatInt(ev.Fence, 10), func() (a *Availability, err error) {
		err = e.guarded(func(ctx context.Context) (err error) {
			a, err = e.readAvailability(ctx, ev)
			return err
		})
		if err == nil {
			e.availability.entries.Set(ev.ID, a)
		}
		return a, err
	})
}

func (e *Engine) readAvailability(ctx context.Context, ev *event.Event) (*Availability, error) {
	if e.redis != nil {
		if shared, age, ok := e.redis.Availability(ctx, ev); ok {
			return newAvailability(ev, shared, time.Now().Add(-age)), nil
		}
	}
	const attempts = 10
	for range attempts {
		started := time.Now()
		snapshot, err := e.store.ReadStock(ctx, ev)
		if err != nil {
			return nil, err
		}
		if snapshot.Fence == ev.Fence {
			read := hot.Availability{Stock: snapshot.Totals(), ReadTime: snapshot.Now}
			if e.redis != nil && time.Since(started) < refreshAfter {
				e.redis.ShareAvailability(ctx, ev, read)
			}
			return newAvailability(ev, read, started), nil
		}
		if ev, err = e.catalog.Reload(ctx, ev.ID); err != nil {
			return nil, err
		}
	}
	return nil, reason.Errorf(reason.Overloaded, "the event's settings keep changing; try again")
}

func newAvailability(ev *event.Event, read hot.Availability, loadedAt time.Time) *Availability {
	return &Availability{Tickets: ev.Availability(read.Stock, read.ReadTime), ReadTime: read.ReadTime, fence: ev.Fence, loadedAt: loadedAt}
}

// refresh follows other replicas' changes, and gets ready for sales that are about
// to open. Buyers don't depend on it: a batch performs any release that is due.
func (e *Engine) refresh(ctx context.Context) error {
	now, upcoming, err := e.catalog.Refresh(ctx)
	for _, ev := range upcoming {
		if ev.ReleaseDue(now) {
			e.releaseSoon(ev.ID)
		} else if ev.OpensBetween(now.Add(-time.Second), now.Add(warmAhead)) {
			e.loadAvailability(ev)
		}
	}
	return err
}

// releaseSoon performs a due release without making the caller wait for its locks.
func (e *Engine) releaseSoon(eventID string) {
	if _, running := e.releasing.LoadOrStore(eventID, true); running {
		return
	}
	e.background.Go(func() {
		defer e.releasing.Delete(eventID)
		err := e.guarded(func(ctx context.Context) error { return e.releaseDue(ctx, eventID) })
		if err != nil && !errors.Is(err, context.Canceled) {
			e.complain("could not perform a daily release", err, "event", eventID)
		}
	})
}
