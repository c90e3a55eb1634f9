package store

import "github.com/stockshard/stockshard/internal/sale"

const maxOverdueWaiters = 512

// frontSQL reads the waiters whose time is up, and then the start of each subqueue in the plan.
func frontSQL(eventID string, plan []sale.SubqueueRead) string {
	var q statement
	q.sql("(SELECT 1, '', position, reservation_id, user_id, items, details FROM reservations FORCE INDEX (by_deadline) " +
		"WHERE state = 'QUEUED' AND deadline <= UTC_TIMESTAMP(6) AND event_id = ").str(eventID).
		sql(" LIMIT ").int(maxOverdueWaiters).sql(")")
	for _, read := range plan {
		q.sql(" UNION ALL (SELECT 0, q.strand, q.position, q.reservation_id, r.user_id, r.items, r.details " +
			"FROM queue q FORCE INDEX (PRIMARY) " +
			"STRAIGHT_JOIN reservations r FORCE INDEX (PRIMARY) ON r.event_id = q.event_id AND r.reservation_id = q.reservation_id " +
			"WHERE r.state = 'QUEUED' AND q.event_id = ").str(eventID).sql(" AND q.strand = ").str(string(read.Subqueue)).
			sql(" ORDER BY q.position, q.reservation_id LIMIT ").int(int64(read.Limit)).sql(")")
	}
	return q.String()
}

// addQueue adds and removes entries. A waiter's tickets are listed in the same transaction as its entry.
func (sc *script) addQueue(eventID string, enqueued, dequeued []sale.QueueEntry) {
	if len(enqueued) > 0 {
		subqueues := make([]sale.Subqueue, len(enqueued))
		for i, entry := range enqueued {
			subqueues[i] = entry.Subqueue
		}
		sc.addWaitedFor(eventID, ticketsIn(subqueues))
		s := sc.next(expectation{}).sql("INSERT INTO queue (event_id, strand, position, reservation_id, listed) VALUES ")
		for _, entry := range enqueued {
			s.row(eventID).str(string(entry.Subqueue)).sql(",").int(entry.Position).sql(",").str(entry.Reservation).sql(",").
				bool(entry.Subqueue != sale.NoWait).sql(")")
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

// addWaitedFor adds tickets to waited_for. INSERT IGNORE takes a shared lock on a row that exists. So batches
// don't wait for each other, but nobody can remove the row before this transaction ends.
func (sc *script) addWaitedFor(eventID string, tickets []string) {
	if len(tickets) == 0 {
		return
	}
	s := sc.next(expectation{}).sql("INSERT IGNORE INTO waited_for (event_id, ticket_id) VALUES ")
	for _, ticket := range tickets {
		s.row(eventID).str(ticket).sql(")")
	}
}
