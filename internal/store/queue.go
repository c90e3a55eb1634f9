package store

import (
	"context"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// ReadQueueFront reads the orders that a plan asks for, and the waiters whose time is up.
// The batch reads them again with everything else, so nothing is decided on this read.
func (s *Store) ReadQueueFront(ctx context.Context, eventID string, plan []sale.SubqueueRead) (*sale.QueueFront, error) {
	rows, err := s.write.DB.QueryContext(tag.QueueFront.On(ctx), frontSQL(eventID, plan))
	if err != nil {
		return nil, classify(err)
	}
	defer rows.Close()

	var found, overdue []sale.QueuedOrder
	for rows.Next() {
		var (
			order     sale.QueuedOrder
			isOverdue bool
			row       reservationRow
		)
		err := rows.Scan(&isOverdue, &order.Subqueue, &order.Position, &order.Reservation, &order.User, &row.Items, &row.Details)
		if err != nil {
			return nil, classify(err)
		}
		stored := row.reservation() // The decide step skips a damaged order.
		order.Items, order.Code = stored.Items, stored.Code
		if isOverdue {
			overdue = append(overdue, order)
		} else {
			found = append(found, order)
		}
	}
	return sale.NewQueueFront(plan, found, overdue), classify(rows.Err())
}

func readQueue(tx *gorm.DB, eventID string) (queue []sale.QueueEntry, err error) {
	err = tx.Raw("SELECT strand AS subqueue, position, reservation_id AS reservation FROM queue WHERE event_id = ?", eventID).
		Scan(&queue).Error
	return queue, err
}

func readWaiters(tx *gorm.DB, eventID string) (waiters []sale.Waiters, err error) {
	const query = "SELECT strand AS subqueue, COUNT(*) AS orders FROM queue WHERE event_id = ? AND strand > '' GROUP BY event_id, strand"
	err = tx.Raw(query, eventID).Scan(&waiters).Error
	return waiters, err
}

// EventsWithQueue lists, in order of id, the events that have queued orders or recently had many.
func (s *Store) EventsWithQueue(ctx context.Context) (ids []string, err error) {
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

// Places reads the position of every order in an event's queue.
func (s *Store) Places(ctx context.Context, e *event.Event) (*sale.Places, error) {
	const query = "SELECT strand, position FROM queue FORCE INDEX (PRIMARY) WHERE event_id = ?"
	rows, err := s.read.DB.QueryContext(tag.QueuePlaces.On(ctx), query, e.ID)
	if err != nil {
		return nil, classify(err)
	}
	defer rows.Close()
	var queue []sale.QueueEntry
	for rows.Next() {
		var entry sale.QueueEntry
		if err := rows.Scan(&entry.Subqueue, &entry.Position); err != nil {
			return nil, classify(err)
		}
		queue = append(queue, entry)
	}
	if err := rows.Err(); err != nil {
		return nil, classify(err)
	}
	var now time.Time
	if e.Shuffle { // Nothing else about a place depends on the time.
		now, err = eventClock(s.read.as(ctx, tag.QueuePlaces), e.ID)
	}
	return sale.NewPlaces(e, now, queue), classify(err)
}
