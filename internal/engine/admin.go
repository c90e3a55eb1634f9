package engine

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store"
)

// Apply creates or updates an event. With dryRun it only says what would change.
func (e *Engine) Apply(ctx context.Context, want *event.Declaration, actor string, dryRun bool) (*event.Draft, error) {
	d, err := e.store.Apply(ctx, want, actor, dryRun)
	if err == nil && !dryRun && len(d.Changes) > 0 {
		e.publish(d)
		e.heat(ctx, d.ID)
	}
	return d, err
}

// SetPaused stops or resumes new orders.
func (e *Engine) SetPaused(ctx context.Context, eventID string, paused bool, actor string) (*event.Draft, error) {
	action := event.ActionResume
	if paused {
		action = event.ActionPause
	}
	return e.amend(ctx, eventID, actor, action, func(d *event.Draft) error { return d.SetPaused(paused) })
}

// SetShardCount re-splits the stock of a ticket or pool.
func (e *Engine) SetShardCount(ctx context.Context, eventID, resource string, n int64, actor string) (*event.Draft, error) {
	return e.amend(ctx, eventID, actor, event.ActionReshard, func(d *event.Draft) error { return d.SetShardCount(resource, n) })
}

// Delete purges a paused or ended event, and returns how many reservations went.
func (e *Engine) Delete(ctx context.Context, eventID, actor string) (int64, error) {
	d, err := e.amend(ctx, eventID, actor, event.ActionDelete, (*event.Draft).BeginDelete)
	if err != nil {
		return 0, err
	}
	if ev := event.NewEvent(d.Record); e.mayBeAccepted(ev) {
		_ = e.redis.Forget(ctx, ev) // failing that, its keys expire
	}
	return e.store.Purge(ctx, &d.Record, e.budget.Yield)
}

func (e *Engine) amend(ctx context.Context, eventID, actor string, action event.Action, edit func(*event.Draft) error) (*event.Draft, error) {
	d, err := e.store.Amend(ctx, eventID, actor, action, edit)
	if err == nil {
		e.publish(d)
	}
	return d, err
}

// publish makes a committed change take effect on this replica at once.
func (e *Engine) publish(d *event.Draft) {
	if d.Revision == 0 {
		e.catalog.Forget(d.ID)
		return
	}
	e.catalog.Put(event.NewEvent(d.Record))
	e.drainer.drain(d.ID)
}

// releaseDue performs the event's daily releases that are due. It locks nothing
// unless there is one.
func (e *Engine) releaseDue(ctx context.Context, eventID string) error {
	ev, err := e.store.Event(ctx, eventID)
	if err != nil {
		return err
	}
	e.catalog.Put(ev)
	now, err := e.store.Now(ctx)
	if err != nil || !ev.ReleaseDue(now) {
		return err
	}
	_, err = e.amend(ctx, eventID, "", "", func(d *event.Draft) error {
		d.ReleaseDue()
		return nil
	})
	return err
}

// Audit recounts an event.
func (e *Engine) Audit(ctx context.Context, eventID string) (audit.Report, error) {
	// An event too damaged to release from is a finding of the audit.
	if err := e.releaseDue(ctx, eventID); err != nil && reason.Of(err) != reason.Internal {
		return audit.Report{}, err
	}
	return e.store.Audit(ctx, eventID, e.budget.Yield)
}

// Repair corrects the counters that an audit finds to have drifted. It returns the
// audit that follows, and what it changed.
func (e *Engine) Repair(ctx context.Context, eventID, actor string) (report audit.Report, repairs []string, err error) {
	const maxRounds = 20
	for round := 0; ; round++ {
		if report, err = e.Audit(ctx, eventID); err != nil || report.Drift.Empty() || round == maxRounds {
			return report, repairs, err
		}
		d, err := e.store.Repair(ctx, eventID, actor, report.Drift)
		if errors.Is(err, store.ErrChanged) {
			continue
		}
		if err != nil {
			return report, repairs, err
		}
		e.publish(d)
		repairs = append(repairs, d.Changes...)
	}
}
