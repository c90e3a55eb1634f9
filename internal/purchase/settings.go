package purchase

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/internal/sale"
)

var errSettingsChanged = errors.New("the event changed since it was cached")

// checkSettings fails a part unless its cached event is the one in force at the snapshot.
// If the batch is alone in its group, checkSettings first reloads the event or performs the release
// that is due, ready for the next attempt.
func (a *attempt) checkSettings(ctx context.Context, p *part, snapshot *sale.Snapshot) error {
	stale := snapshot.Fence != p.Event.Fence
	releaseDue := p.batch.Lane.MovesStock() && p.Event.ReleaseDue(snapshot.Now)
	switch {
	case !stale && !releaseDue:
		return nil
	case len(a.group) > 1: // The other events must not wait for a reload or a release. The batch's next attempt is alone.
	case stale:
		if _, err := a.catalog.Reload(ctx, p.Event.ID); err != nil {
			return err
		}
	default:
		d, err := a.store.Release(ctx, p.Event.ID)
		if err != nil {
			return err
		}
		a.catalog.Publish(d)
	}
	return errSettingsChanged
}

// upgrade gives an event the newest format, for a command that needs it. Concurrent callers share one edit.
func (p *Path) upgrade(ctx context.Context, eventID string) error {
	_, err := p.upgrades.Start(eventID, func() (struct{}, error) {
		return struct{}{}, p.jobs.Run(func(ctx context.Context) error {
			d, err := p.store.Upgrade(ctx, eventID)
			if err == nil {
				p.catalog.Publish(d)
			}
			return err
		})
	}).Wait(ctx)
	return err
}
