package report

import (
	"cmp"
	"fmt"
	"strings"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Reservations lists orders, one a line.
func Reservations(reservations ...*stockshardv1.Reservation) string {
	if len(reservations) == 0 {
		return "No reservations.\n"
	}
	t := reservationTable()
	for _, r := range reservations {
		addReservation(t, r, 0)
	}
	return t.String()
}

func reservationTable() *table {
	return newTable("RESERVATION", "USER", "STATE", "ITEMS", "CREATED", "EXPIRES", "CONFIRMED")
}

func addReservation(t *table, r *stockshardv1.Reservation, place int64) {
	t.add(r.GetReservationId(), cmp.Or(r.GetUserId(), none), showState(r, place), showItems(r),
		showTime(r.GetCreateTime()), showTime(r.GetExpireTime()), showTime(r.GetConfirmTime()))
}

// showState adds the reason for a rejection, or the place in the queue unless that is 0.
func showState(r *stockshardv1.Reservation, place int64) string {
	switch reason := reasonOf(r); {
	case reason != "":
		return fmt.Sprintf("%s (%s)", stateOf(r), reason)
	case place > 0:
		return fmt.Sprintf("%s (place %d)", stateOf(r), place)
	default:
		return stateOf(r)
	}
}

func showItems(r *stockshardv1.Reservation) string {
	var items []string
	for _, item := range r.GetItems() {
		text := fmt.Sprintf("%s=%d", item.GetTicketId(), item.GetQuantity())
		if item.GetReturned() > 0 {
			text += fmt.Sprintf(" (%d returned)", item.GetReturned())
		}
		items = append(items, text)
	}
	return cmp.Or(strings.Join(items, ", "), none)
}

// Reserved shows the answer to an order.
func Reserved(response *stockshardv1.ReserveResponse) string {
	text := Reservations(response.GetReservation())
	if response.GetReplayed() {
		text += "Replayed: the reservation already existed, and nothing more was taken.\n"
	}
	return text
}

// Returned shows the answer to a return.
func Returned(response *stockshardv1.ReturnTicketsResponse) string {
	var items []string
	for _, item := range response.GetReturnedItems() {
		items = append(items, fmt.Sprintf("%s=%d", item.GetTicketId(), item.GetQuantity()))
	}
	outcome := "Returned %s.\n"
	if response.GetReplayed() {
		outcome = "Replayed: this return had already put back %s.\n"
	}
	return Reservations(response.GetReservation()) + fmt.Sprintf(outcome, strings.Join(items, ", "))
}

func stateOf(r *stockshardv1.Reservation) string { return short(r.GetState(), "RESERVATION_STATE_") }

func reasonOf(r *stockshardv1.Reservation) string {
	if r.GetReason() == stockshardv1.ErrorReason_ERROR_REASON_UNSPECIFIED {
		return ""
	}
	return r.GetReason().String()
}
