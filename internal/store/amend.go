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

	"github.com/stockshard/stockshard/internal/sale"
)

// An amendment is a change to one event.
type amendment struct {
	eventID string
	actor   string
	action  sale.Action
	// first, if set, runs once the event's row is locked, and before its stock is.
	first func(tx *gorm.DB, r *sale.Record) error
	edit  func(tx *gorm.DB, d *sale.Draft) error
}

func (s *Store) amend(ctx context.Context, a amendment) (d *sale.Draft, err error) {
	err = s.retry(ctx, func(tx *gorm.DB) (err error) {
		d, err = a.run(tx)
		return err
	})
	return d, err
}

// retry runs an administrative transaction, again if it met a lock or a conflict.
func (s *Store) retry(ctx context.Context, fn func(tx *gorm.DB) error) error {
	const attempts, pause = 8, 20 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := s.admin.transact(ctx, fn)
		if !errors.Is(err, ErrConflict) && !errors.Is(err, ErrLocked) {
			return err
		}
		if attempt == attempts {
			busy := sale.Errorf(sale.Overloaded, "the event's rows stayed locked by another transaction, and nothing was changed; try again")
			return fmt.Errorf("%w: %w", busy, err)
		}
		select {
		case <-time.After(rand.N(time.Duration(attempt) * pause)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func forUpdate(tx *gorm.DB) *gorm.DB {
	return tx.Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate}).Session(&gorm.Session{})
}

func (a *amendment) run(tx *gorm.DB) (*sale.Draft, error) {
	d, stock, err := a.draft(tx, forUpdate(tx))
	if err != nil || !d.Changed() {
		return d, err
	}
	return d, a.store(tx, d, stock)
}

// draft reads the event and its stock through from, which may lock, and edits them.
func (a *amendment) draft(tx, from *gorm.DB) (*sale.Draft, map[string][]stockRow, error) {
	r, err := readRecord(from, a.eventID)
	if err == nil && a.first != nil {
		err = a.first(tx, &r)
	}
	if err != nil {
		return nil, nil, err
	}
	var stock map[string][]stockRow
	if r.Revision != 0 { // rows that appear now belong to a rival creation, which wins
		if stock, err = readStock(from, a.eventID); err != nil {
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
	d := sale.NewDraft(r, totals, now)
	for id, rows := range stock {
		if _, share := splitShare(rows); share != nil {
			d.Shares[id] = share.Remaining
		}
	}
	err = a.edit(tx, d)
	d.SettleShares(&r.Settings, totals)
	return d, stock, err
}

func (a *amendment) store(tx *gorm.DB, d *sale.Draft, stock map[string][]stockRow) error {
	if err := storeRecord(tx, d); err != nil {
		return err
	}
	if err := storeStock(tx, d, stock); err != nil {
		return err
	}
	var sc script
	sc.writeLedger(d.ID, d.Now, d.Ledger)
	if err := sc.exec(tx); err != nil || len(d.Changes) == 0 {
		return err
	}
	return tx.Create(&historyRow{
		EventID: d.ID, Revision: d.Revision, ChangeTime: d.Now,
		Actor: a.actor, Action: a.action, Changes: strings.Join(d.Changes, "\n"),
	}).Error
}

// storeRecord gives the draft its next revision, and writes the event's row.
func storeRecord(tx *gorm.DB, d *sale.Draft) error {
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
	_, err := tx.Statement.ConnPool.ExecContext(tx.Statement.Context, sc.String())
	return err
}
