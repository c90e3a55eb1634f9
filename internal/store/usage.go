package store

import (
	"slices"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// To learn how many tickets are held and sold, an edit sums the users' allowances, which are far smaller than the reservations.
// But allowances count a transferred ticket for both the giver and the receiver, and a written-off ticket for nobody.

func newBooks() event.Books {
	return event.Books{
		Ledger: make(map[string][]event.Entry), Taken: make(event.TicketCounts), WrittenOff: make(event.TicketCounts),
		HeldBack: make(map[event.Origin]event.TicketCounts),
	}
}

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
	books := newBooks()
	for _, row := range rows {
		books.Taken.Add(row.Scope, 0, row.Used)
	}
	if r.Format > event.Format1 {
		err = correctBooks(tx, r.ID, books)
	}
	for _, id := range tickets {
		if books.Taken[id] != nil {
			usage[id] = event.UnitsTaken{Taken: books.Taken[id][0], WrittenOff: books.WrittenOff[id][0]}
		}
	}
	return usage, err
}

// correctBooks subtracts the transferred tickets from the books' sums of allowances, and counts those that were
// written off or came from holdbacks. None of these can change while an edit has the event's row and stock locked.
func correctBooks(tx *gorm.DB, eventID string, books event.Books) error {
	const marked = `LOCATE('"transferred"', details) OR LOCATE('"written_off"', details) OR LOCATE('"since"', details)`
	return eachWithDetails(tx, eventID, marked, func(r *sale.Reservation) { addToBooks(books, r) })
}

// eachWithDetails visits the reservations that match a condition on their details.
func eachWithDetails(tx *gorm.DB, eventID string, condition fragment, visit func(*sale.Reservation)) error {
	query := "SELECT reservation_id, state, items, details FROM reservations FORCE INDEX (PRIMARY) WHERE event_id = ? " +
		"AND reservation_id > ? AND (" + string(condition) + ") ORDER BY reservation_id LIMIT ?"
	for after := ""; ; {
		var rows []reservationRow
		if err := tx.Raw(query, eventID, after, scanPage).Scan(&rows).Error; err != nil {
			return err
		}
		for _, r := range reservations(rows) {
			visit(r)
			after = r.ID
		}
		if len(rows) < scanPage {
			return nil
		}
	}
}

func addToBooks(books event.Books, r *sale.Reservation) {
	for _, item := range r.Items {
		for _, day := range slices.Compact([]event.Day{0, item.Period}) {
			books.Taken.Add(item.Ticket, day, -item.Transferred)
			books.WrittenOff.Add(item.Ticket, day, item.WrittenOff)
		}
		if item.Since != 0 && (r.Live() || r.State == sale.Returned) {
			if books.HeldBack[item.Origin] == nil {
				books.HeldBack[item.Origin] = make(event.TicketCounts)
			}
			books.HeldBack[item.Origin].Add(item.Ticket, 0, item.Kept()+item.WrittenOff)
		}
	}
}
