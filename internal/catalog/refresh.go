package catalog

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

const (
	// A revision is a reading of the clock from shortly before its commit, so a refresh also lists
	// the revisions of the last lookBack. A full listing every fullInterval catches any slower
	// commit, and drops deleted events.
	lookBack     = 10 * time.Second
	fullInterval = time.Minute
	listPage     = 5000
)

// An index lists every event. It takes a few dozen bytes for each.
type index struct {
	ids      map[string]struct{}
	upcoming map[string]time.Time // the last sale start or release, for events that have one ahead

	clock          time.Time // the database's, at the last refresh
	readAt, fullAt time.Time
}

// Refresh picks up what other replicas have changed. It returns the database's clock, and the
// events with a sale start or a release that is still to come or has just passed. Only one
// goroutine may call it.
func (c *Catalog) Refresh(ctx context.Context) (now time.Time, upcoming []*event.Event, err error) {
	started := time.Now()
	if now, err = c.store.Now(ctx); err != nil {
		return now, nil, err
	}
	var from int64
	full := time.Since(c.index.fullAt) > fullInterval
	if !full {
		from = min(now.UnixMicro(), c.index.clock.UnixMicro()) - lookBack.Microseconds()
	}
	heads, err := c.list(ctx, from)
	if err != nil {
		return now, nil, err
	}
	c.update(heads, now, started, full)

	var errs []error
	keep := func(e *event.Event, err error) *event.Event {
		if reason.Of(err) != reason.EventNotFound {
			errs = append(errs, err)
		}
		return e
	}
	for _, head := range heads {
		if e, ok := c.events.GetIfPresent(head.EventID); ok && e.Revision < head.Revision {
			keep(c.Reload(ctx, head.EventID))
		}
	}
	if full {
		c.dropUnlisted(now)
	}
	for id := range c.index.upcoming {
		e, err := c.Get(ctx, id)
		if keep(e, err) != nil {
			upcoming = append(upcoming, e)
		} else if reason.Of(err) != reason.DatabaseUnavailable && ctx.Err() == nil {
			delete(c.index.upcoming, id) // A later listing may add it again.
		}
	}
	return now, upcoming, errors.Join(errs...)
}

// Now estimates the database's clock without asking it. No sale may be decided by it.
func (c *Catalog) Now() time.Time {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.index.clock.Add(time.Since(c.index.readAt)).Truncate(time.Microsecond)
}

func (c *Catalog) list(ctx context.Context, fromRevision int64) (heads []store.EventHead, err error) {
	for after := ""; ; after = heads[len(heads)-1].EventID {
		page, err := c.store.EventHeads(ctx, fromRevision, after, listPage)
		heads = append(heads, page...)
		if err != nil || len(page) < listPage {
			return heads, err
		}
	}
}

func (c *Catalog) update(heads []store.EventHead, now, started time.Time, full bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := &c.index
	if full {
		x.ids, x.upcoming, x.fullAt = make(map[string]struct{}, len(heads)), make(map[string]time.Time), started
	}
	for _, head := range heads {
		x.ids[head.EventID] = struct{}{}
		if head.LastOpening != nil {
			x.upcoming[head.EventID] = *head.LastOpening
		}
	}
	maps.DeleteFunc(x.upcoming, func(_ string, last time.Time) bool { return now.Sub(last) > lookBack })
	x.clock, x.readAt = now, started
}

// dropUnlisted drops the cached events that the index lacks. It keeps those with a recent revision,
// which the listing may have missed.
func (c *Catalog) dropUnlisted(now time.Time) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for id, e := range c.events.All() {
		if _, listed := c.index.ids[id]; !listed && e.Revision < now.Add(-lookBack).UnixMicro() {
			c.events.Invalidate(id)
		}
	}
}
