package hot

import (
	"context"

	"github.com/stockshard/stockshard/internal/event"
)

// Apply also readies Redis for the event, so that its very first order can be accepted.
func (l *Layer) Apply(ctx context.Context, want *event.Declaration, actor string, dryRun bool) (*event.Draft, error) {
	d, err := l.admin.Apply(ctx, want, actor, dryRun)
	if err != nil || dryRun || len(d.Changes) == 0 || !d.WasHot {
		return d, err
	}
	// The event is applied either way. If this fails, the event's writer tries again.
	if err := l.calibrate(ctx, event.NewEvent(d.Record), false); err != nil {
		l.jobs.Warn("could not load hot tickets into Redis", err, "event", d.ID)
	}
	l.writerOf(d.ID).Send()
	return d, nil
}

// BeginDelete also drops what Redis holds for the event.
func (l *Layer) BeginDelete(ctx context.Context, eventID, actor string) (*event.Draft, error) {
	d, err := l.admin.BeginDelete(ctx, eventID, actor)
	if err == nil && d.WasHot {
		_ = l.redis.forget(ctx, event.NewEvent(d.Record)) // If this fails, the keys expire.
	}
	return d, err
}

// Counts reads what Redis holds for an event. It is empty if Redis can't say, because an
// event's status must be readable while Redis is down.
func (l *Layer) Counts(ctx context.Context, eventID string) Counts {
	e, err := l.catalog.Get(ctx, eventID)
	if err != nil || !e.WasHot {
		return nil
	}
	counts, _ := l.redis.counts(ctx, e)
	return counts
}
