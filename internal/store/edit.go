package store

import (
	"context"
	"math/rand/v2"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// An edit is a change to one event.
type edit struct {
	eventID string
	actor   string
	action  event.Action
	// first, if set, runs once the event's row is locked, and before its stock is.
	first  func(tx *gorm.DB, r *event.Record) error
	change func(tx *gorm.DB, d *event.Draft) error
}

func (s *Store) runEdit(ctx context.Context, ed edit) (d *event.Draft, err error) {
	err = s.retry(ctx, tag.Edit, func(tx *gorm.DB) (err error) {
		d, err = ed.run(tx)
		return err
	})
	return d, err
}

func (ed *edit) run(tx *gorm.DB) (*event.Draft, error) {
	d, stock, err := ed.draft(tx, forUpdate)
	if err != nil || !d.Changed() {
		return d, err
	}
	return d, ed.store(tx, d, stock)
}

// draft reads the event and its stock, and edits them. lock is forUpdate or withoutLock.
func (ed *edit) draft(tx *gorm.DB, lock func(*gorm.DB, tag.Tag) *gorm.DB) (*event.Draft, map[string][]stockRow, error) {
	r, err := readRecord(lock(tx, tag.EditLockEvent), ed.eventID)
	if err == nil {
		err = checkKnownFormat(&r)
	}
	if err == nil && ed.action != event.ActionApply && ed.action != event.ActionDelete { // Those two are the cures.
		err = checkIntact(&r)
	}
	if err == nil && ed.first != nil {
		err = ed.first(tx, &r)
	}
	if err != nil {
		return nil, nil, err
	}
	var stock map[string][]stockRow
	if r.Revision != 0 { // If the event didn't exist, any stock rows belong to a concurrent creation, which wins.
		if stock, err = readStock(lock(tx, tag.EditLockStock), ed.eventID); err != nil {
			return nil, nil, err
		}
	}
	now, err := eventClock(tx, ed.eventID)
	if err != nil {
		return nil, nil, err
	}
	var adjusted map[string]int64
	if r.Format > event.Format1 || r.Damage != nil {
		if adjusted, err = readAdjusted(tx, ed.eventID); err != nil {
			return nil, nil, err
		}
	}
	d, err := changeDraft(r, stock, adjusted, now, func(d *event.Draft) error { return ed.change(tx, d) })
	return d, stock, err
}

// changeDraft makes a draft of an event and its stock rows, and changes it.
func changeDraft(
	r event.Record, stock map[string][]stockRow, adjusted map[string]int64, now time.Time, change func(*event.Draft) error,
) (*event.Draft, error) {
	left := make(map[string]int64, len(stock))
	for id, sum := range summarize(&r, stock) {
		left[id] = sum.Remaining
	}
	d := event.NewDraft(r, event.Counts{Left: left, Adjusted: adjusted}, now)
	for id, rows := range stock {
		if _, share := splitShare(rows); share != nil {
			d.Shares[id] = share.Remaining
		}
	}
	err := change(d)
	d.SettleShares(&r.Settings, left)
	return d, err
}

func (ed *edit) store(tx *gorm.DB, d *event.Draft, stock map[string][]stockRow) error {
	if err := storeRecord(as(tx, tag.EditWriteEvent), d); err != nil {
		return err
	}
	if err := storeStock(as(tx, tag.EditWriteStock), d, stock); err != nil {
		return err
	}
	sc := &script{tag: tag.EditLedger}
	sc.addLedger(d.ID, d.Now, d.Ledger)
	sc.clearStanding(d.ID, d.Unadjusted)
	if err := exec(tx, sc); err != nil {
		return err
	}
	return addHistory(tx, d.ID, event.HistoryEntry{Revision: d.Revision, Time: d.Now, Actor: ed.actor, Action: ed.action, Changes: d.Changes})
}

// storeRecord gives the draft its next revision, and writes the event's row.
func storeRecord(tx *gorm.DB, d *event.Draft) (err error) {
	isNew := d.Revision == 0
	if isNew {
		d.Epoch = 1 + rand.Int64N(1<<48)
	}
	if d.Revision, err = nextRevision(tx, &d.Record, d.Now); err != nil {
		return err
	}
	if d.Fenced {
		d.Fence = d.Revision
	}
	row, err := newEventRow(&d.Record)
	switch {
	case err != nil:
		return err
	case isNew:
		if err := tx.Create(&row).Error; err != nil {
			return err
		}
		return tx.Create(&FeedHead{EventID: d.ID, Epoch: d.Epoch}).Error
	}
	return tx.Model(&row).Select("*").Omit("event_id").Updates(&row).Error
}

// Edit changes an event while its row and its stock are locked, and stores the
// result with a line of history. The change may run more than once.
func (s *Store) Edit(
	ctx context.Context, eventID, actor string, action event.Action, change func(*event.Draft) error,
) (*event.Draft, error) {
	unlocked, err := s.unlockedFormat(ctx)
	if err != nil {
		return nil, err
	}
	return s.runEdit(ctx, edit{
		eventID: eventID, actor: actor, action: action,
		change: func(_ *gorm.DB, d *event.Draft) error {
			d.Unlocked = unlocked
			return change(d)
		},
	})
}

// Release performs the event's releases that are due, on behalf of a batch. It makes one
// attempt, on the writer that the batch is using.
func (s *Store) Release(ctx context.Context, eventID string) (d *event.Draft, err error) {
	ed := edit{eventID: eventID, change: func(_ *gorm.DB, d *event.Draft) error {
		d.ReleaseDue()
		return nil
	}}
	err = s.write.transact(ctx, tag.Edit, func(tx *gorm.DB) (err error) {
		d, err = ed.run(tx)
		return err
	})
	return d, err
}
