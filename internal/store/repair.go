package store

import (
	"context"
	"iter"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Repair corrects the drift that an audit found.
func (s *Store) Repair(ctx context.Context, eventID, actor string, drift audit.Drift) (d *event.Draft, err error) {
	changed := false
	d, err = s.runEdit(ctx, edit{
		eventID: eventID, actor: actor, action: event.ActionRepair,
		first: func(tx *gorm.DB, r *event.Record) error {
			// If the event has changed, another repair may have corrected the same drift already.
			changed = r.Revision != drift.Revision
			if changed {
				return nil
			}
			if err := repairFeed(as(tx, tag.EditRepair), r, drift.Feed); err != nil {
				return err
			}
			sc := &script{tag: tag.EditRepair}
			sc.deleteByKey("serials", eventID, "serial", drift.StraySerials)
			sc.addSerials(ofEvent(eventID, drift.MissingSerials))
			sc.addQueue(eventID, drift.Enqueued, drift.Dequeued)
			sc.addAllowances(ofEvent(eventID, drift.Allowances))
			return exec(tx, sc)
		},
		change: func(_ *gorm.DB, d *event.Draft) error {
			if !changed {
				drift.Repair(d)
			}
			return nil
		},
	})
	if err == nil && changed {
		return nil, ErrChanged
	}
	return d, err
}

// ofEvent yields each element of a list with the id of its event.
func ofEvent[T any](eventID string, list []T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, element := range list {
			if !yield(eventID, element) {
				return
			}
		}
	}
}
