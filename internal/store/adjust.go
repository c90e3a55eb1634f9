package store

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Adjust carries out an adjustment, and returns its lines of history, or none if it is a repeat. Of the stock, it locks
// only what it changes. The fence stays, because a batch that was decided on the old stock is still guarded by the rows.
func (s *Store) Adjust(ctx context.Context, e *event.Event, a *event.Adjustment, actor string) (changes []string, err error) {
	entry := event.HistoryEntry{Actor: actor, Action: event.ActionAdjust}
	err = s.besideSettings(ctx, tag.Adjust, e, entry, func(tx *gorm.DB, now time.Time) ([]string, error) {
		changes = nil
		var first []event.Delta
		const query = "SELECT resource_id AS resource, units FROM adjustments FORCE INDEX (PRIMARY) " +
			"WHERE event_id = ? AND adjustment_id = ?"
		switch err := tx.Raw(query, e.ID, a.ID).Scan(&first).Error; {
		case err != nil:
			return nil, err
		case len(first) > 0:
			return nil, a.CheckRepeats(first)
		case e.ReleaseDue(now):
			return nil, ErrReleaseDue
		}
		d, err := adjust(tx, e, a, now)
		if err == nil {
			changes = d.Changes
		}
		return changes, err
	})
	return changes, err
}

func adjust(tx *gorm.DB, e *event.Event, a *event.Adjustment, now time.Time) (*event.Draft, error) {
	ids := a.Resources()
	adjusted, err := readAdjusted(tx.Where("resource_id IN ?", ids), e.ID)
	if err != nil {
		return nil, err
	}
	stock, err := readStock(forUpdate(tx, tag.EditLockStock).Where("resource_id IN ?", ids), e.ID)
	if err != nil {
		return nil, err
	}
	d, err := changeDraft(e.Only(ids), stock, adjusted, now, func(d *event.Draft) error { return d.Adjust(a) })
	switch {
	case err != nil:
		return nil, err
	case e.Format < event.Format2:
		return nil, sale.ErrOldFormat
	}
	sc := &script{tag: tag.Adjust}
	sc.addLedger(e.ID, now, d.Ledger)
	sc.clearAdjusted(e.ID, ids)
	insertAll(sc, "adjustments (event_id, adjustment_id, resource_id, units, standing)", ofEvent(e.ID, a.Deltas),
		func(s *statement, delta event.Delta) {
			s.str(a.ID).sql(",").str(delta.Resource).sql(",").int(delta.Units).sql(",").int(adjusted[delta.Resource] + delta.Units)
		})
	if err := exec(tx, sc); err != nil {
		return nil, err
	}
	return d, storeStock(as(tx, tag.EditWriteStock), d, stock)
}

// readAdjusted returns the sum of the adjustments of each ticket and pool that has any. Only a resource's latest
// adjustment has that sum, so the many before it need not be read.
func readAdjusted(tx *gorm.DB, eventID string) (map[string]int64, error) {
	var rows []event.Delta
	err := tx.Table("adjustments FORCE INDEX (by_resource)").Select("resource_id AS resource, standing AS units").
		Where("event_id = ? AND standing <> 0", eventID).Find(&rows).Error
	adjusted := make(map[string]int64, len(rows))
	for _, row := range rows {
		adjusted[row.Resource] += row.Units
	}
	return adjusted, err
}

// clearAdjusted sets the sum of some resources' adjustments to zero.
func (sc *script) clearAdjusted(eventID string, resources []string) {
	if len(resources) > 0 {
		sc.next(expectation{}).sql("UPDATE adjustments FORCE INDEX (by_resource) SET standing = 0 WHERE event_id = ").str(eventID).
			sql(" AND standing <> 0 AND resource_id IN (").strs(resources).sql(")")
	}
}
