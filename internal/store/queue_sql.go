package store

import "github.com/stockshard/stockshard/internal/sale"

const maxOverdueWaiters = 512

// frontSQL reads the waiters whose time is up, and then the start of each subqueue in the plan.
func frontSQL(eventID string, plan []sale.SubqueueRead) string {
	var q statement
	q.sql("(SELECT 1, '', position, reservation_id, user_id, items FROM reservations FORCE INDEX (by_deadline) " +
		"WHERE state = 'QUEUED' AND deadline <= UTC_TIMESTAMP(6) AND event_id = ").str(eventID).
		sql(" LIMIT ").int(maxOverdueWaiters).sql(")")
	for _, read := range plan {
		q.sql(" UNION ALL (SELECT 0, q.strand, q.position, q.reservation_id, r.user_id, r.items FROM queue q FORCE INDEX (PRIMARY) " +
			"STRAIGHT_JOIN reservations r FORCE INDEX (PRIMARY) ON r.event_id = q.event_id AND r.reservation_id = q.reservation_id " +
			"WHERE r.state = 'QUEUED' AND q.event_id = ").str(eventID).sql(" AND q.strand = ").str(string(read.Subqueue)).
			sql(" ORDER BY q.position, q.reservation_id LIMIT ").int(int64(read.Limit)).sql(")")
	}
	return q.String()
}
