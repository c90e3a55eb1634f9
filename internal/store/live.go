package store

import (
	"context"
	"time"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// These queries serve the live page and the metrics. They run on the readers' connections,
// so that they can delay no write, no administration and no health check.

// LatestEvents lists the events that changed last, newest first.
func (s *Store) LatestEvents(ctx context.Context, limit int) ([]EventHead, error) {
	var heads []EventHead
	err := s.read.as(ctx, tag.LiveEvents).Model(&eventRow{}).Where("NOT deleting").Order("revision DESC").Limit(limit).Find(&heads).Error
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

// StockTotals returns what is left, by event and resource, and the database's clock.
func (s *Store) StockTotals(ctx context.Context, eventIDs []string) (totals map[string]map[string]int64, now time.Time, err error) {
	tx := s.read.as(ctx, tag.LiveStock)
	var rows []stockRow
	if len(eventIDs) > 0 {
		err = tx.Table("stock FORCE INDEX (PRIMARY)").Select("event_id, resource_id, SUM(remaining) AS remaining").
			Where("event_id IN ?", eventIDs).Group("event_id, resource_id").Find(&rows).Error
	}
	if err != nil {
		return nil, now, classify(err)
	}
	totals = make(map[string]map[string]int64, len(eventIDs))
	for _, row := range rows {
		if totals[row.EventID] == nil {
			totals[row.EventID] = make(map[string]int64)
		}
		totals[row.EventID][row.ResourceID] = row.Remaining
	}
	now, err = clock(tx)
	return totals, now, classify(err)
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
