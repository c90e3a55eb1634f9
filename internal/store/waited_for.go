package store

import (
	"context"
	"maps"
	"slices"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// A direct order must not jump the queue, but the cost of reading the queue grows with the number of different
// baskets in it. So the table waited_for lists the tickets that waiters want. An entry of the queue is marked
// as listed if all its tickets are in that table. Orders that don't wait are never listed, and a replica of
// the first release adds its waiters unlisted.
//
// An order goes ahead without reading the queue if every entry is listed, and no ticket that shares its stock
// is in waited_for. A ticket that stays there after its last waiter has left only causes needless reads.

// listPage bounds the entries that one transaction marks as listed.
const listPage = 4096

// EventsWaitedFor lists the events that have rows in waited_for.
func (s *Store) EventsWaitedFor(ctx context.Context) (ids []string, err error) {
	err = s.watch.as(ctx, tag.QueueList).Raw("SELECT " + fromLiveShards + "DISTINCT event_id FROM waited_for").Scan(&ids).Error
	return ids, classify(err)
}

// RelistWaiters makes an event's rows in waited_for agree with its queue. It drops the tickets that
// nobody waits for any more, and lists the waiters that a replica of the first release has added.
func (s *Store) RelistWaiters(ctx context.Context, eventID string) error {
	if stale, err := s.listIsStale(tag.QueueList.On(ctx), eventID); err != nil || !stale {
		return classify(err)
	}
	return s.admin.transact(ctx, tag.QueueList, func(tx *gorm.DB) error {
		// A transaction that adds a waiter locks the rows of its tickets. This DELETE waits for it, so the
		// read below sees that waiter.
		if err := tx.Exec("DELETE FROM waited_for WHERE event_id = ?", eventID).Error; err != nil {
			return err
		}
		const mark = "UPDATE queue FORCE INDEX (PRIMARY) SET listed = 1 WHERE event_id = ? AND strand > '' AND listed = 0 LIMIT ?"
		if err := tx.Exec(mark, eventID, listPage).Error; err != nil {
			return err
		}
		var subqueues []sale.Subqueue
		const query = "SELECT DISTINCT strand FROM queue WHERE event_id = ? AND strand > ''"
		if err := tx.Raw(query, eventID).Scan(&subqueues).Error; err != nil {
			return err
		}
		sc := &script{tag: tag.QueueList}
		sc.addWaitedFor(eventID, ticketsIn(subqueues))
		return exec(tx, sc)
	})
}

func (s *Store) listIsStale(ctx context.Context, eventID string) (bool, error) {
	var listed []string
	const query = "SELECT ticket_id FROM waited_for WHERE event_id = ? ORDER BY ticket_id"
	err := s.admin.ORM.WithContext(ctx).Raw(query, eventID).Scan(&listed).Error
	if err != nil {
		return false, err
	}
	queue, err := s.snapshot(ctx, s.admin, sale.Query{Event: eventID, Subqueues: true})
	if err != nil {
		return false, err
	}
	_, notWaiting := queue.Subqueues[sale.NoWait] // Those entries are never listed, and soon leave.
	return queue.Unlisted && !notWaiting || !slices.Equal(listed, ticketsIn(slices.Collect(maps.Keys(queue.Subqueues)))), nil
}

// ticketsIn returns, in order, the tickets that any of the subqueues waits for.
func ticketsIn(subqueues []sale.Subqueue) []string {
	tickets := make(map[string]bool)
	for _, subqueue := range subqueues {
		for _, ticket := range subqueue.Tickets() {
			tickets[ticket] = true
		}
	}
	return slices.Sorted(maps.Keys(tickets))
}
