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
	t := newTable("RESERVATION", "USER", "STATE", "ITEMS", "CREATED", "EXPIRES", "CONFIRMED")
	for _, r := range reservations {
		var items []string
		for _, item := range r.GetItems() {
			text := fmt.Sprintf("%s=%d", item.GetTicketId(), item.GetQuantity())
			if item.GetReturned() > 0 {
				text += fmt.Sprintf(" (%d returned)", item.GetReturned())
			}
			items = append(items, text)
		}
		state := stateOf(r)
		if r.GetReason() != stockshardv1.ErrorReason_ERROR_REASON_UNSPECIFIED {
			state += fmt.Sprintf(" (%s)", r.GetReason())
		}
		t.add(r.GetReservationId(), cmp.Or(r.GetUserId(), none), state, cmp.Or(strings.Join(items, ", "), none),
			showTime(r.GetCreateTime()), showTime(r.GetExpireTime()), showTime(r.GetConfirmTime()))
	}
	return t.String()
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
