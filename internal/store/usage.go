package store

import (
	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
)

// An edit learns what orders have taken from the users' allowances, which are far smaller than the reservations.
// But allowances count a transferred ticket for both the giver and the receiver, and a written-off ticket for nobody.

// readUsage returns the usage of some of an event's tickets.
func readUsage(tx *gorm.DB, r *event.Record, tickets []string) (event.Usage, error) {
	usage := make(event.Usage)
	if len(tickets) == 0 {
		return usage, nil
	}
	var rows []allowanceRow
	err := tx.Select("scope, SUM(used) AS used").
		Where("event_id = ? AND period = 0 AND scope IN ?", r.ID, tickets).Group("scope").Find(&rows).Error
	if err != nil {
		return nil, err
	}
	books := event.Books{Taken: make(event.TicketCounts), WrittenOff: make(event.TicketCounts)}
	for _, row := range rows {
		books.Taken.Add(row.Scope, 0, row.Used)
	}
	if r.Format > event.Format1 {
		err = correctAllowances(tx, r.ID, books)
	}
	for _, id := range tickets {
		if books.Taken[id] != nil {
			usage[id] = event.Use{Taken: books.Taken[id][0], WrittenOff: books.WrittenOff[id][0]}
		}
	}
	return usage, err
}

// correctAllowances subtracts the transferred tickets from the books' sums of allowances, and adds those that were
// written off. Neither can change while an edit has the event's row and stock locked.
func correctAllowances(tx *gorm.DB, eventID string, books event.Books) error {
	const query = "SELECT reservation_id, items, details FROM reservations FORCE INDEX (PRIMARY) WHERE event_id = ? " +
		`AND reservation_id > ? AND (LOCATE('"transferred"', details) OR LOCATE('"written_off"', details)) ORDER BY reservation_id LIMIT ?`
	for after := ""; ; {
		var rows []reservationRow
		if err := tx.Raw(query, eventID, after, scanPage).Scan(&rows).Error; err != nil {
			return err
		}
		for _, r := range reservations(rows) {
			for _, item := range r.Items {
				add := func(day event.Day) {
					books.Taken.Add(item.Ticket, day, -item.Transferred)
					books.WrittenOff.Add(item.Ticket, day, item.WrittenOff)
				}
				add(0)
				if item.Period != 0 {
					add(item.Period)
				}
			}
			after = r.ID
		}
		if len(rows) < scanPage {
			return nil
		}
	}
}
