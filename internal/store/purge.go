package store

import (
	"context"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// PurgeEvent removes the rows of an event that is marked as being deleted, in short
// transactions. The event's own row goes last, so an interrupted purge can be
// repeated. It returns how many reservations it removed.
func (s *Store) PurgeEvent(ctx context.Context, r *event.Record, pace Pacer) (reservations int64, err error) {
	consumers, err := consumerNames(s.feed.as(ctx, tag.FeedConsumers))
	if err != nil {
		return 0, classify(err)
	}
	err = s.whilePurging(ctx, r, func(tx *gorm.DB) error { return closeFeed(as(tx, tag.FeedConsumers), r.ID, consumers) })
	if err != nil {
		return 0, err
	}
	tables := []string{
		"reservations", "allowances", "holder_allowances", "ticket_returns", "amendments", "serials", "check_ins",
		"access_codes", "code_allowances", "adjustments", "seats", "queue", "waited_for", "changes", "ledger", "stock", "events",
	}
	for _, table := range tables {
		for deleted := int64(scanPage); deleted == scanPage; {
			deleted = 0
			err := s.whilePurging(ctx, r, func(tx *gorm.DB) error {
				result := as(tx, tag.PurgePage).Exec("DELETE FROM "+table+" WHERE event_id = ? LIMIT ?", r.ID, scanPage)
				deleted = result.RowsAffected
				return result.Error
			})
			if err != nil {
				return reservations, err
			}
			if table == "reservations" {
				reservations += deleted
			}
			if err := pace(ctx); err != nil {
				return reservations, err
			}
		}
	}
	return reservations, nil
}

// whilePurging runs one step of a purge, unless a concurrent purge has finished. The id may belong to a new event by then.
func (s *Store) whilePurging(ctx context.Context, r *event.Record, step func(*gorm.DB) error) error {
	return s.retry(ctx, tag.Purge, func(tx *gorm.DB) error {
		current, err := readRecord(forUpdate(tx, tag.PurgeLockEvent), r.ID)
		if err != nil || current.Revision != r.Revision {
			return err
		}
		return step(tx)
	})
}
