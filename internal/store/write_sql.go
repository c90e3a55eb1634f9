package store

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// batchScript begins a transaction, and writes all of a batch but its stock, in lock order.
func batchScript(eventID string, now time.Time, w *sale.Writes) *script {
	sc := &script{tag: tag.PurchaseWrite, statement: statement{text: make([]byte, 0, 1024+600*len(w.Reservations))}}
	sc.next(expectation{}).sql("BEGIN")
	sc.addReservations(eventID, w.Reservations)
	sc.addReturns(eventID, w.Returns)
	sc.addQueue(eventID, w.Enqueued, w.Dequeued)
	sc.addChanges(eventID, w.Stamp, w.Reservations)
	sc.addAllowances(eventID, w.Allowances)
	sc.addLedger(eventID, now, w.Ledger)
	return sc
}

// addReservations inserts and updates in one statement, so that rows are locked in key order. If a
// stored row isn't at the version that the batch read, the statement sets its version to 0, which
// fails the table's CHECK.
func (sc *script) addReservations(eventID string, list []*sale.Reservation) {
	rows, submitted := len(list), false
	for _, r := range list {
		if r.Version > 1 {
			rows++ // An upsert counts an update twice.
		}
		submitted = submitted || r.Position != 0 || r.Reason != ""
	}
	s := sc.next(expectation{rows, ErrConflict}).sql("INSERT INTO reservations (event_id, reservation_id, user_id, " +
		"state, version, sell_at_once, items, create_time, update_time, deadline, confirm_time")
	if submitted {
		s.sql(", position, hold_ttl_us, hold_start, reason")
	}
	s.sql(") VALUES ")
	for i, r := range list {
		s.comma(i).sql("(").str(eventID).sql(",").str(r.ID).sql(",").str(r.User).sql(",").
			str(string(r.State)).sql(",").int(r.Version).sql(",").bool(r.SellAtOnce).sql(",").items(r.Items).sql(",").
			time(r.CreateTime).sql(",").time(r.UpdateTime).sql(",").time(r.Deadline).sql(",").time(r.ConfirmTime)
		switch {
		case r.Position != 0:
			s.sql(",").int(r.Position).sql(",").int(r.HoldTTL.Microseconds()).sql(",").time(r.HoldStart).sql(",").str(string(r.Reason))
		case r.Reason != "": // An order that Redis accepted can be rejected without having been queued.
			s.sql(",NULL,NULL,NULL,").str(string(r.Reason))
		case submitted:
			s.sql(",NULL,NULL,NULL,NULL")
		}
		s.sql(")")
	}
	if rows == len(list) {
		return // All the rows are new, so the primary key is the only guard needed, and a plain INSERT is cheaper.
	}
	s.sql(" ON DUPLICATE KEY UPDATE " +
		"version = IF(version + 1 = VALUES(version) AND create_time = VALUES(create_time), VALUES(version), 0), " +
		"state = VALUES(state), items = VALUES(items), update_time = VALUES(update_time), " +
		"deadline = VALUES(deadline), confirm_time = VALUES(confirm_time)")
	if submitted {
		s.sql(", hold_start = VALUES(hold_start), reason = VALUES(reason)")
	}
}

func (sc *script) addReturns(eventID string, returns []*sale.Return) {
	if len(returns) == 0 {
		return
	}
	s := sc.next(expectation{}).
		sql("INSERT INTO ticket_returns (event_id, reservation_id, return_id, return_all, items, return_time) VALUES ")
	for i, r := range returns {
		s.comma(i).sql("(").str(eventID).sql(",").str(r.Reservation).sql(",").str(r.ID).sql(",").
			bool(r.All).sql(",").items(r.Items).sql(",").time(r.Time).sql(")")
	}
}

// addAllowances raises and lowers counts in one statement, so that rows are locked in key
// order.
//
// MySQL also applies the table's CHECK to the row that an upsert offers, so a decrease can't be
// sent as a negative count. It is sent as used = 0, with its units in cap. A decrease leaves the
// stored cap alone, and stops at zero, so that a count that has drifted can't block an expiry.
func (sc *script) addAllowances(eventID string, changes []sale.AllowanceChange) {
	if len(changes) == 0 {
		return
	}
	s := sc.next(expectation{}).sql("INSERT INTO allowances (event_id, user_id, scope, period, used, cap) VALUES ")
	for i, c := range changes {
		s.comma(i).sql("(").str(eventID).sql(",").str(c.User).sql(",").str(c.Scope).sql(",").int(int64(c.Period)).sql(",")
		switch {
		case c.Units < 0:
			s.sql("0,").int(-c.Units)
		case c.Cap == 0:
			s.int(c.Units).sql(",NULL")
		default:
			s.int(c.Units).sql(",").int(c.Cap)
		}
		s.sql(")")
	}
	if !slices.ContainsFunc(changes, func(c sale.AllowanceChange) bool { return c.Units <= 0 }) {
		// If no count decreases, this does the same as the longer clause below. It is faster,
		// because a small batch costs MySQL more in parsing than in rows.
		s.sql(" ON DUPLICATE KEY UPDATE cap = VALUES(cap), used = used + VALUES(used)")
		return
	}
	s.sql(" ON DUPLICATE KEY UPDATE cap = IF(VALUES(used) > 0, VALUES(cap), cap), " +
		"used = IF(VALUES(used) > 0, used + VALUES(used), GREATEST(used - VALUES(cap), 0))")
}

func (sc *script) addLedger(eventID string, now time.Time, entries []event.Entry) {
	if len(entries) == 0 {
		return
	}
	s := sc.next(expectation{}).sql("INSERT INTO ledger (event_id, entry_time, entry_id, resource_id, kind, period, units) VALUES ")
	first := rand.Int64N(1 << 62) // Consecutive ids keep these entries in order.
	for i, e := range entries {
		s.comma(i).sql("(").str(eventID).sql(",").time(now).sql(",").int(first + int64(i)).sql(",").
			str(e.Resource).sql(",").str(string(e.Kind)).sql(",").int(int64(e.Period)).sql(",").int(e.Units).sql(")")
	}
}

func (sc *script) addChanges(eventID string, stamp time.Time, list []*sale.Reservation) {
	sc.next(expectation{}).sql("INSERT INTO changes (event_id, stamp, batch_id, reservations) VALUES (").
		str(eventID).sql(",").time(stamp).sql(",").int(rand.Int64()).sql(",").bytes(encodeChanges(stamp, list)).sql(")")
}

func (sc *script) addQueue(eventID string, enqueued, dequeued []sale.QueueEntry) {
	if len(enqueued) > 0 {
		s := sc.next(expectation{}).sql("INSERT INTO queue (event_id, strand, position, reservation_id) VALUES ")
		for i, entry := range enqueued {
			s.comma(i).sql("(").str(eventID).sql(",").str(string(entry.Subqueue)).sql(",").
				int(entry.Position).sql(",").str(entry.Reservation).sql(")")
		}
	}
	bySubqueue := make(map[sale.Subqueue][]sale.QueueEntry)
	for _, entry := range dequeued {
		bySubqueue[entry.Subqueue] = append(bySubqueue[entry.Subqueue], entry)
	}
	for subqueue, entries := range bySubqueue {
		// Only the multiple-table form of DELETE takes an index hint.
		s := sc.next(expectation{}).sql("DELETE queue FROM queue FORCE INDEX (PRIMARY) WHERE event_id = ").str(eventID).
			sql(" AND strand = ").str(string(subqueue))
		s.in("position", len(entries), func(i int) { s.int(entries[i].Position) })
		s.in("CONCAT(reservation_id)", len(entries), func(i int) { s.str(entries[i].Reservation) })
	}
}

// items writes a basket as JSON. Ticket ids have no character that needs escaping.
func (s *statement) items(b sale.Basket) *statement {
	s.sql("'[")
	for i, item := range b {
		s.comma(i).sql(`{"ticket":"`).name(item.Ticket).sql(`","quantity":`).int(item.Quantity)
		if item.Returned != 0 {
			s.sql(`,"returned":`).int(item.Returned)
		}
		if item.Period != 0 {
			s.sql(`,"period":`).int(int64(item.Period))
		}
		s.sql("}")
	}
	return s.sql("]'")
}

// name writes a ticket id inside a quoted string.
func (s *statement) name(id string) *statement {
	if err := reason.CheckName("ticket id", id); err != nil {
		panic(err) // The rules write only valid baskets.
	}
	return s.sql(fragment(id))
}
