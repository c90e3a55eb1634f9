package store

import (
	"context"
	"maps"
	"math/rand/v2"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/seat"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// An edit is a change to one event.
type edit struct {
	eventID string
	actor   string
	action  event.Action
	// first, if set, runs once the event's row and seats are locked, and before its stock is.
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

// storedRows are an event's stock and seats before an edit, by resource.
type storedRows struct {
	stock map[string][]stockRow
	seats map[string][]seat.Word
}

func (ed *edit) run(tx *gorm.DB) (*event.Draft, error) {
	d, rows, err := ed.draft(tx, forUpdate)
	if err != nil || !d.Changed() {
		return d, err
	}
	return d, ed.store(tx, d, rows)
}

// draft reads the event, its seats and its stock, and edits them. lock is forUpdate or withoutLock.
func (ed *edit) draft(tx *gorm.DB, lock func(*gorm.DB, tag.Tag) *gorm.DB) (d *event.Draft, rows storedRows, _ error) {
	r, err := ed.record(lock(tx, tag.EditLockEvent))
	newFormat := r.Format > event.Format1 || r.Damage != nil // Only then can it have seats or adjustments.
	if err == nil && newFormat {
		rows.seats, err = readSeats(lock(tx, tag.EditLockSeats), ed.eventID)
	}
	if err == nil && ed.first != nil {
		err = ed.first(tx, &r)
	}
	if err == nil && r.Revision != 0 { // If the event didn't exist, any stock rows belong to a concurrent creation, which wins.
		rows.stock, err = readStock(lock(tx, tag.EditLockStock), ed.eventID)
	}
	var adjusted map[string]int64
	if err == nil && newFormat {
		adjusted, err = readAdjusted(tx, ed.eventID)
	}
	if err != nil {
		return nil, rows, err
	}
	now, err := eventClock(tx, ed.eventID)
	if err != nil {
		return nil, rows, err
	}
	d, err = changeDraft(r, rows.stock, adjusted, now, func(d *event.Draft) error {
		maps.Copy(d.Seats, rows.seats)
		return ed.change(tx, d)
	})
	return d, rows, err
}

// record reads the event's row, and refuses one that the edit can't work on.
func (ed *edit) record(tx *gorm.DB) (event.Record, error) {
	r, err := readRecord(tx, ed.eventID)
	if err == nil {
		err = checkKnownFormat(&r)
	}
	if err == nil && ed.action != event.ActionApply && ed.action != event.ActionDelete { // Those two are the cures.
		err = checkIntact(&r)
	}
	return r, err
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

func (ed *edit) store(tx *gorm.DB, d *event.Draft, rows storedRows) error {
	if err := storeRecord(as(tx, tag.EditWriteEvent), d); err != nil {
		return err
	}
	if err := storeSeats(tx, d, rows.seats); err != nil {
		return err
	}
	if err := storeStock(as(tx, tag.EditWriteStock), d, rows.stock); err != nil {
		return err
	}
	sc := &script{tag: tag.EditLedger}
	sc.addLedger(d.ID, d.Now, d.Ledger)
	sc.clearAdjusted(d.ID, d.Unadjusted)
	if err := exec(tx, sc); err != nil {
		return err
	}
	return addHistory(tx, d.ID, event.HistoryEntry{
		Revision: d.Revision, Time: d.Now, Actor: ed.actor, Action: ed.action, Changes: d.Changes,
	})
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
	var unlocked event.Format // It is read only if the change needs it, because on Vitess that takes every shard.
	ed := edit{eventID: eventID, actor: actor, action: action, change: func(_ *gorm.DB, d *event.Draft) error {
		d.Unlocked = unlocked
		return change(d)
	}}
	d, err := s.runEdit(ctx, ed)
	if reason.Of(err) != reason.UnlockRequired {
		return d, err
	}
	if unlocked, err = s.unlockedFormat(ctx); err != nil {
		return nil, err
	}
	return s.runEdit(ctx, ed)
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
