package store

import (
	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// mend reads a damaged event's ledger and allowances, and rebuilds its draft from them. Replicas that have
// the event in their cache may still be selling, but not while an edit has the stock rows locked.
func mend(tx *gorm.DB, d *event.Draft, want *event.Declaration) error {
	books := event.Books{Taken: make(map[string]map[event.Day]int64)}
	err := tx.Table("ledger").Select("resource_id AS resource, kind, period, SUM(units) AS units").
		Where("event_id = ?", d.ID).Group("resource_id, kind, period").Find(&books.Ledger).Error
	if err != nil {
		return err
	}
	var rows []allowanceRow
	err = tx.Select("scope, period, SUM(used) AS used").
		Where("event_id = ? AND scope NOT IN ?", d.ID, []string{sale.EventScope, sale.QueueScope}).Group("scope, period").Find(&rows).Error
	if err != nil {
		return err
	}
	for _, row := range rows {
		if books.Taken[row.Scope] == nil {
			books.Taken[row.Scope] = make(map[event.Day]int64)
		}
		books.Taken[row.Scope][row.Period] = row.Used
	}
	return d.Mend(want, books)
}
