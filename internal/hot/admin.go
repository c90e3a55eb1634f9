package hot

import (
	"context"

	"github.com/stockshard/stockshard/internal/event"
)

// Apply applies an event and then loads its counts into Redis, so that its very first order can be
// accepted.
func (l *Layer) Apply(ctx context.Context, want *event.Declaration, actor string, dryRun bool) (*event.Draft, error) {
	d, err := l.admin.Apply(ctx, want, actor, dryRun)
	if err != nil || dryRun || len(d.Changes) == 0 || !d.WasHot {
		return d, err
	}
	// The event is applied either way. If the load fails, the event's log writer tries again.
	if err := l.calibrate(ctx, event.NewEvent(d.Record), false); err != nil {
		l.jobs.Warn("could not load hot tickets into Redis", err, "event", d.ID)
	}
	l.wakeWriter(d.ID)
	return d, nil
}

// BeginDelete marks an event as being deleted, and drops what Redis holds for it.
func (l *Layer) BeginDelete(ctx context.Context, eventID, actor string) (*event.Draft, error) {
	d, err := l.admin.BeginDelete(ctx, eventID, actor)
	if err == nil && d.WasHot {
		_ = l.redis.forget(ctx, event.NewEvent(d.Record)) // If this fails, the keys expire.
	}
	return d, err
}

// Counts reads what Redis holds for an event. If Redis fails, it returns no counts and no error,
// because an event's status must be readable while Redis is down.
func (l *Layer) Counts(ctx context.Context, eventID string) Counts {
	e, err := l.catalog.Get(ctx, eventID)
	if err != nil || !e.WasHot {
		return nil
	}
	counts, _ := l.redis.counts(ctx, e)
	return counts
}
