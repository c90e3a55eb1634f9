package store

import (
	"context"
	"errors"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Amend edits an event while its row and its stock are locked, and stores the
// result with a line of history. The edit may run more than once.
func (s *Store) Amend(ctx context.Context, eventID, actor string, action event.Action, edit func(*event.Draft) error) (*event.Draft, error) {
	return s.amend(ctx, amendment{
		eventID: eventID, actor: actor, action: action,
		edit: func(_ *gorm.DB, d *event.Draft) error { return edit(d) },
	})
}

// Apply creates or updates an event. With dryRun it only says what would change.
func (s *Store) Apply(ctx context.Context, want *event.Declaration, actor string, dryRun bool) (*event.Draft, error) {
	a := amendment{eventID: want.ID, actor: actor, action: event.ActionApply, edit: func(tx *gorm.DB, d *event.Draft) error {
		usage, err := readUsage(tx, d.ID, d.Redefined(want))
		if err != nil {
			return err
		}
		return d.Apply(want, usage)
	}}
	// A rehearsal without locks keeps refusals and repeats from pausing the sale.
	var rehearsal *event.Draft
	err := s.retry(ctx, tag.EditPreview, func(tx *gorm.DB) (err error) {
		if rehearsal, _, err = a.draft(tx, withoutLock); err != nil && rehearsal != nil {
			return unlessChanged(tx, &rehearsal.Record, err)
		}
		return err
	})
	if err != nil || dryRun || len(rehearsal.Changes) == 0 {
		return rehearsal, err
	}
	return s.amend(ctx, a)
}

// unlessChanged returns result if the event is still at r's revision. Otherwise the
// unlocked reads behind the result may have straddled a change.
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

func readUsage(tx *gorm.DB, eventID string, tickets []string) (event.Usage, error) {
	usage := make(event.Usage)
	if len(tickets) == 0 {
		return usage, nil
	}
	var rows []allowanceRow
	err := tx.Select("scope, SUM(used) AS used").
		Where("event_id = ? AND period = 0 AND scope IN ?", eventID, tickets).Group("scope").Find(&rows).Error
	for _, row := range rows {
		usage[row.Scope] = row.Used
	}
	return usage, err
}

// Release performs the event's daily releases that are due, for a batch. It makes
// one attempt, on the connection that the batch is entitled to.
func (s *Store) Release(ctx context.Context, eventID string) (d *event.Draft, err error) {
	a := amendment{eventID: eventID, edit: func(_ *gorm.DB, d *event.Draft) error {
		d.ReleaseDue()
		return nil
	}}
	err = s.write.transact(ctx, tag.Edit, func(tx *gorm.DB) (err error) {
		d, err = a.run(tx)
		return err
	})
	return d, err
}

// ErrChanged means that an event changed after the audit that a repair rests on.
var ErrChanged = errors.New("the event changed after its audit")

// Repair applies an audit's drift.
func (s *Store) Repair(ctx context.Context, eventID, actor string, drift audit.Drift) (d *event.Draft, err error) {
	changed := false
	d, err = s.amend(ctx, amendment{
		eventID: eventID, actor: actor, action: event.ActionRepair,
		first: func(tx *gorm.DB, r *event.Record) error {
			// Another repair would have corrected the same drift already.
			if changed = r.Revision != drift.Revision; changed {
				return nil
			}
			if err := repairFeed(as(tx, tag.EditRepair), r, drift.Feed); err != nil {
				return err
			}
			sc := script{tag: tag.EditRepair}
			sc.writeLine(eventID, drift.Joined, drift.Left)
			sc.writeAllowances(eventID, drift.Allowances)
			return sc.exec(tx)
		},
		edit: func(_ *gorm.DB, d *event.Draft) error {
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
