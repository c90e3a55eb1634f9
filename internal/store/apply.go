package store

import (
	"context"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Apply creates, updates or mends an event. With dryRun it only says what would change.
func (s *Store) Apply(ctx context.Context, want *event.Declaration, actor string, dryRun bool) (*event.Draft, error) {
	unlocked, err := s.unlockedFormat(ctx)
	if err != nil {
		return nil, err
	}
	ed := edit{eventID: want.ID, actor: actor, action: event.ActionApply, change: func(tx *gorm.DB, d *event.Draft) error {
		d.Unlocked = unlocked
		if d.Damage != nil && !d.Deleting {
			if err := mend(tx, d, want); err != nil {
				return err
			}
		}
		usage, err := readUsage(tx, &d.Record, d.Redefined(want))
		if err != nil {
			return err
		}
		before := d.Record
		if err := d.Apply(want, usage); err != nil || len(d.Changes) == 0 {
			return err
		}
		if err := warnOfWaiters(tx, before, d); err != nil || !want.FailOnWarning {
			return err
		}
		return d.CheckWarnings()
	}}
	// The change is first worked out without locks, so that one which is refused, or changes
	// nothing, doesn't hold up the sale.
	var preview *event.Draft
	err = s.retry(ctx, tag.EditPreview, func(tx *gorm.DB) (err error) {
		if preview, _, err = ed.draft(tx, withoutLock); err != nil && preview != nil {
			return unlessChanged(tx, &preview.Record, err)
		}
		return err
	})
	if err == nil && dryRun {
		_, err = encodeSettings(&preview.Record)
	}
	if err != nil || dryRun || len(preview.Changes) == 0 {
		return preview, err
	}
	return s.runEdit(ctx, ed)
}

func warnOfWaiters(tx *gorm.DB, before event.Record, d *event.Draft) error {
	waiters, err := readWaiters(tx, d.ID)
	if err != nil || len(waiters) == 0 {
		return err
	}
	if n := sale.CountTurnedAway(event.NewEvent(before), event.NewEvent(d.Record), waiters, d.Now); n > 0 {
		d.Warn("the waiting list will lose %d of its orders, which can no longer be served", n)
	}
	return nil
}

// unlessChanged returns result if the event is still at r's revision. Otherwise it returns
// [ErrConflict], because result came from unlocked reads, and some of them may have run before the
// change and some after.
func unlessChanged(tx *gorm.DB, r *event.Record, result error) error {
	current, err := readRecord(tx, r.ID)
	switch {
	case err != nil:
		return err
	case current.Revision != r.Revision:
		return ErrConflict
	}
	return result
}
