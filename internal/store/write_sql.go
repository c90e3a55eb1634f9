package store

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// newPurchaseScript begins a transaction.
func newPurchaseScript(t tag.Tag, parts []*Part) *script {
	size := 1024
	for _, p := range parts {
		size += 256 + 600*len(p.Writes.Reservations) + p.Writes.Weight
	}
	sc := &script{tag: t, statement: statement{text: make([]byte, 0, size)}}
	sc.next(expectation{}).sql("BEGIN")
	return sc
}

// addOrders adds all of the batches' writes except the stock, in lock order. The tables that every
// order writes get one statement each, whatever the number of events.
func (sc *script) addOrders(parts []*Part) {
	for _, p := range parts {
		if p.Writes.LocksFence && len(p.Writes.Stock) == 0 {
			sc.lockFence(p.Event)
		}
	}
	sc.addSeats(parts)
	sc.addReservations(parts)
	sc.addRecords(parts)
	for _, p := range parts {
		sc.addQueue(p.Event.ID, p.Writes.Enqueued, p.Writes.Dequeued)
	}
	sc.addChanges(parts)
	sc.addAllowances(eachOf(parts, func(w *sale.Writes) []sale.AllowanceChange { return w.Allowances }))
	for _, p := range parts {
		sc.addLedger(p.Event.ID, p.Snapshot.Now, p.Writes.Ledger)
	}
}

// lockFence fails the transaction if the event's fence has moved, and otherwise keeps edits out until it ends.
// If no row matches, the unsigned 0 - 1 is out of range, and MySQL fails the statement.
func (sc *script) lockFence(e *event.Event) {
	sc.next(expectation{}).sql("SELECT CAST(COUNT(*) AS UNSIGNED) - 1 FROM events FORCE INDEX (PRIMARY) WHERE event_id = ").str(e.ID).
		sql(" AND fence = ").int(e.Fence).sql(" LOCK IN SHARE MODE")
}

// eachOf calls list on each part's writes, and yields every element with the id of its event.
func eachOf[T any](parts []*Part, list func(*sale.Writes) []T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, p := range parts {
			for _, element := range list(p.Writes) {
				if !yield(p.Event.ID, element) {
					return
				}
			}
		}
	}
}

// addReservations inserts and updates in one statement, so that rows are locked in key order. If a
// stored row isn't at the version that the batch read, the statement sets its version to 0, which
// fails the table's CHECK.
func (sc *script) addReservations(parts []*Part) {
	all := eachOf(parts, func(w *sale.Writes) []*sale.Reservation { return w.Reservations })
	inserts, updates, submitted := 0, 0, false
	for _, r := range all {
		if r.IsNew() {
			inserts++
		} else {
			updates++
		}
		submitted = submitted || r.Position != 0 || r.Reason != ""
	}
	detailed := slices.ContainsFunc(parts, func(p *Part) bool { return p.Event.Format > event.Format1 })
	affected := inserts + 2*updates // An upsert counts an update twice.
	s := sc.next(expectation{affected, ErrConflict}).sql("INSERT INTO reservations (event_id, reservation_id, user_id, " +
		"state, version, sell_at_once, items, create_time, update_time, deadline, confirm_time")
	if submitted {
		s.sql(", position, hold_ttl_us, hold_start, reason")
	}
	if detailed {
		s.sql(", details")
	}
	s.sql(") VALUES ")
	for eventID, r := range all {
		s.row(eventID).str(r.ID).sql(",").str(r.User).sql(",").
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
		if detailed {
			s.sql(",").details(encodeOrderDetails(r))
		}
		s.sql(")")
	}
	if updates == 0 {
		return // The primary key is then the only guard needed, and a plain INSERT is cheaper.
	}
	s.sql(" ON DUPLICATE KEY UPDATE " +
		"version = IF(version + 1 = VALUES(version) AND create_time = VALUES(create_time), VALUES(version), 0), " +
		"user_id = VALUES(user_id), state = VALUES(state), items = VALUES(items), update_time = VALUES(update_time), " +
		"deadline = VALUES(deadline), confirm_time = VALUES(confirm_time)")
	if submitted {
		s.sql(", hold_start = VALUES(hold_start), reason = VALUES(reason)")
	}
	if detailed {
		s.sql(", details = VALUES(details)")
	}
}

func (sc *script) addLedger(eventID string, now time.Time, entries []event.Entry) {
	if len(entries) == 0 {
		return
	}
	s := sc.next(expectation{}).sql("INSERT INTO ledger (event_id, entry_time, entry_id, resource_id, kind, period, units) VALUES ")
	first := rand.Int64N(1 << 62) // Consecutive ids keep these entries in order.
	for i, e := range entries {
		s.row(eventID).time(now).sql(",").int(first + int64(i)).sql(",").
			str(e.Resource).sql(",").str(string(e.Kind)).sql(",").int(int64(e.Period)).sql(",").int(e.Units).sql(")")
	}
}

func (sc *script) addChanges(parts []*Part) {
	s := sc.next(expectation{}).sql("INSERT INTO changes (event_id, stamp, batch_id, reservations, details) VALUES ")
	for _, p := range parts {
		w := p.Writes
		s.row(p.Event.ID).time(w.Stamp).sql(",").int(rand.Int64()).sql(",").bytes(encodeChanges(w.Stamp, w.Reservations)).sql(",").
			details(encodeChangeDetails(w.Reservations)).sql(")")
	}
}

// longBasketSQL is the column items of a basket that doesn't fit in it. Only the details then have the basket.
const longBasketSQL = "'[]'"

// items writes what the first release knows of a basket, as JSON. Ticket ids have no character that needs escaping.
func (s *statement) items(b sale.Basket) *statement {
	if len(b) > sale.MaxPlainLines {
		return s.sql(longBasketSQL)
	}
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
