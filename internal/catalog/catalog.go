// Package catalog caches events' settings, and knows which events exist.
//
// No sale depends on the cache being current, because each batch checks its event's fence against
// the database.
package catalog

import (
	"context"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/flight"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	// RefreshInterval is how often [Catalog.Refresh] should be called.
	RefreshInterval = 500 * time.Millisecond

	maxTickets  = 200_000 // in all cached events together
	loadTimeout = 5 * time.Second
	// trustFor is how long after a refresh an id may be refused just because the index lacks it.
	trustFor = 4 * RefreshInterval
	// Loads share a pool of connections with the health check, and must leave one free for it.
	maxLoaders = 2
	// These bound how many ids that are not in the index may be looked up in the database.
	unlistedPerSecond, unlistedAtOnce = 2, 50
)

var errOutOfDate = reason.Errorf(reason.DatabaseUnavailable,
	"the database is unavailable, so the event could not be looked up; repeat the call with the same id")

// A Catalog is safe for concurrent use.
type Catalog struct {
	store   *store.Store
	events  *otter.Cache[string, *event.Event]
	loads   flight.Group[*event.Event]
	loaders chan struct{}
	// unlisted lets a few ids that are not in the index through to the database, so that an event
	// just created on another replica is normally found at once.
	unlisted *rate.Limiter

	listeners []func(eventID string)

	mu    sync.RWMutex // also orders changes to events
	index index
}

// New returns an empty catalog.
func New(s *store.Store) *Catalog {
	return &Catalog{
		store: s,
		events: otter.Must(&otter.Options[string, *event.Event]{
			MaximumWeight: maxTickets,
			Weigher:       func(_ string, e *event.Event) uint32 { return uint32(1 + len(e.Tickets) + len(e.Pools)) },
		}),
		loaders:  make(chan struct{}, maxLoaders),
		unlisted: rate.NewLimiter(unlistedPerSecond, unlistedAtOnce),
		index:    index{ids: make(map[string]struct{})},
	}
}

// Get returns an event, from the cache if possible. One that is being deleted is not found.
func (c *Catalog) Get(ctx context.Context, id string) (*event.Event, error) {
	if e, ok := c.events.GetIfPresent(id); ok && !e.Deleting {
		return e, nil
	}
	// The key differs from Reload's, because find may answer without asking the database.
	return c.await(ctx, "?"+id, id, func(ctx context.Context) (*event.Event, error) { return c.find(ctx, id) })
}

// find is [Catalog.load] for an id that a caller may have made up, so it limits how often the
// database is asked. Concurrent requests for one unknown event share a single query.
func (c *Catalog) find(ctx context.Context, id string) (*event.Event, error) {
	c.mu.RLock()
	e, cached := c.events.GetIfPresent(id)
	_, listed := c.index.ids[id]
	trusted := time.Since(c.index.readAt) < trustFor
	c.mu.RUnlock()
	switch {
	case cached && !e.Deleting:
		return e, nil
	case listed && !cached, c.unlisted.Allow():
		return c.load(ctx, id)
	case trusted:
		return nil, nil
	default:
		// The index is stale because the database is slow, and a query for each id would make that
		// worse.
		return nil, errOutOfDate
	}
}

// Reload reads an event from the database even if it is cached. Concurrent callers share one query.
func (c *Catalog) Reload(ctx context.Context, id string) (*event.Event, error) {
	return c.await(ctx, id, id, func(ctx context.Context) (*event.Event, error) { return c.load(ctx, id) })
}

// await runs load once for all concurrent callers with the same key. load returns nil if the event
// doesn't exist.
func (c *Catalog) await(ctx context.Context, key, id string, load func(context.Context) (*event.Event, error)) (*event.Event, error) {
	e, err := c.loads.Start(key, func() (*event.Event, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
		defer cancel()
		return load(ctx)
	}).Wait(ctx)
	if err == nil && (e == nil || e.Deleting) {
		return nil, reason.NoSuchEvent(id)
	}
	return e, err
}

// load reads an event into the cache. It returns nil if there is none.
func (c *Catalog) load(ctx context.Context, id string) (*event.Event, error) {
	select {
	case c.loaders <- struct{}{}:
		defer func() { <-c.loaders }()
	case <-ctx.Done():
		return nil, errOutOfDate
	}
	before, _ := c.events.GetIfPresent(id)
	e, err := c.store.Event(ctx, id)
	if err != nil && reason.Of(err) != reason.EventNotFound {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// The result replaces what was cached before the read began, even if its revision is lower,
	// because a failover or a restore may have lost a change. It doesn't replace a newer revision
	// that was cached during the read.
	current, _ := c.events.GetIfPresent(id)
	switch {
	case current != nil && current != before && (e == nil || current.Revision > e.Revision):
		return current, nil
	case e == nil:
		c.forget(id)
	default:
		c.set(e)
	}
	return e, nil
}

// OnPublish registers a listener for each edit that this replica commits. The listener must not
// block, and must be added before the first edit.
func (c *Catalog) OnPublish(listener func(eventID string)) {
	c.listeners = append(c.listeners, listener)
}

// Publish makes an edit that has committed take effect on this replica at once.
func (c *Catalog) Publish(d *event.Draft) {
	if d.Revision == 0 { // The edit found no such event.
		c.Forget(d.ID)
		return
	}
	c.Put(event.NewEvent(d.Record))
	c.Announce(d.ID)
}

// Announce tells the listeners of a change to an event's stock.
func (c *Catalog) Announce(eventID string) {
	for _, listener := range c.listeners {
		listener(eventID)
	}
}

// Put caches an event that was just read or written. It returns the newest
// revision known, since a slow read may arrive after a later write.
func (c *Catalog) Put(e *event.Event) *event.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.events.GetIfPresent(e.ID); ok && old.Revision > e.Revision {
		return old
	}
	c.set(e)
	return e
}

func (c *Catalog) set(e *event.Event) {
	c.events.Set(e.ID, e)
	c.index.newest = max(c.index.newest, e.Revision)
	c.index.ids[e.ID] = struct{}{} // The index keeps the id even if a full cache drops the event.
}

// Forget drops an event that no longer exists, or whose cached copy is wrong.
func (c *Catalog) Forget(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(id)
}

func (c *Catalog) forget(id string) {
	c.events.Invalidate(id)
	delete(c.index.ids, id)
}
