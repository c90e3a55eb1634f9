package store

import (
	"context"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Settle passes every reservation of one snapshot to a settlement, and returns its lines.
func (s *Store) Settle(ctx context.Context, eventID string, sum *audit.Settlement, pace Pacer) (lines []audit.SettlementLine, err error) {
	err = s.scan.transact(ctx, tag.Settlement, func(tx *gorm.DB) error {
		now, err := eventClock(tx, eventID)
		if err != nil {
			return err
		}
		if _, err := liveEvent(tx, eventID); err != nil {
			return err
		}
		err = inPages(ctx, pace, func(last reservationRow) ([]reservationRow, error) {
			page, err := listReservations(tx, eventID, Filter{}, last.ReservationID, scanPage)
			if err != nil {
				return nil, err
			}
			records, err := recordsOf(tx, eventID, page, true, true)
			for _, r := range reservations(page) {
				if r.Unreadable {
					return nil, reason.Errorf(reason.Internal, "reservation %q is damaged in the database; run an audit", r.ID)
				}
				sum.Add(r, records[r.ID])
			}
			return page, err
		})
		lines = sum.Lines(now)
		return err
	})
	return lines, err
}

// Totals are one ticket's counts.
type Totals struct {
	Ticket                        string
	Released, Held, Sold, Waiting int64
}

// Totals counts each ticket's orders. The database groups equal baskets, so that it sends few rows for a large sale.
func (s *Store) Totals(ctx context.Context, eventID string) (totals []Totals, err error) {
	const live = "FROM reservations FORCE INDEX (PRIMARY) WHERE event_id = ? AND state IN ('QUEUED', 'HELD', 'CONFIRMED') AND "
	const query = "SELECT state, CAST(items AS BINARY) AS items, NULL AS details, COUNT(*) AS orders " + live +
		"items <> " + longBasketSQL +
		" GROUP BY state, 2 UNION ALL SELECT state, CAST(items AS BINARY), details, 1 " + live + "items = " + longBasketSQL
	err = s.scan.transact(ctx, tag.Totals, func(tx *gorm.DB) error {
		e, err := liveEvent(tx, eventID)
		if err != nil {
			return err
		}
		adjusted, err := readAdjusted(tx, eventID)
		if err != nil {
			return err
		}
		var groups []struct {
			Order  reservationRow `gorm:"embedded"`
			Orders int64
		}
		if err := tx.Raw(query, eventID, eventID).Scan(&groups).Error; err != nil {
			return err
		}
		counts := map[sale.State]map[string]int64{sale.Queued: {}, sale.Held: {}, sale.Confirmed: {}}
		for _, g := range groups {
			for _, item := range g.Order.reservation().Items {
				counts[g.Order.State][item.Ticket] += item.Kept() * g.Orders
			}
		}
		for _, t := range e.Tickets {
			released, _ := t.Available(func(id string) int64 { return e.Released(id, adjusted[id]) })
			totals = append(totals, Totals{
				t.ID, released, counts[sale.Held][t.ID], counts[sale.Confirmed][t.ID], counts[sale.Queued][t.ID],
			})
		}
		return nil
	})
	return totals, err
}
