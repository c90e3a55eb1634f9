package store

import (
	"encoding/hex"

	"github.com/stockshard/stockshard/internal/sale"
)

// The tables that a snapshot's rows come from.
const (
	fromEvents = iota
	fromStock
	fromAllowances
	fromReservations
	fromReturns
	fromQueue
	fromLongSubqueue
	fromQueueLength
)

// snapshotSQL reads all tables in one statement, which at READ COMMITTED sees one instant.
// With two statements, a retry could miss the first attempt's reservation but see the stock
// that it took, and be refused.
//
// Indexes are forced because a large table's statistics know nothing of a new event, which
// misleads the optimizer. long names the subqueues to ask for one by one.
func snapshotSQL(eventID string, q sale.Query, long ...string) string {
	s := &statement{text: make([]byte, 0, 1024+48*(len(q.Reservations)+len(q.Users)))}
	// from starts a branch of the union. It selects the given columns, and NULL for the rest.
	from := func(source int64, table fragment, columns ...fragment) *statement {
		if source != fromEvents {
			s.sql(" UNION ALL ")
		}
		s.sql("SELECT ").int(source)
		for i := range unionColumns(q) {
			s.sql(", ")
			if i < len(columns) {
				s.sql(columns[i])
			} else {
				s.sql("NULL")
			}
		}
		return s.sql(" FROM ").sql(table).sql(" FORCE INDEX (PRIMARY) WHERE event_id = ").str(eventID)
	}

	from(fromEvents, "events", "fence", "0", "NULL", "NULL", "UTC_TIMESTAMP(6)")
	if len(q.Resources) > 0 {
		from(fromStock, "stock", "CAST(remaining AS SIGNED)", "row_no", "resource_id").
			sql(" AND resource_id IN (").strs(q.Resources).sql(")")
	}
	if len(q.Users) > 0 {
		from(fromAllowances, "allowances", "used", "period", "user_id", "scope").sql(" AND user_id IN (").strs(q.Users).sql(")")
	}
	if len(q.Reservations) > 0 {
		from(fromReservations, "reservations", "version", "sell_at_once", "reservation_id", "user_id", "create_time",
			"items", "state", "update_time", "deadline", "confirm_time", "position", "hold_ttl_us", "hold_start", "reason").
			sql(" AND reservation_id IN (").strs(q.Reservations).sql(")")
	}
	if q.Queue {
		from(fromQueue, "queue", "MIN(position)", "MAX(position)", "strand", isLongSQL).
			exceptSubqueues(long).sql(" GROUP BY event_id, strand")
		for i := range long {
			from(fromLongSubqueue, "queue", "COALESCE(MIN(position), 0)", "COALESCE(MAX(position), 0)", hexLiteral(long[i])).
				sql(" AND strand = ").str(long[i])
		}
	}
	if q.QueueLength {
		from(fromQueueLength, "queue", "COUNT(*)", "0")
	}
	if len(q.Returns) > 0 {
		from(fromReturns, "ticket_returns", "0", "return_all", "reservation_id", "return_id", "return_time", "items")
		s.in("reservation_id", len(q.Returns), func(i int) { s.str(q.Returns[i].Reservation) })
		s.in("CONCAT(return_id)", len(q.Returns), func(i int) { s.str(q.Returns[i].ID) })
	}
	return s.String()
}

// unionColumns returns how many columns follow the one that names the table. It uses as few as it
// can, because for a small batch MySQL spends longer on a statement's columns than on its rows.
func unionColumns(q sale.Query) int {
	if len(q.Reservations)+len(q.Returns) == 0 {
		return 5
	}
	return 14
}

func (s *statement) exceptSubqueues(subqueues []string) *statement {
	if len(subqueues) == 0 {
		return s
	}
	return s.sql(" AND strand NOT IN (").strs(subqueues).sql(")")
}

// hexLiteral quotes any text as a fragment, for use where a value can't be passed.
func hexLiteral(text string) fragment { return fragment("x'" + hex.EncodeToString([]byte(text)) + "'") }
