package store

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// These queries serve the live page and the metrics. They run on the readers' connections,
// so that they can delay no write, no administration and no health check.

// LatestEvents lists the events that have had orders in the last minutes, and then those that changed last, newest first.
func (s *Store) LatestEvents(ctx context.Context, limit int) ([]EventHead, error) {
	// The derived table is for vtgate. It would otherwise sort by a copy of the subquery without EXISTS, which fails
	// once an event has two recent changes.
	const query = "SELECT event_id, revision FROM (SELECT event_id, revision, EXISTS (SELECT 1 FROM changes FORCE INDEX (PRIMARY) " +
		"WHERE changes.event_id = events.event_id AND stamp > UTC_TIMESTAMP() - INTERVAL 15 MINUTE) AS selling " +
		"FROM events WHERE NOT deleting) AS heads " +
		"ORDER BY selling DESC, revision DESC LIMIT ?"
	var heads []EventHead
	err := s.read.as(ctx, tag.LiveEvents).Raw(query, limit).Scan(&heads).Error
	return heads, classify(err)
}

// EventsByID reads events. It leaves out any that is gone or damaged.
func (s *Store) EventsByID(ctx context.Context, ids []string) ([]*event.Event, error) {
	var rows []eventRow
	if err := s.read.as(ctx, tag.LiveSettings).Where("event_id IN ?", ids).Find(&rows).Error; err != nil {
		return nil, classify(err)
	}
	events := make([]*event.Event, 0, len(rows))
	for i := range rows {
		if r := rows[i].record(); r.Damage == nil {
			events = append(events, event.NewEvent(r))
		}
	}
	return events, nil
}

// StockTotals returns the counts of some events, and the database's clock.
func (s *Store) StockTotals(ctx context.Context, eventIDs []string) (counts map[string]event.Counts, now time.Time, err error) {
	const query = "SELECT event_id, resource_id, SUM(remaining) AS units, 0 AS adjusted FROM stock FORCE INDEX (PRIMARY) " +
		"WHERE event_id IN ? GROUP BY event_id, resource_id UNION ALL " +
		"SELECT event_id, resource_id, 0, standing FROM adjustments FORCE INDEX (by_resource) WHERE event_id IN ? AND standing <> 0"
	tx := s.read.as(ctx, tag.LiveStock)
	var rows []struct {
		EventID, ResourceID string
		Units, Adjusted     int64
	}
	if len(eventIDs) > 0 {
		if err := tx.Raw(query, eventIDs, eventIDs).Scan(&rows).Error; err != nil {
			return nil, now, classify(err)
		}
	}
	counts = make(map[string]event.Counts, len(eventIDs))
	for _, id := range eventIDs {
		counts[id] = event.Counts{Left: make(map[string]int64), Adjusted: make(map[string]int64)}
	}
	for _, row := range rows {
		counts[row.EventID].Left[row.ResourceID] += row.Units
		counts[row.EventID].Adjusted[row.ResourceID] += row.Adjusted
	}
	now, err = clock(tx)
	return counts, now, classify(err)
}

// StockRows returns what is left in each of an event's rows, by resource.
func (s *Store) StockRows(ctx context.Context, eventID string) (remaining map[string][]int64, shares map[string]*int64, _ error) {
	stock, err := readStock(s.read.as(ctx, tag.LiveRows), eventID)
	remaining, shares = make(map[string][]int64, len(stock)), make(map[string]*int64)
	for id, rows := range stock {
		rows, share := splitShare(rows)
		if share != nil {
			shares[id] = &share.Remaining
		}
		for _, row := range rows {
			remaining[id] = append(remaining[id], row.Remaining)
		}
	}
	return remaining, shares, classify(err)
}
