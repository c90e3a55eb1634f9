// Package admin changes events: it applies, pauses, reshards, restocks, repairs and deletes them, keeps their codes, and
// performs their releases. It also voids orders, and audits, totals, settles and exports events.
package admin

import (
	"context"

	"github.com/stockshard/stockshard/internal/catalog"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/store"
)

// A Service is safe for concurrent use.
type Service struct {
	store   *store.Store
	catalog *catalog.Catalog
	pace    store.Pacer
}

// New returns a service whose long jobs call pace between their pages.
func New(s *store.Store, c *catalog.Catalog, pace store.Pacer) *Service {
	return &Service{store: s, catalog: c, pace: pace}
}

// Apply creates or updates an event. With dryRun it only says what would change.
func (s *Service) Apply(ctx context.Context, want *event.Declaration, actor string, dryRun bool) (*event.Draft, error) {
	d, err := s.store.Apply(ctx, want, actor, dryRun)
	if err == nil && !dryRun && len(d.Changes) > 0 {
		s.catalog.Publish(d)
	}
	return d, err
}

// Edit changes an event under its locks, and makes that take effect on this replica at once.
// change may run more than once.
func (s *Service) Edit(
	ctx context.Context, eventID, actor string, action event.Action, change func(*event.Draft) error,
) (*event.Draft, error) {
	d, err := s.store.Edit(ctx, eventID, actor, action, change)
	if err == nil {
		s.catalog.Publish(d)
	}
	return d, err
}

// SetPaused stops or resumes new orders of a ticket, or of the whole event if ticket is empty.
func (s *Service) SetPaused(ctx context.Context, eventID, ticket string, paused bool, actor string) (*event.Draft, error) {
	action := event.ActionResume
	if paused {
		action = event.ActionPause
	}
	return s.Edit(ctx, eventID, actor, action, func(d *event.Draft) error { return d.SetPaused(ticket, paused) })
}

// SetShardCount re-splits the stock of a ticket or pool.
func (s *Service) SetShardCount(ctx context.Context, eventID, resource string, n int64, actor string) (*event.Draft, error) {
	return s.Edit(ctx, eventID, actor, event.ActionReshard, func(d *event.Draft) error { return d.SetShardCount(resource, n) })
}

// BeginDelete closes a paused or ended event for good. [Service.Purge] must follow.
func (s *Service) BeginDelete(ctx context.Context, eventID, actor string) (*event.Draft, error) {
	return s.Edit(ctx, eventID, actor, event.ActionDelete, (*event.Draft).BeginDelete)
}

// Purge removes the rows of an event that is being deleted, and returns how many reservations it
// removed.
func (s *Service) Purge(ctx context.Context, r *event.Record) (int64, error) {
	return s.store.PurgeEvent(ctx, r, s.pace)
}

// ReleaseDue performs the event's releases that are due. It locks nothing
// unless there is one.
func (s *Service) ReleaseDue(ctx context.Context, eventID string) error {
	e, err := s.store.Event(ctx, eventID)
	if err != nil {
		return err
	}
	s.catalog.Put(e)
	now, err := s.store.Now(ctx)
	if err != nil || !e.ReleaseDue(now) {
		return err
	}
	return s.release(ctx, eventID)
}

// release leaves no line in the history, so it needs no actor or action.
func (s *Service) release(ctx context.Context, eventID string) error {
	_, err := s.Edit(ctx, eventID, "", "", func(d *event.Draft) error {
		d.ReleaseDue()
		return nil
	})
	return err
}

// Event reads an event and its stock rows, after any release that is due.
func (s *Service) Event(ctx context.Context, id string) (*event.Event, map[string][]event.RowStats, error) {
	if err := s.ReleaseDue(ctx, id); err != nil {
		return nil, nil, err
	}
	return s.store.EventWithStock(ctx, id)
}
