// Package query answers callers' reads: availability, seats, reservations, places in the queue and changes.
// It changes no event or order.
package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/stockshard/stockshard/internal/admission"
	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/flight"
	"github.com/stockshard/stockshard/internal/reason"
)

// The age of cached figures decides what a reader gets.
const (
	// Figures older than this are still served, but start a load in the background.
	refreshAfter              = 250 * time.Millisecond
	refreshAfterInLargeEvent  = 750 * time.Millisecond // A crowd may keep every one of its pages in use.
	refreshAfterUnderPressure = 2 * time.Second
	// Figures older than this are served only while writes are under pressure, or if a load is
	// slow.
	freshFor = 900 * time.Millisecond
	// Figures older than this are never served.
	usableFor = 30 * time.Second
)

// Patience is how long a reader that has an older answer to give waits for a newer one.
const Patience = 250 * time.Millisecond

// Availability is what was left of an event's tickets at one instant.
type Availability struct {
	Tickets  []event.Availability
	ReadTime time.Time // by the database's clock

	fence    int64
	loadedAt time.Time
}

// Stale reports whether the figures are older than callers normally get.
func (a *Availability) Stale() bool { return time.Since(a.loadedAt) > time.Second }

// An AvailabilityCache is refreshed in the background as it is read. However many callers
// ask, each page of an event costs a few queries a second.
type AvailabilityCache struct {
	catalog *catalog.Catalog
	budget  *admission.Budget
	jobs    *background.Group
	read    StockReader

	entries *otter.Cache[pageKey, *Availability]
	loads   flight.Group[*Availability]
}

type pageKey struct {
	event string
	no    int
}

// NewAvailabilityCache returns an empty cache that loads through read.
func NewAvailabilityCache(c *catalog.Catalog, budget *admission.Budget, jobs *background.Group, read StockReader) *AvailabilityCache {
	return &AvailabilityCache{
		catalog: c, budget: budget, jobs: jobs, read: read,
		entries: otter.Must(&otter.Options[pageKey, *Availability]{
			MaximumWeight: 200_000,
			Weigher:       func(_ pageKey, a *Availability) uint32 { return uint32(1 + len(a.Tickets)) },
		}),
	}
}

// Get returns what is left of those of some tickets that an event has, in the order given, or of all its tickets.
func (c *AvailabilityCache) Get(ctx context.Context, eventID string, tickets ...string) (a *Availability, err error) {
	for range attemptsWhileChanging {
		var e *event.Event
		if e, err = c.catalog.Get(ctx, eventID); err != nil {
			return nil, err
		}
		if a, err = c.getPages(ctx, e.Pages(tickets...)); !errors.Is(err, errChanged) {
			break
		}
	}
	if err != nil || len(tickets) == 0 {
		return a, err
	}
	return a.only(tickets), nil
}

// getPages joins the figures of several pages. The result is as old as the oldest.
func (c *AvailabilityCache) getPages(ctx context.Context, pages []event.Page) (*Availability, error) {
	if len(pages) == 1 {
		return c.getPage(ctx, pages[0])
	}
	joined := &Availability{loadedAt: time.Now()}
	for _, page := range pages {
		a, err := c.getPage(ctx, page)
		if err != nil {
			return nil, err
		}
		if joined.Tickets == nil || a.loadedAt.Before(joined.loadedAt) {
			joined.ReadTime, joined.loadedAt = a.ReadTime, a.loadedAt
		}
		joined.Tickets = append(joined.Tickets, a.Tickets...)
	}
	return joined, nil
}

func (a *Availability) only(tickets []string) *Availability {
	places := make(map[string]int, len(tickets))
	for i, id := range slices.Backward(tickets) {
		places[id] = i + 1
	}
	some := *a
	some.Tickets = nil
	for _, t := range a.Tickets {
		if places[t.Ticket] > 0 {
			some.Tickets = append(some.Tickets, t)
		}
	}
	slices.SortFunc(some.Tickets, func(x, y event.Availability) int { return places[x.Ticket] - places[y.Ticket] })
	return &some
}

func (c *AvailabilityCache) getPage(ctx context.Context, page event.Page) (*Availability, error) {
	cached, age := c.cached(page)
	switch {
	case age < refreshAfter, page.OfMany && age < refreshAfterInLargeEvent:
		return cached, nil
	case age >= usableFor:
		return c.load(page).Wait(ctx)
	case c.budget.UnderPressure():
		if age > refreshAfterUnderPressure {
			c.load(page)
		}
		return cached, nil
	case age < freshFor:
		c.load(page)
		return cached, nil
	}
	loaded, err := c.load(page).WaitFor(ctx, Patience)
	if err != nil && reason.Of(err) != reason.EventNotFound && !errors.Is(err, errChanged) {
		return cached, nil
	}
	return loaded, err
}

// cached returns a page's cached figures and their age. Figures from under other settings count as too old to use.
func (c *AvailabilityCache) cached(page event.Page) (a *Availability, age time.Duration) {
	a, ok := c.entries.GetIfPresent(pageKey{page.ID, page.No})
	if !ok || a.fence != page.Fence {
		return nil, usableFor
	}
	return a, time.Since(a.loadedAt)
}

// Preload starts to load an event's figures, or the first page of a large event's.
func (c *AvailabilityCache) Preload(e *event.Event) { c.load(e.Pages()[0]) }

// Forget drops the figures that depend on some resources, so that this replica shows an adjustment at once.
func (c *AvailabilityCache) Forget(e *event.Event, resources []string) {
	for _, id := range resources {
		for _, page := range e.Pages(e.TicketsOn(id)...) {
			c.entries.Invalidate(pageKey{e.ID, page.No})
		}
	}
}

// load starts to load a page's figures, or joins a load that is running for the same settings.
func (c *AvailabilityCache) load(page event.Page) *flight.Load[*Availability] {
	return c.loads.Start(fmt.Sprint(page.ID, " ", page.No, page.Fence), func() (*Availability, error) {
		var stock Stock
		err := c.jobs.Run(func(ctx context.Context) (err error) {
			stock, err = c.read(ctx, page)
			return err
		})
		if err != nil {
			return nil, err
		}
		a := &Availability{page.Availability(stock.Counts, stock.ReadTime), stock.ReadTime, page.Fence, stock.LoadedAt}
		c.entries.Set(pageKey{page.ID, page.No}, a)
		return a, nil
	})
}
