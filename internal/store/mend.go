package store

import (
	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// mend reads a damaged event's ledger and allowances, and rebuilds its draft from them. Replicas that have
// the event in their cache may still be selling, but not while an edit has the stock rows locked.
func mend(tx *gorm.DB, d *event.Draft, want *event.Declaration) error {
	// A ticket that lapses as it comes back needs no stock row, so the first release can still change the ledger
	// and the allowances. One statement reads both, or such a ticket could be counted twice.
	const query = "SELECT resource_id AS resource, kind, period, SUM(units) AS units FROM ledger WHERE event_id = ? " +
		"GROUP BY resource_id, kind, period UNION ALL " +
		"SELECT scope, '', period, SUM(used) FROM allowances WHERE event_id = ? AND scope NOT IN ? GROUP BY scope, period"
	var rows []event.Entry
	if err := tx.Raw(query, d.ID, d.ID, []string{sale.GuardScope, sale.QueueScope}).Scan(&rows).Error; err != nil {
		return err
	}
	books := newBooks()
	for _, row := range rows {
		if row.Kind == "" { // The sums of allowances have no kind.
			books.Taken.Add(row.Resource, row.Period, row.Units)
		} else {
			books.Ledger[row.Resource] = append(books.Ledger[row.Resource], row)
		}
	}
	if err := correctBooks(tx, d.ID, books); err != nil {
		return err
	}
	var err error
	if books.Seats, err = readTakenSeats(tx, d.ID); err != nil {
		return err
	}
	return d.Mend(want, books)
}
