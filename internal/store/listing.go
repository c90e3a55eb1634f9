package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// A Filter says which reservations to list. Its zero value matches all.
type Filter struct {
	User   string
	States []sale.State
	Ticket string
}

func (f Filter) apply(tx *gorm.DB) *gorm.DB {
	if f.User != "" {
		tx = tx.Where("user_id = ?", f.User)
	}
	if len(f.States) > 0 {
		tx = tx.Where("state IN ?", f.States)
	}
	if f.Ticket != "" {
		// JSON escapes any quotes within a string, so this text can only be a line of a basket. The details end
		// with the order's present items.
		const items = "IF(items = " + longBasketSQL + `, SUBSTRING_INDEX(details, '"items":', -1), CAST(items AS BINARY))`
		tx = tx.Where("LOCATE(CAST(? AS BINARY), "+items+")", `"ticket":"`+f.Ticket+`"`)
	}
	return tx
}

// Reservations lists those of an event's reservations whose ids come after the given one.
func (s *Store) Reservations(ctx context.Context, eventID string, f Filter, after string, limit int) ([]*sale.Reservation, error) {
	rows, err := listReservations(s.read.as(ctx, tag.ReservationList), eventID, f, after, limit)
	return reservations(rows), classify(err)
}

func listReservations(tx *gorm.DB, eventID string, f Filter, after string, limit int) (rows []reservationRow, err error) {
	index := "PRIMARY"
	if f.User != "" {
		index = "by_user"
	}
	err = f.apply(tx.Table("reservations FORCE INDEX ("+index+")")).Select("*").
		Where("event_id = ? AND reservation_id > ?", eventID, after).
		Order("reservation_id").Limit(limit).Find(&rows).Error
	return rows, err
}

// An EventOrder is a reservation with the id of its event.
type EventOrder struct {
	EventID string
	*sale.Reservation
}

// UserReservations lists a user's reservations in all events, after the given one. It takes one look at the index
// by_user for each event, so that purchases need not write a second index.
func (s *Store) UserReservations(ctx context.Context, f Filter, afterEvent, after string, limit int) ([]EventOrder, error) {
	const (
		tables  = "events e FORCE INDEX (PRIMARY) STRAIGHT_JOIN reservations r FORCE INDEX (by_user) ON r.event_id = e.event_id"
		columns = "r.event_id, reservation_id, user_id, state, version, sell_at_once, items, create_time, update_time, deadline, " +
			"confirm_time, position, hold_ttl_us, hold_start, reason, details"
	)
	var rows []struct {
		EventID string
		Order   reservationRow `gorm:"embedded"`
	}
	err := f.apply(s.read.as(ctx, tag.ReservationList).Table(tables)).Select(columns).
		Where("NOT e.deleting AND e.event_id >= ? AND (r.event_id > ? OR reservation_id > ?)", afterEvent, afterEvent, after).
		Order("r.event_id, reservation_id").Limit(limit).Find(&rows).Error
	orders := make([]EventOrder, len(rows))
	for i, row := range rows {
		orders[i] = EventOrder{row.EventID, row.Order.reservation()}
	}
	return orders, classify(err)
}

// OrdersByID returns the reservations of an event that have one of the ids, or belong to one of the users.
func (s *Store) OrdersByID(ctx context.Context, eventID string, ids, users []string) ([]*sale.Reservation, error) {
	var byID, byUser []reservationRow
	tx := s.admin.as(ctx, tag.Void).Select("*").Session(&gorm.Session{})
	err := cmp.Or(
		tx.Table("reservations FORCE INDEX (PRIMARY)").Where("event_id = ? AND reservation_id IN ?", eventID, ids).Find(&byID).Error,
		tx.Table("reservations FORCE INDEX (by_user)").Where("event_id = ? AND user_id IN ?", eventID, users).Find(&byUser).Error,
	)
	rows := slices.Concat(byID, byUser)
	slices.SortFunc(rows, func(a, b reservationRow) int { return strings.Compare(a.ReservationID, b.ReservationID) })
	rows = slices.CompactFunc(rows, func(a, b reservationRow) bool { return a.ReservationID == b.ReservationID })
	return reservations(rows), classify(err)
}
