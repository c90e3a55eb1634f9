package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

func (sc *script) writeLine(eventID string, joined, left []sale.Spot) {
	if len(joined) > 0 {
		s := sc.next(expectation{}).sql("INSERT INTO queue (event_id, strand, position, reservation_id) VALUES ")
		for i, spot := range joined {
			s.comma(i).sql("(").str(eventID).sql(",").str(string(spot.Strand)).sql(",").int(spot.Position).sql(",").str(spot.Reservation).sql(")")
		}
	}
	byStrand := make(map[sale.Strand][]sale.Spot)
	for _, spot := range left {
		byStrand[spot.Strand] = append(byStrand[spot.Strand], spot)
	}
	for strand, spots := range byStrand {
		// Only the form with a table list takes an index hint.
		s := sc.next(expectation{}).sql("DELETE queue FROM queue FORCE INDEX (PRIMARY) WHERE event_id = ").str(eventID).
			sql(" AND strand = ").str(string(strand))
		s.in("position", len(spots), func(i int) { s.int(spots[i].Position) })
		s.in("CONCAT(reservation_id)", len(spots), func(i int) { s.str(spots[i].Reservation) })
	}
}

// checkFence guards a batch that adds reservations but moves no stock, so that none
// outlives its event. The rows are written already: a purge that begins after this
// check waits for them.
func checkFence(ctx context.Context, conn *sql.Conn, e *event.Event, w *sale.Writes) error {
	if len(w.Stock) > 0 || !slices.ContainsFunc(w.Reservations, func(r *sale.Reservation) bool { return r.Version == 1 }) {
		return nil
	}
	var current bool
	err := conn.QueryRowContext(tag.PurchaseCheckFence.On(ctx), "SELECT COUNT(*) FROM events WHERE event_id = ? AND fence = ?", e.ID, e.Fence).Scan(&current)
	if err == nil && !current {
		return ErrConflict
	}
	return classify(err)
}

const maxOverdueWaiters = 512

// ReadTurn reads the orders that a plan asks for, and the waiters whose time is up.
// It only nominates them: the batch reads them again with everything else.
func (s *Store) ReadTurn(ctx context.Context, eventID string, plan []sale.StrandRead) (*sale.Turn, error) {
	var q statement
	q.sql("(SELECT 1, '', position, reservation_id, user_id, items FROM reservations FORCE INDEX (by_deadline) " +
		"WHERE state = 'QUEUED' AND deadline <= UTC_TIMESTAMP(6) AND event_id = ").str(eventID).
		sql(" LIMIT ").int(maxOverdueWaiters).sql(")")
	for _, read := range plan {
		q.sql(" UNION ALL (SELECT 0, q.strand, q.position, q.reservation_id, r.user_id, r.items FROM queue q FORCE INDEX (PRIMARY) " +
			"STRAIGHT_JOIN reservations r FORCE INDEX (PRIMARY) ON r.event_id = q.event_id AND r.reservation_id = q.reservation_id " +
			"WHERE r.state = 'QUEUED' AND q.event_id = ").str(eventID).sql(" AND q.strand = ").str(string(read.Strand)).
			sql(" ORDER BY q.position, q.reservation_id LIMIT ").int(int64(read.Limit)).sql(")")
	}
	rows, err := s.write.DB.QueryContext(tag.QueueFront.On(ctx), q.String())
	if err != nil {
		return nil, classify(err)
	}
	defer rows.Close()

	var found, overdue []sale.Nominee
	for rows.Next() {
		var (
			n         sale.Nominee
			isOverdue bool
			items     []byte
		)
		if err := rows.Scan(&isOverdue, &n.Strand, &n.Position, &n.Reservation, &n.User, &items); err != nil {
			return nil, classify(err)
		}
		_ = json.Unmarshal(items, &n.Items) // the decision passes over a damaged order
		if isOverdue {
			overdue = append(overdue, n)
		} else {
			found = append(found, n)
		}
	}
	return sale.NewTurn(plan, found, overdue), classify(rows.Err())
}

func readLine(tx *gorm.DB, eventID string) (line []sale.Spot, err error) {
	err = tx.Raw("SELECT strand, position, reservation_id AS reservation FROM queue WHERE event_id = ?", eventID).Scan(&line).Error
	return line, err
}

// EventsWithLine lists, in order, the events that have queued orders or lately had many.
func (s *Store) EventsWithLine(ctx context.Context) (ids []string, err error) {
	known := s.long.events()
	tx := s.watch.as(ctx, tag.QueueFind).Table("queue FORCE INDEX (PRIMARY)").Select(fromLiveShards + "DISTINCT event_id")
	if len(known) > 0 {
		tx = tx.Where("event_id NOT IN ?", known)
	}
	err = tx.Scan(&ids).Error
	ids = append(ids, known...)
	slices.Sort(ids)
	return ids, classify(err)
}

// Places reads where everyone in an event's line stands.
func (s *Store) Places(ctx context.Context, e *event.Event) (*sale.Places, error) {
	rows, err := s.read.DB.QueryContext(tag.QueuePlaces.On(ctx), "SELECT strand, position FROM queue FORCE INDEX (PRIMARY) WHERE event_id = ? ORDER BY strand, position", e.ID)
	if err != nil {
		return nil, classify(err)
	}
	defer rows.Close()
	positions := make(map[sale.Strand][]int64)
	for rows.Next() {
		var spot sale.Spot
		if err := rows.Scan(&spot.Strand, &spot.Position); err != nil {
			return nil, classify(err)
		}
		positions[spot.Strand] = append(positions[spot.Strand], spot.Position)
	}
	if err := rows.Err(); err != nil {
		return nil, classify(err)
	}
	var now time.Time
	if e.Shuffle { // nothing else about a place depends on the time
		now, err = eventClock(s.read.as(ctx, tag.QueuePlaces), e.ID)
	}
	return sale.NewPlaces(e, now, positions), classify(err)
}
