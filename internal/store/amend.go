package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/shard"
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

// Amend edits an event while its row and its stock are locked, and stores the
// result with a line of history. The edit may run more than once.
func (s *Store) Amend(ctx context.Context, eventID, actor string, action sale.Action, edit func(*sale.Draft) error) (*sale.Draft, error) {
	return s.amend(ctx, amendment{
		eventID: eventID, actor: actor, action: action,
		edit: func(_ *gorm.DB, d *sale.Draft) error { return edit(d) },
	})
}

// Apply creates or updates an event. With dryRun it only says what would change.
func (s *Store) Apply(ctx context.Context, want *sale.Declaration, actor string, dryRun bool) (*sale.Draft, error) {
	a := amendment{eventID: want.ID, actor: actor, action: sale.ActionApply, edit: func(tx *gorm.DB, d *sale.Draft) error {
		usage, err := readUsage(tx, d.ID, d.Redefined(want))
		if err != nil {
			return err
		}
		return d.Apply(want, usage)
	}}
	// A rehearsal without locks keeps refusals and repeats from pausing the sale.
	var rehearsal *sale.Draft
	err := s.retry(ctx, func(tx *gorm.DB) (err error) {
		if rehearsal, _, err = a.draft(tx, tx); err != nil && rehearsal != nil {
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
func unlessChanged(tx *gorm.DB, r *sale.Record, result error) error {
	current, err := readRecord(tx, r.ID)
	switch {
	case err != nil:
		return err
	case current.Revision != r.Revision:
		return ErrConflict
	}
	return result
}

func readUsage(tx *gorm.DB, eventID string, tickets []string) (sale.Usage, error) {
	usage := make(sale.Usage)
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
func (s *Store) Release(ctx context.Context, eventID string) (d *sale.Draft, err error) {
	a := amendment{eventID: eventID, edit: func(_ *gorm.DB, d *sale.Draft) error {
		d.ReleaseDue()
		return nil
	}}
	err = s.write.transact(ctx, func(tx *gorm.DB) (err error) {
		d, err = a.run(tx)
		return err
	})
	return d, err
}

// ErrChanged means that an event changed after the audit that a repair rests on.
var ErrChanged = errors.New("the event changed after its audit")

// Repair applies an audit's drift.
func (s *Store) Repair(ctx context.Context, eventID, actor string, drift sale.Drift) (d *sale.Draft, err error) {
	changed := false
	d, err = s.amend(ctx, amendment{
		eventID: eventID, actor: actor, action: sale.ActionRepair,
		first: func(tx *gorm.DB, r *sale.Record) error {
			// Another repair would have corrected the same drift already.
			if changed = r.Revision != drift.Revision; changed {
				return nil
			}
			if err := repairFeed(tx, r, drift.Feed); err != nil {
				return err
			}
			var sc script
			sc.writeLine(eventID, drift.Joined, drift.Left)
			sc.writeAllowances(eventID, drift.Allowances)
			return sc.exec(tx)
		},
		edit: func(_ *gorm.DB, d *sale.Draft) error {
			if !changed {
				d.Repair(drift)
			}
			return nil
		},
	})
	if err == nil && changed {
		return nil, ErrChanged
	}
	return d, err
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
	now, err := clock(tx)
	if err != nil {
		return nil, nil, err
	}
	totals := make(map[string]int64, len(stock))
	for id, sum := range summarize(&r, stock) {
		totals[id] = sum.Remaining
	}
	d := sale.NewDraft(r, totals, now)
	return d, stock, a.edit(tx, d)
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
		return tx.Create(&FeedHead{EventID: d.ID, Epoch: d.Revision}).Error
	}
	return tx.Model(&row).Select("*").Omit("event_id").Updates(&row).Error
}

// storeStock evens out each resource whose total or shard count has changed. All
// rows are locked, so it can write their values outright.
func storeStock(tx *gorm.DB, d *sale.Draft, stock map[string][]stockRow) error {
	if d.Fenced && len(stock) > 0 {
		if err := tx.Model(&stockRow{}).Where("event_id = ?", d.ID).Update("fence", d.Fence).Error; err != nil {
			return err
		}
	}
	counts, summaries := maps.Collect(d.Resources()), summarize(&d.Record, stock)
	var rows []stockRow
	for _, id := range slices.Sorted(maps.Keys(stock)) {
		if old, n := stock[id], counts[id]; old[0].RowNo < 0 || old[len(old)-1].RowNo >= n {
			err := tx.Where("event_id = ? AND resource_id = ? AND (row_no < 0 OR row_no >= ?)", d.ID, id, n).Delete(&stockRow{}).Error
			if err != nil {
				return err
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(counts)) {
		old, n := stock[id], counts[id]
		sameRows := len(old) == n && old[0].RowNo == 0 && old[n-1].RowNo == n-1
		if sameRows && summaries[id].Remaining == d.Stock[id] {
			continue
		}
		for _, part := range shard.Split(d.Stock[id], n) {
			row := stockRow{EventID: d.ID, ResourceID: id, RowNo: part.No}
			if sameRows {
				row = old[part.No] // keeps its counters
			}
			row.Remaining, row.Fence = part.Units, d.Fence
			rows = append(rows, row)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	// Row 0 is updated in place, never replaced: a batch that waits to lock the
	// resource waits there, and then sees every new row.
	overwrite := clause.AssignmentColumns([]string{"remaining", "fence", "takes", "conflicts", "fallbacks"})
	return tx.Clauses(clause.OnConflict{DoUpdates: overwrite}).CreateInBatches(rows, 2048).Error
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
