// Package catalog caches events' settings, and knows which events exist.
//
// The cache is never trusted with a sale: each batch checks its event's fence
// against the database.
package catalog

import (
	"context"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	// RefreshInterval is how often [Catalog.Refresh] should be called.
	RefreshInterval = 500 * time.Millisecond

	maxTickets  = 200_000 // in all cached events together
	loadTimeout = 5 * time.Second
	// trustFor is how long after a refresh the list of ids may turn a caller away.
	trustFor = 4 * RefreshInterval
)

// A Catalog is safe for concurrent use.
type Catalog struct {
	store  *store.Store
	events *otter.Cache[string, *sale.Event]
	loads  singleflight.Group
	// doubts lets a few unlisted ids through to the database, so that an event just
	// created on another replica is normally found at once.
	doubts *rate.Limiter

	mu    sync.RWMutex
	index index
}

// New returns an empty catalog.
func New(s *store.Store) *Catalog {
	return &Catalog{
		store: s,
		events: otter.Must(&otter.Options[string, *sale.Event]{
			MaximumWeight: maxTickets,
			Weigher:       func(_ string, e *sale.Event) uint32 { return uint32(1 + len(e.Tickets) + len(e.Pools)) },
		}),
		doubts: rate.NewLimiter(2, 50),
	}
}

// Get returns an event that can be sold from.
func (c *Catalog) Get(ctx context.Context, id string) (*sale.Event, error) {
	e, cached := c.events.GetIfPresent(id)
	if cached && !e.Deleting {
		return e, nil
	}
	c.mu.RLock()
	_, listed := c.index.ids[id]
	trusted := time.Since(c.index.readAt) < trustFor
	c.mu.RUnlock()
	if trusted && (cached || !listed) && !c.doubts.Allow() {
		return nil, sale.NoSuchEvent(id)
	}
	return c.Reload(ctx, id)
}

// Reload is Get past the cache. Concurrent callers share one query.
func (c *Catalog) Reload(ctx context.Context, id string) (*sale.Event, error) {
	load := c.loads.DoChan(id, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
		defer cancel()
		e, err := c.store.Event(ctx, id)
		if sale.ReasonOf(err) == sale.EventNotFound {
			c.Forget(id)
		}
		if err != nil {
			return nil, err
		}
		if e = c.Put(e); e.Deleting {
			return nil, sale.NoSuchEvent(id)
		}
		return e, nil
	})
	select {
	case result := <-load:
		e, _ := result.Val.(*sale.Event)
		return e, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Put caches an event that was just read or written. It returns the newest
// revision known, since a slow read may arrive after a later write.
func (c *Catalog) Put(e *sale.Event) *sale.Event {
	newest, _ := c.events.Compute(e.ID, func(old *sale.Event, found bool) (*sale.Event, otter.ComputeOp) {
		if found && old.Revision > e.Revision {
			return old, otter.CancelOp
		}
		return e, otter.WriteOp
	})
	return newest
}

// Forget drops an event that no longer exists, or whose cached copy is wrong.
func (c *Catalog) Forget(id string) {
	c.events.Invalidate(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.index.ids, id)
}
