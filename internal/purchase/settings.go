package purchase

import (
	"context"
	"errors"

	"github.com/stockshard/stockshard/internal/sale"
)

var errSettingsChanged = errors.New("the event changed since it was cached")

// checkSettings fails the attempt unless its cached event is the one in force at the snapshot.
// Before it does, it reloads the event or performs the release that is due, ready for the next
// attempt.
func (a *attempt) checkSettings(ctx context.Context, snapshot *sale.Snapshot) error {
	switch {
	case snapshot.Fence != a.event.Fence:
		if _, err := a.catalog.Reload(ctx, a.event.ID); err != nil {
			return err
		}
	case a.batch.Lane.MovesStock() && a.event.ReleaseDue(snapshot.Now):
		d, err := a.store.Release(ctx, a.event.ID)
		if err != nil {
			return err
		}
		a.catalog.Publish(d)
	default:
		return nil
	}
	return errSettingsChanged
}
