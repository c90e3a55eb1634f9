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
	tables := []string{
		"reservations", "allowances", "holder_allowances", "ticket_returns", "amendments", "serials", "check_ins",
		"access_codes", "code_allowances", "adjustments", "seats", "queue", "waited_for", "changes", "feeds", "ledger", "stock", "events",
	}
	for _, table := range tables {
		for deleted := int64(scanPage); deleted == scanPage; {
			err := s.retry(ctx, tag.Purge, func(tx *gorm.DB) error {
				// If a concurrent purge has finished, the id may belong to a new event by now.
				current, err := readRecord(forUpdate(tx, tag.PurgeLockEvent), r.ID)
				deleted = 0
				if err != nil || current.Revision != r.Revision {
					return err
				}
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
