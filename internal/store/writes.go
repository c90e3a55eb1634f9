package store

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
)

// writeReservations inserts and updates in one statement, so that rows are locked
// in key order. A row that isn't at the version before is set to version 0, which
// breaks its check.
func (sc *script) writeReservations(eventID string, list []*sale.Reservation) {
	rows, submitted := len(list), false
	for _, r := range list {
		if r.Version > 1 {
			rows++ // an upsert counts an update twice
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
		case r.Reason != "": // an accepted order was never in line
			s.sql(",NULL,NULL,NULL,").str(string(r.Reason))
		case submitted:
			s.sql(",NULL,NULL,NULL,NULL")
		}
		s.sql(")")
	}
	if rows == len(list) {
		return // all are new, so the primary key is guard enough, and cheaper
	}
	s.sql(" ON DUPLICATE KEY UPDATE version = IF(version + 1 = VALUES(version) AND create_time = VALUES(create_time), VALUES(version), 0), " +
		"state = VALUES(state), items = VALUES(items), update_time = VALUES(update_time), " +
		"deadline = VALUES(deadline), confirm_time = VALUES(confirm_time)")
	if submitted {
		s.sql(", hold_start = VALUES(hold_start), reason = VALUES(reason)")
	}
}

func (sc *script) writeReturns(eventID string, returns []*sale.Return) {
	if len(returns) == 0 {
		return
	}
	s := sc.next(expectation{}).sql("INSERT INTO ticket_returns (event_id, reservation_id, return_id, return_all, items, return_time) VALUES ")
	for i, r := range returns {
		s.comma(i).sql("(").str(eventID).sql(",").str(r.Reservation).sql(",").str(r.ID).sql(",").
			bool(r.All).sql(",").items(r.Items).sql(",").time(r.Time).sql(")")
	}
}

// writeAllowances applies takes and give-backs in one statement, again for the lock
// order. The check also applies to the row that is offered, so a give-back can't be
// a negative count: it travels as used = 0, with its units in cap. It leaves the
// stored cap alone, and stops at zero, so that drift can't block an expiry.
func (sc *script) writeAllowances(eventID string, changes []sale.AllowanceChange) {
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
		// With no give-back, the clause below comes to this. Shorter is faster, as a
		// small batch costs MySQL more in parsing than in rows.
		s.sql(" ON DUPLICATE KEY UPDATE cap = VALUES(cap), used = used + VALUES(used)")
		return
	}
	s.sql(" ON DUPLICATE KEY UPDATE cap = IF(VALUES(used) > 0, VALUES(cap), cap), " +
		"used = IF(VALUES(used) > 0, used + VALUES(used), GREATEST(used - VALUES(cap), 0))")
}

func (sc *script) writeLedger(eventID string, now time.Time, entries []event.Entry) {
	if len(entries) == 0 {
		return
	}
	s := sc.next(expectation{}).sql("INSERT INTO ledger (event_id, entry_time, entry_id, resource_id, kind, period, units) VALUES ")
	first := rand.Int64N(1 << 62) // consecutive ids keep these entries in order
	for i, e := range entries {
		s.comma(i).sql("(").str(eventID).sql(",").time(now).sql(",").int(first + int64(i)).sql(",").
			str(e.Resource).sql(",").str(string(e.Kind)).sql(",").int(int64(e.Period)).sql(",").int(e.Units).sql(")")
	}
}
