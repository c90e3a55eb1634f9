package catalog

import (
	"cmp"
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

	newest int64 // the highest revision that has been listed or cached

	clock          time.Time // the database's, at the last refresh
	readAt, fullAt time.Time

	// Only Refresh uses these.
	interrupted bool  // its last run failed
	failovers   int64 // how many the store had made before the last full listing
}

// Refresh picks up what other replicas have changed. It returns the database's clock, and the
// events with a sale start or a release that is still to come or has just passed. Only one
// goroutine may call it.
func (c *Catalog) Refresh(ctx context.Context) (now time.Time, upcoming []*event.Event, err error) {
	started := time.Now()
	now, heads, full, err := c.listChanged(ctx)
	c.index.interrupted = err != nil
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
		if e, ok := c.events.GetIfPresent(head.EventID); ok && e.Revision != head.Revision {
			keep(c.Reload(ctx, head.EventID))
		}
	}
	if full {
		for _, id := range c.dropUnlisted(now) {
			keep(c.Reload(ctx, id))
		}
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
	if c.index.readAt.IsZero() { // The replica started while the database was read-only.
		return time.Now().UTC().Truncate(time.Microsecond)
	}
	return c.index.clock.Add(time.Since(c.index.readAt)).Truncate(time.Microsecond)
}

// listChanged lists the events that may have changed since the last refresh, and reports
// whether that is all of them.
//
// A restore or a failover can take back changes of any age, so all are listed after any sign of
// one: a failover, an outage, or the loss of the newest revision that this replica has seen.
func (c *Catalog) listChanged(ctx context.Context) (now time.Time, heads []store.EventHead, full bool, err error) {
	if now, err = c.store.Now(ctx); err != nil {
		return now, nil, false, err
	}
	c.mu.RLock()
	x := c.index
	c.mu.RUnlock()
	failovers := c.store.Failovers()
	if !x.interrupted && x.failovers == failovers && time.Since(x.fullAt) <= fullInterval {
		from := min(now.UnixMicro(), x.clock.UnixMicro()) - lookBack.Microseconds()
		heads, err = c.list(ctx, min(from, cmp.Or(x.newest, from)))
		if err != nil || newestOf(heads) >= x.newest {
			return now, heads, false, err
		}
	}
	c.index.failovers = failovers
	heads, err = c.list(ctx, 0)
	return now, heads, true, err
}

func newestOf(heads []store.EventHead) (revision int64) {
	for _, head := range heads {
		revision = max(revision, head.Revision)
	}
	return revision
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
		x.newest = 0
	}
	x.newest = max(x.newest, newestOf(heads))
	for _, head := range heads {
		x.ids[head.EventID] = struct{}{}
		if head.LastOpening != nil {
			x.upcoming[head.EventID] = *head.LastOpening
		}
	}
	maps.DeleteFunc(x.upcoming, func(_ string, last time.Time) bool { return now.Sub(last) > lookBack })
	x.clock, x.readAt = now, started
}

// dropUnlisted drops the cached events that the index lacks. It returns those with a recent
// revision instead, since they may have been created during the listing.
func (c *Catalog) dropUnlisted(now time.Time) (recent []string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for id, e := range c.events.All() {
		switch _, listed := c.index.ids[id]; {
		case listed:
		case e.Revision < now.Add(-lookBack).UnixMicro():
			c.events.Invalidate(id)
		default:
			recent = append(recent, id)
		}
	}
	return recent
}
