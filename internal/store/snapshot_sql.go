package store

import (
	"encoding/hex"
	"slices"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// A source says which part of a snapshot's statement a row comes from.
type source int64

const (
	fromEvents source = iota
	fromStock
	fromSeats
	fromAllowances
	fromHolderAllowances
	fromCodeAllowances
	fromCodes
	fromAdjustments
	fromReservations
	fromReturns
	fromAmendments
	fromSerials
	fromCheckIns
	fromOverdue
	fromWaitedFor
	fromSubqueues
	fromLongSubqueue
	fromQueueEnd
	fromQueueLength
	fromWaiters
)

// overdueSQL matches the holds that are well past their deadline. Without the margin, a steady
// stream of expiries would always have some hold overdue, and a batch would go on expiring holds
// and never refuse an order.
const overdueSQL = "state = 'HELD' AND deadline <= UTC_TIMESTAMP(6) - INTERVAL 500000 MICROSECOND"

// overdueSample is how many overdue holds a snapshot looks at. Their index doesn't start with the event, so a
// search for one event's would pass over all of the others'. A snapshot therefore takes those of any event, except
// on Vitess, which needs the event to find the shard. If it finds this many, every event may have some.
const overdueSample = 16

// snapshotSQL reads all tables in one statement, which at READ COMMITTED sees one instant.
// With two statements, a retry could miss the first attempt's reservation but see the stock
// that it took, and be refused.
//
// Indexes are forced because a large table's statistics know nothing of a new event, which
// misleads the optimizer.
func (s *Store) snapshotSQL(queries []sale.Query) string {
	u := &union{columns: unionColumns(queries)}
	unlisted := fragment("0")
	if queries[0].Subqueues || slices.ContainsFunc(queries, takes) {
		unlisted = "EXISTS (SELECT 1 FROM queue FORCE INDEX (by_listed) WHERE queue.event_id = events.event_id AND listed = 0)"
	}
	u.from(fromEvents, "events FORCE INDEX (PRIMARY)", "fence", unlisted, "NULL", "NULL", "UTC_TIMESTAMP(6)").ofEvents(queries)
	u.byKeys(fromStock, "stock", queries, "resource_id", func(q sale.Query) []string { return q.Resources },
		"CAST(remaining AS SIGNED)", "row_no", "resource_id")
	if slices.ContainsFunc(queries, func(q sale.Query) bool { return len(q.Seats) > 0 }) {
		u.from(fromSeats, "seats FORCE INDEX (PRIMARY)", "free", "word_no", "resource_id").
			sql("free > 0 AND (").ofKeys(queries, "resource_id", func(q sale.Query) []string { return q.Seats }).sql(")")
	}
	u.byKeys(fromAllowances, "allowances", queries, "user_id", func(q sale.Query) []string { return q.Users },
		"used", "period", "user_id", "scope")
	u.byKeys(fromHolderAllowances, "holder_allowances", queries, "holder_id", func(q sale.Query) []string { return q.Holders },
		"used", "period", "holder_id", "scope")
	u.byKeys(fromCodeAllowances, "code_allowances", queries, "code_hash", codesOf, "used", "period", "code_hash", "scope")
	u.byKeys(fromCodes, "access_codes", queries, "code_hash", codesOf, "max_uses", "revoked", "code_hash", "allocation_id")
	u.byKeys(fromReservations, "reservations", queries, "reservation_id", func(q sale.Query) []string { return q.Reservations },
		"version", "sell_at_once", "reservation_id", "user_id", "create_time",
		"items", "state", "update_time", "deadline", "confirm_time", "position", "hold_ttl_us", "hold_start", "reason", "details")
	u.byKeys(fromSerials, "serials", queries, "serial", func(q sale.Query) []string { return q.Serials },
		"0", "0", "serial", "reservation_id")
	u.byKeys(fromCheckIns, "check_ins", queries, "check_in_id", func(q sale.Query) []string { return q.CheckIns },
		"0", "0", "check_in_id", "serial", "NULL", "pool_id")
	if slices.ContainsFunc(queries, takes) {
		u.from(fromWaitedFor, "waited_for FORCE INDEX (PRIMARY)", "0", "0", "ticket_id").ofTickets(queries)
	}
	if slices.ContainsFunc(queries, func(q sale.Query) bool { return q.Overdue }) {
		u.from(fromOverdue, "reservations FORCE INDEX (by_deadline)", "0", "0").sql(overdueSQL)
		if s.database.Vitess {
			u.sql(" AND ").ofEvents(queries)
		}
		u.sql(" LIMIT ").int(overdueSample)
	}
	for _, q := range queries {
		u.byRequests(fromReturns, "ticket_returns", q.Event, "return_id", q.Returns,
			"0", "return_all", "reservation_id", "return_id", "return_time", "items")
		u.byRequests(fromAmendments, "amendments", q.Event, "amend_id", q.Amendments,
			"0", "0", "reservation_id", "amend_id", "amend_time")
		u.addQueue(q, &s.long)
		if q.Adjusted {
			u.from(fromAdjustments, "adjustments FORCE INDEX (by_resource)", "standing", "0", "resource_id").
				sql("event_id = ").str(q.Event).sql(" AND standing <> 0 AND resource_id IN (").strs(q.Resources).sql(")")
		}
	}
	return u.sql(")").String()
}

func takes(q sale.Query) bool       { return q.Takes() }
func codesOf(q sale.Query) []string { return q.Codes }

// A union is a statement that reads several tables into rows of one shape.
type union struct {
	statement
	columns int
}

// A narrow union serves the queries that name no reservation.
const narrowUnion, wideUnion = 5, 14

// unionColumns returns how many columns follow the source and the event. It uses as few as it
// can, because for a small batch MySQL spends longer on a statement's columns than on its rows.
func unionColumns(queries []sale.Query) int {
	columns := narrowUnion
	for _, q := range queries {
		switch {
		case len(q.Reservations) == 0:
		case q.Format > event.Format1:
			return wideUnion + 1 // The last is details.
		default:
			columns = wideUnion
		}
	}
	return columns
}

// from starts one SELECT of the union, up to its WHERE. It selects the given columns, and NULL for the rest.
func (u *union) from(src source, table fragment, columns ...fragment) *statement {
	return u.fromEvent(src, "event_id", table, columns...)
}

func (u *union) fromEvent(src source, eventID, table fragment, columns ...fragment) *statement {
	if len(u.text) > 0 {
		u.sql(") UNION ALL ")
	}
	u.sql("(SELECT ").int(int64(src)).sql(", ").sql(eventID)
	for i := range u.columns {
		u.sql(", ")
		if i < len(columns) {
			u.sql(columns[i])
		} else {
			u.sql("NULL")
		}
	}
	return u.sql(" FROM ").sql(table).sql(" WHERE ")
}

// byKeys adds a SELECT for the rows whose key column has one of the values that a query lists.
func (u *union) byKeys(
	src source, table fragment, queries []sale.Query, key fragment, list func(sale.Query) []string, columns ...fragment,
) {
	if slices.ContainsFunc(queries, func(q sale.Query) bool { return len(list(q)) > 0 }) {
		u.from(src, table+" FORCE INDEX (PRIMARY)", columns...).ofKeys(queries, key, list)
	}
}

// summary starts a SELECT that gives one row about an event's queue, even if the queue is empty.
func (u *union) summary(src source, eventID string, index fragment, columns ...fragment) *statement {
	return u.fromEvent(src, hexLiteral(eventID), "queue FORCE INDEX ("+index+")", columns...).sql("event_id = ").str(eventID)
}

// byRequests adds a SELECT for returns or amendments. id is the column of their own ids.
func (u *union) byRequests(src source, table fragment, eventID string, id fragment, keys []sale.RequestKey, columns ...fragment) {
	if len(keys) == 0 {
		return
	}
	for len(columns) < wideUnion {
		columns = append(columns, "NULL")
	}
	u.from(src, table+" FORCE INDEX (PRIMARY)", append(columns, "details")...).sql("event_id = ").str(eventID)
	u.in("reservation_id", len(keys), func(i int) { u.str(keys[i].Reservation) })
	u.in("CONCAT("+id+")", len(keys), func(i int) { u.str(keys[i].ID) })
}

func (u *union) addQueue(q sale.Query, known *longSubqueues) {
	if q.Subqueues {
		long := known.of(q.Event)
		u.from(fromSubqueues, "queue FORCE INDEX (PRIMARY)", "MIN(position)", "MAX(position)", "strand", isLongSQL).
			sql("event_id = ").str(q.Event).exceptSubqueues(long).sql(" GROUP BY event_id, strand")
		for _, subqueue := range long {
			const first, last = "COALESCE(MIN(position), 0)", "COALESCE(MAX(position), 0)"
			u.summary(fromLongSubqueue, q.Event, "PRIMARY", first, last, hexLiteral(subqueue)).
				sql(" AND strand = ").str(subqueue)
		}
	}
	if q.QueueEnd {
		for _, listed := range []bool{false, true} {
			u.summary(fromQueueEnd, q.Event, "by_listed", "COALESCE(MAX(position), 0)", "0").sql(" AND listed = ").bool(listed)
		}
	}
	if q.QueueLength {
		u.summary(fromQueueLength, q.Event, "by_listed", "COUNT(*)", "0")
	}
	if q.Waiters {
		u.from(fromWaiters, "queue FORCE INDEX (PRIMARY)", "COUNT(*)", "0", "strand").
			sql("event_id = ").str(q.Event).sql(" AND strand > '' GROUP BY event_id, strand")
	}
}

// ofEvents matches the rows of the queries' events. Vitess sends a statement whole to one shard only
// if each SELECT in it names the event with an equals sign.
func (s *statement) ofEvents(queries []sale.Query) *statement {
	if len(queries) == 1 {
		return s.sql("event_id = ").str(queries[0].Event)
	}
	s.sql("event_id IN (")
	for i, q := range queries {
		s.comma(i).str(q.Event)
	}
	return s.sql(")")
}

// ofKeys matches the rows of each query's event whose key column has one of that query's values.
func (s *statement) ofKeys(queries []sale.Query, key fragment, list func(sale.Query) []string) *statement {
	or := fragment("")
	for _, q := range queries {
		if values := list(q); len(values) > 0 {
			s.sql(or).sql("event_id = ").str(q.Event).sql(" AND ").sql(key).sql(" IN (").strs(values).sql(")")
			or = " OR "
		}
	}
	return s
}

// ofTickets matches the rows of waited_for that the queries ask about.
func (s *statement) ofTickets(queries []sale.Query) *statement {
	or := fragment("")
	for _, q := range queries {
		if !q.Takes() {
			continue
		}
		s.sql(or).sql("event_id = ").str(q.Event)
		if !q.AnyTicket {
			s.sql(" AND ticket_id IN (").strs(q.Tickets).sql(")")
		}
		or = " OR "
	}
	return s
}

func (s *statement) exceptSubqueues(subqueues []string) *statement {
	if len(subqueues) == 0 {
		return s
	}
	return s.sql(" AND strand NOT IN (").strs(subqueues).sql(")")
}

// hexLiteral quotes any text as a fragment, for use where a value can't be passed.
func hexLiteral(text string) fragment { return fragment("x'" + hex.EncodeToString([]byte(text)) + "'") }
