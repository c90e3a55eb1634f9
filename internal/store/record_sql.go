package store

import (
	"iter"

	"github.com/stockshard/stockshard/internal/sale"
)

// addRecords writes the rows that belong to the batches' reservations. Each table's primary key is a guard: it
// lets a return, an amendment or a check-in happen once, and gives a serial one owner.
func (sc *script) addRecords(parts []*Part) {
	insertAll(sc, "ticket_returns (event_id, reservation_id, return_id, return_all, items, return_time, details)",
		eachOf(parts, func(w *sale.Writes) []*sale.Return { return w.Returns }),
		func(s *statement, r *sale.Return) {
			s.str(r.Reservation).sql(",").str(r.ID).sql(",").bool(r.All).sql(",").items(r.Items).sql(",").time(r.Time).sql(",").
				details(encodeReturnDetails(r))
		})
	insertAll(sc, "amendments (event_id, reservation_id, amend_id, details, amend_time)",
		eachOf(parts, func(w *sale.Writes) []*sale.Amendment { return w.Amendments }),
		func(s *statement, a *sale.Amendment) {
			s.str(a.Reservation).sql(",").str(a.ID).sql(",").details(marshal(a)).sql(",").time(a.Time)
		})
	sc.addSerials(eachOf(parts, func(w *sale.Writes) []sale.SerialOwner { return w.Serials }))
	insertAll(sc, "check_ins (event_id, check_in_id, serial, pool_id, check_in_time)",
		eachOf(parts, func(w *sale.Writes) []sale.CheckInRecord { return w.CheckIns }),
		func(s *statement, c sale.CheckInRecord) {
			s.str(c.ID).sql(",").str(string(c.Serial)).sql(",").str(c.Pool).sql(",").time(c.Time)
		})
	for _, p := range parts {
		// An abandoned order was never sold, so it has no returns, serials or check-ins.
		sc.deleteByKey("amendments", p.Event.ID, "reservation_id", p.Writes.Purged)
		sc.deleteByKey("reservations", p.Event.ID, "reservation_id", p.Writes.Purged)
	}
}

func (sc *script) addSerials(owners iter.Seq2[string, sale.SerialOwner]) {
	insertAll(sc, "serials (event_id, serial, reservation_id)", owners, func(s *statement, o sale.SerialOwner) {
		s.str(string(o.Serial)).sql(",").str(o.Reservation)
	})
}

// insertAll adds one INSERT for all the rows, if there are any. values writes the columns that follow the event.
func insertAll[T any](sc *script, into fragment, rows iter.Seq2[string, T], values func(*statement, T)) {
	var s *statement
	for eventID, row := range rows {
		if s == nil {
			s = sc.next(expectation{}).sql("INSERT INTO ").sql(into).sql(" VALUES ")
		}
		values(s.row(eventID), row)
		s.sql(")")
	}
}

// deleteByKey deletes the rows of an event that have one of the ids in the next column of their primary key.
func (sc *script) deleteByKey(table fragment, eventID string, column fragment, ids []string) {
	if len(ids) > 0 {
		// Only the multiple-table form of DELETE takes an index hint.
		sc.next(expectation{}).sql("DELETE ").sql(table).sql(" FROM ").sql(table).
			sql(" FORCE INDEX (PRIMARY) WHERE event_id = ").str(eventID).
			sql(" AND ").sql(column).sql(" IN (").strs(ids).sql(")")
	}
}
