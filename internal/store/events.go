package store

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/audit"
	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Event reads an event, even one that is being deleted.
func (s *Store) Event(ctx context.Context, id string) (*event.Event, error) {
	e, err := existingEvent(s.watch.as(ctx, tag.CatalogLoad), id)
	return e, classify(err)
}

// readRecord returns a record at revision 0 if there is no such event. The record may be damaged.
func readRecord(tx *gorm.DB, id string) (event.Record, error) {
	var rows []eventRow
	if err := tx.Where("event_id = ?", id).Find(&rows).Error; err != nil || len(rows) == 0 {
		return event.Record{ID: id}, err
	}
	return rows[0].record(), nil
}

func existingEvent(tx *gorm.DB, id string) (*event.Event, error) {
	r, err := readRecord(tx, id)
	switch {
	case err != nil:
		return nil, err
	case r.Revision == 0:
		return nil, reason.NoSuchEvent(id)
	}
	if err := checkIntact(&r); err != nil {
		return nil, err
	}
	return event.NewEvent(r), nil
}

// Events lists events whose ids come after the given one, damaged ones included.
func (s *Store) Events(ctx context.Context, after string, limit int) ([]event.Record, error) {
	var rows []eventRow
	tx := namingColumns(s.admin.as(ctx, tag.EventList))
	if err := tx.Where("event_id > ?", after).Order("event_id").Limit(limit).Find(&rows).Error; err != nil {
		return nil, classify(err)
	}
	records := make([]event.Record, len(rows))
	for i := range rows {
		records[i] = rows[i].record()
	}
	return records, nil
}

// An EventHead is what a cache needs to know of an event without reading it.
type EventHead struct {
	EventID     string
	Revision    int64
	LastOpening *time.Time
}

// EventHeads lists the events whose revision is at least fromRevision, in order of id, starting
// after the given id.
func (s *Store) EventHeads(ctx context.Context, fromRevision int64, after string, limit int) ([]EventHead, error) {
	var heads []EventHead
	err := s.watch.as(ctx, tag.CatalogList).Model(&eventRow{}).
		Where("revision >= ? AND event_id > ?", fromRevision, after).Order("event_id").Limit(limit).Find(&heads).Error
	return heads, classify(err)
}

// HotEvents lists the events that Redis may hold orders for.
func (s *Store) HotEvents(ctx context.Context) (heads []EventHead, err error) {
	const query = "SELECT " + fromLiveShards + "event_id, revision FROM events WHERE was_hot = 1 AND NOT deleting"
	err = s.watch.as(ctx, tag.HotFind).Raw(query).Scan(&heads).Error
	return heads, classify(err)
}

// Now reads the database's clock.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	now, err := clock(s.watch.as(ctx, tag.Clock))
	if err == nil {
		s.clock.set(now)
	}
	return now, classify(err)
}

// EventWithStock reads an event and its stock rows, by resource, as of one revision.
func (s *Store) EventWithStock(ctx context.Context, id string) (e *event.Event, stats map[string][]event.RowStats, err error) {
	err = s.retry(ctx, tag.EventGet, func(tx *gorm.DB) error {
		if e, err = existingEvent(tx, id); err != nil {
			return err
		}
		stock, err := readStock(tx, id)
		if err != nil {
			return err
		}
		stats = make(map[string][]event.RowStats, len(stock))
		for id, rows := range stock {
			for _, r := range rows {
				stats[id] = append(stats[id], event.RowStats{
					No: r.RowNo, Remaining: r.Remaining, Takes: r.Takes, Conflicts: r.Conflicts, Fallbacks: r.Fallbacks,
				})
			}
		}
		return unlessChanged(tx, &e.Record, nil)
	})
	return e, stats, err
}

func readStock(tx *gorm.DB, eventID string) (map[string][]stockRow, error) {
	var rows []stockRow
	err := tx.Table("stock FORCE INDEX (PRIMARY)").Select("*").Where("event_id = ?", eventID).Order("resource_id, row_no").Find(&rows).Error
	stock := make(map[string][]stockRow)
	for _, row := range rows {
		stock[row.ResourceID] = append(stock[row.ResourceID], row)
	}
	return stock, err
}

func summarize(r *event.Record, stock map[string][]stockRow) map[string]audit.StockSummary {
	summaries := make(map[string]audit.StockSummary, len(stock))
	hot := make(map[string]bool)
	for _, t := range r.Tickets {
		hot[t.ID] = t.Hot
	}
	for id, rows := range stock {
		var sum audit.StockSummary
		for i, row := range rows {
			sum.Remaining += row.Remaining
			isShare := hot[id] && row.RowNo == event.ShareRow
			if isShare {
				sum.Share = row.Remaining
			} else {
				sum.Rows++
			}
			if (row.RowNo != i && !isShare) || row.Fence != r.Fence {
				sum.Stray++
			}
		}
		summaries[id] = sum
	}
	return summaries
}
