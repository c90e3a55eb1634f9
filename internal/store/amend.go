package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// An amendment is a change to one event.
type amendment struct {
	eventID string
	actor   string
	action  event.Action
	// first, if set, runs once the event's row is locked, and before its stock is.
	first func(tx *gorm.DB, r *event.Record) error
	edit  func(tx *gorm.DB, d *event.Draft) error
}

func (s *Store) amend(ctx context.Context, a amendment) (d *event.Draft, err error) {
	err = s.retry(ctx, tag.Edit, func(tx *gorm.DB) (err error) {
		d, err = a.run(tx)
		return err
	})
	return d, err
}

// retry runs an administrative transaction, again if it met a lock or a conflict.
func (s *Store) retry(ctx context.Context, t tag.Tag, fn func(tx *gorm.DB) error) error {
	const attempts, pause = 8, 20 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := s.admin.transact(ctx, t, fn)
		if !errors.Is(err, ErrConflict) && !errors.Is(err, ErrLocked) {
			return err
		}
		if attempt == attempts {
			busy := reason.Errorf(reason.Overloaded, "the event's rows stayed locked by another transaction, and nothing was changed; try again")
			return fmt.Errorf("%w: %w", busy, err)
		}
		select {
		case <-time.After(rand.N(time.Duration(attempt) * pause)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// forUpdate makes the next reads of a transaction lock their rows, under a tag of their own.
func forUpdate(tx *gorm.DB, t tag.Tag) *gorm.DB {
	return as(tx, t).Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate}).Session(&gorm.Session{})
}

func withoutLock(tx *gorm.DB, _ tag.Tag) *gorm.DB { return tx }

func (a *amendment) run(tx *gorm.DB) (*event.Draft, error) {
	d, stock, err := a.draft(tx, forUpdate)
	if err != nil || !d.Changed() {
		return d, err
	}
	return d, a.store(tx, d, stock)
}

// draft reads the event and its stock, and edits them. lock is forUpdate or withoutLock.
func (a *amendment) draft(tx *gorm.DB, lock func(*gorm.DB, tag.Tag) *gorm.DB) (*event.Draft, map[string][]stockRow, error) {
	r, err := readRecord(lock(tx, tag.EditLockEvent), a.eventID)
	if err == nil && a.first != nil {
		err = a.first(tx, &r)
	}
	if err != nil {
		return nil, nil, err
	}
	var stock map[string][]stockRow
	if r.Revision != 0 { // rows that appear now belong to a rival creation, which wins
		if stock, err = readStock(lock(tx, tag.EditLockStock), a.eventID); err != nil {
			return nil, nil, err
		}
	}
	now, err := eventClock(tx, a.eventID)
	if err != nil {
		return nil, nil, err
	}
	totals := make(map[string]int64, len(stock))
	for id, sum := range summarize(&r, stock) {
		totals[id] = sum.Remaining
	}
	d := event.NewDraft(r, totals, now)
	for id, rows := range stock {
		if _, share := splitShare(rows); share != nil {
			d.Shares[id] = share.Remaining
		}
	}
	err = a.edit(tx, d)
	d.SettleShares(&r.Settings, totals)
	return d, stock, err
}

func (a *amendment) store(tx *gorm.DB, d *event.Draft, stock map[string][]stockRow) error {
	if err := storeRecord(as(tx, tag.EditWriteEvent), d); err != nil {
		return err
	}
	if err := storeStock(as(tx, tag.EditWriteStock), d, stock); err != nil {
		return err
	}
	sc := script{tag: tag.EditLedger}
	sc.writeLedger(d.ID, d.Now, d.Ledger)
	if err := sc.exec(tx); err != nil || len(d.Changes) == 0 {
		return err
	}
	return as(tx, tag.EditHistory).Create(&historyRow{
		EventID: d.ID, Revision: d.Revision, ChangeTime: d.Now,
		Actor: a.actor, Action: a.action, Changes: strings.Join(d.Changes, "\n"),
	}).Error
}

// storeRecord gives the draft its next revision, and writes the event's row.
func storeRecord(tx *gorm.DB, d *event.Draft) error {
	last, isNew := d.Revision, d.Revision == 0
	if isNew {
		d.Epoch = 1 + rand.Int64N(1<<48)
		// The id may have been used before, and the clock set back since.
		err := tx.Model(&historyRow{}).Select("COALESCE(MAX(revision), 0)").Where("event_id = ?", d.ID).Row().Scan(&last)
		if err != nil {
			return err
		}
	}
	d.Revision = max(last+1, d.Now.UnixMicro())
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

// exec sends a script that has no row counts to check, within a gorm transaction.
func (sc *script) exec(tx *gorm.DB) error {
	if len(sc.expected) == 0 {
		return nil
	}
	// Past gorm's own parser, which would take a "?" in an id for a placeholder.
	_, err := tx.Statement.ConnPool.ExecContext(sc.tag.On(tx.Statement.Context), sc.String())
	return err
}
