// Package query answers callers' reads: availability, reservations and places in the queue.
// It changes nothing.
package query

import (
	"context"
	"strconv"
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
// ask, an event costs a few queries a second.
type AvailabilityCache struct {
	catalog *catalog.Catalog
	budget  *admission.Budget
	jobs    *background.Group
	read    StockReader

	entries *otter.Cache[string, *Availability]
	loads   flight.Group[*Availability]
}

// NewAvailabilityCache returns an empty cache that loads through read.
func NewAvailabilityCache(c *catalog.Catalog, budget *admission.Budget, jobs *background.Group, read StockReader) *AvailabilityCache {
	return &AvailabilityCache{
		catalog: c, budget: budget, jobs: jobs, read: read,
		entries: otter.Must(&otter.Options[string, *Availability]{
			MaximumWeight: 200_000,
			Weigher:       func(_ string, a *Availability) uint32 { return uint32(1 + len(a.Tickets)) },
		}),
	}
}

// Get returns what is left of an event's tickets.
func (c *AvailabilityCache) Get(ctx context.Context, eventID string) (*Availability, error) {
	e, err := c.catalog.Get(ctx, eventID)
	if err != nil {
		return nil, err
	}
	cached, age := c.cached(e)
	switch {
	case age < refreshAfter:
		return cached, nil
	case age >= usableFor:
		return c.Load(e).Wait(ctx)
	case c.budget.UnderPressure():
		if age > refreshAfterUnderPressure {
			c.Load(e)
		}
		return cached, nil
	case age < freshFor:
		c.Load(e)
		return cached, nil
	}
	loaded, err := c.Load(e).WaitFor(ctx, Patience)
	if err != nil && reason.Of(err) != reason.EventNotFound {
		return cached, nil
	}
	return loaded, err
}

// cached returns an event's cached figures and their age. Figures from before a change of settings
// count as too old to use.
func (c *AvailabilityCache) cached(e *event.Event) (a *Availability, age time.Duration) {
	a, ok := c.entries.GetIfPresent(e.ID)
	if !ok || a.fence < e.Fence {
		return nil, usableFor
	}
	return a, time.Since(a.loadedAt)
}

// Load starts to load an event's figures, or joins a load that is running for the same settings.
func (c *AvailabilityCache) Load(e *event.Event) *flight.Load[*Availability] {
	return c.loads.Start(e.ID+"@"+strconv.FormatInt(e.Fence, 10), func() (*Availability, error) {
		var stock Stock
		err := c.jobs.Run(func(ctx context.Context) (err error) {
			stock, err = c.read(ctx, e)
			return err
		})
		if err != nil {
			return nil, err
		}
		a := &Availability{
			Tickets: stock.Event.Availability(stock.Left, stock.ReadTime), ReadTime: stock.ReadTime,
			fence: stock.Event.Fence, loadedAt: stock.LoadedAt,
		}
		c.entries.Set(e.ID, a)
		return a, nil
	})
}
