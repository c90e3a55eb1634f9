package store

import (
	"cmp"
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
		return inPages(ctx, pace, func(last reservationRow) ([]reservationRow, error) {
			page, err := listReservations(as(tx, tag.ExportPage), eventID, Filter{}, last.ReservationID, scanPage)
			if err == nil && len(page) > 0 {
				emitErr = emit(reservations(page))
			}
			return page, cmp.Or(err, emitErr)
		})
	})
	if emitErr != nil {
		return emitErr
	}
	return err
}
