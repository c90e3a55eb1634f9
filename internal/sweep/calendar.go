package sweep

import (
	"context"
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/admin"
	"github.com/stockshard/stockshard/internal/background"
	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/query"
	"github.com/stockshard/stockshard/internal/reason"
)

// preloadAhead is how long before an opening the event's availability is kept loaded.
const preloadAhead = 5 * time.Second

// A calendar gets ready for sales that are about to open. Buyers don't depend on it, because
// a batch performs any release that it finds due.
type calendar struct {
	catalog      *catalog.Catalog
	admin        *admin.Service
	availability *query.AvailabilityCache
	jobs         *background.Group
	releasing    sync.Map // the ids of events whose release is being performed
}

// FollowCalendar loads the catalog, and then keeps it up to date until jobs is stopped. On the
// way it performs releases, and loads availability ahead of each opening. ctx bounds
// only the first load.
func FollowCalendar(
	ctx context.Context, jobs *background.Group, c *catalog.Catalog, a *admin.Service, availability *query.AvailabilityCache,
) error {
	cal := &calendar{catalog: c, admin: a, availability: availability, jobs: jobs}
	err := cal.refresh(ctx)
	jobs.Every(catalog.RefreshInterval, nil, "refresh events", cal.refresh)
	if reason.Of(err) != reason.DatabaseUnavailable {
		return nil // Any other error is about one event, and must not keep the rest from selling.
	}
	return err
}

func (c *calendar) refresh(ctx context.Context) error {
	now, upcoming, err := c.catalog.Refresh(ctx)
	for _, e := range upcoming {
		if e.ReleaseDue(now) {
			c.release(e.ID)
		} else if e.OpensBetween(now.Add(-time.Second), now.Add(preloadAhead)) {
			c.availability.Preload(e)
		}
	}
	return err
}

// release performs a due release in the background, so that a refresh never waits for its locks.
func (c *calendar) release(eventID string) {
	if _, running := c.releasing.LoadOrStore(eventID, true); running {
		return
	}
	c.jobs.Go(func() {
		defer c.releasing.Delete(eventID)
		if err := c.jobs.Run(func(ctx context.Context) error { return c.admin.ReleaseDue(ctx, eventID) }); err != nil {
			c.jobs.Warn("could not perform a release", err, "event", eventID)
		}
	})
}
