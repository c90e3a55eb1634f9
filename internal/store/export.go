package store

import (
	"context"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Export passes every reservation of one snapshot to emit, a page at a time.
func (s *Store) Export(ctx context.Context, eventID string, pace Pacer, emit func([]*sale.Reservation) error) error {
	var emitErr error // This is kept apart, so that it isn't classified as a fault of the database.
	err := s.export.transact(ctx, tag.Export, func(tx *gorm.DB) error {
		if _, err := liveEvent(tx, eventID); err != nil {
			return err
		}
		for after := ""; ; {
			page, err := listReservations(as(tx, tag.ExportPage), eventID, Filter{}, after, scanPage)
			if err != nil || len(page) == 0 {
				return err
			}
			if emitErr = emit(reservations(page)); emitErr != nil || len(page) < scanPage {
				return nil
			}
			after = page[len(page)-1].ReservationID
			if err := pace(ctx); err != nil {
				return err
			}
		}
	})
	if emitErr != nil {
		return emitErr
	}
	return err
}
