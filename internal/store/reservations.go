package store

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// Reservation reads one reservation.
func (s *Store) Reservation(ctx context.Context, eventID, id string) (*sale.Reservation, error) {
	var rows []reservationRow
	if err := s.read.as(ctx, tag.ReservationGet).Where("event_id = ? AND reservation_id = ?", eventID, id).Find(&rows).Error; err != nil {
		return nil, classify(err)
	}
	if len(rows) == 0 {
		return nil, reason.NoSuchReservation(id)
	}
	return rows[0].reservation(), nil
}

// Overdue finds up to limit holds whose time is up, oldest first, by event. It passes
// over the events in skip.
func (s *Store) Overdue(ctx context.Context, skip []string, limit int) (map[string][]string, error) {
	tx := s.watch.as(ctx, tag.ExpiryFind).Table("reservations FORCE INDEX (by_deadline)").
		Select(fromLiveShards+"event_id, reservation_id, deadline").Where("state = ? AND deadline <= UTC_TIMESTAMP(6)", sale.Held)
	if len(skip) > 0 {
		tx = tx.Where("event_id NOT IN ?", skip)
	}
	var rows []struct{ EventID, ReservationID string }
	err := tx.Order("deadline").Limit(limit).Find(&rows).Error
	due := make(map[string][]string)
	for _, row := range rows {
		due[row.EventID] = append(due[row.EventID], row.ReservationID)
	}
	return due, classify(err)
}

// OverdueFor finds up to limit overdue holds of an event whose expiry could end a shortage. It takes the
// newest first, because the sweep, which uses [Store.Overdue], is expiring them from the oldest.
func (s *Store) OverdueFor(ctx context.Context, eventID string, short sale.Shortage, limit int) ([]*sale.Reservation, error) {
	var rows []reservationRow
	err := s.write.as(ctx, tag.ExpiryFindFor).Table("reservations FORCE INDEX (by_deadline)").Select("*").
		Where("event_id = ? AND "+overdueSQL, eventID).Where(s.inTheWay(short)).Order("deadline DESC").Limit(limit).Find(&rows).Error
	return reservations(rows), classify(err)
}

// inTheWay matches the holds that a shortage names. A false match only expires a hold sooner.
func (s *Store) inTheWay(short sale.Shortage) *gorm.DB {
	if short.AnyTicket {
		return s.write.ORM
	}
	ids := idsByKind(short.Subjects)
	match := s.write.ORM.Where("user_id IN ?", ids[sale.UserSubject]).Or("items = " + longBasketSQL)
	for _, holder := range ids[sale.HolderSubject] {
		match = match.Or("LOCATE(?, details)", string(holderText(holder)))
	}
	for _, code := range ids[sale.CodeSubject] {
		match = match.Or("LOCATE(?, details)", code)
	}
	for _, ticket := range short.Tickets {
		match = match.Or("LOCATE(?, items)", `"`+ticket+`"`)
	}
	return match
}

// AmendedHolders returns the holders that amendments have added to some orders, whether they are still in them or not.
func (s *Store) AmendedHolders(ctx context.Context, eventID string, ids []string) (holders []sale.Subject, err error) {
	var rows []amendmentRow
	err = s.admin.as(ctx, tag.AbandonedFind).Where("event_id = ? AND reservation_id IN ?", eventID, ids).Find(&rows).Error
	for _, row := range rows {
		for _, t := range row.amendment().Add.Issued() {
			holders = append(holders, sale.Holder(t.Holder))
		}
	}
	return holders, classify(err)
}

// Abandoned finds up to limit orders that ended without a sale, and whose deadline and last change were before
// cutoff. It returns them by event, and passes over the events in skip.
func (s *Store) Abandoned(ctx context.Context, cutoff time.Time, skip []string, limit int) (map[string][]*sale.Reservation, error) {
	tx := s.admin.as(ctx, tag.AbandonedFind).Table("reservations FORCE INDEX (by_deadline)").
		Select(fromLiveShards+"event_id, reservation_id, user_id, items, details").
		Where("state IN ? AND deadline < ? AND update_time < ?", []sale.State{sale.Expired, sale.Cancelled, sale.Rejected}, cutoff, cutoff)
	if len(skip) > 0 {
		tx = tx.Where("event_id NOT IN ?", skip)
	}
	var rows []struct {
		EventID string
		Order   reservationRow `gorm:"embedded"`
	}
	err := tx.Limit(limit).Find(&rows).Error
	found := make(map[string][]*sale.Reservation)
	for _, row := range rows {
		found[row.EventID] = append(found[row.EventID], row.Order.reservation())
	}
	return found, classify(err)
}
