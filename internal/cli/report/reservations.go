package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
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

// AcrossEvents lists orders of several events, one a line.
func AcrossEvents(reservations ...*stockshardv1.Reservation) string {
	if len(reservations) == 0 {
		return Reservations()
	}
	t := newTable("EVENT", "RESERVATION", "STATE", "ITEMS", "CREATED")
	for _, r := range reservations {
		t.add(r.GetEventId(), r.GetReservationId(), showState(r, 0), showItems(r), showTime(r.GetCreateTime()))
	}
	return t.String()
}

// Extended shows the answer to an extension.
func Extended(response *stockshardv1.ExtendResponse) string {
	text := Reservation(response.GetReservation())
	if response.GetCutShort() {
		text += fmt.Sprintf("The extension was cut short by the event's max_hold_ttl: the hold ends at %s.\n",
			showTime(response.GetReservation().GetExpireTime()))
	}
	return text
}

// Reservation shows one order, with its issued tickets and its metadata.
func Reservation(r *stockshardv1.Reservation) string { return Reservations(r) + details(r) }

func details(r *stockshardv1.Reservation) string {
	var text string
	if len(r.GetIssued()) > 0 {
		text += "\n" + issuedTable(r.GetIssued()...)
	}
	if len(r.GetMetadata()) > 0 {
		t := newTable("METADATA", "VALUE")
		for _, key := range slices.Sorted(maps.Keys(r.GetMetadata())) {
			t.add(key, r.GetMetadata()[key])
		}
		text += "\n" + t.String()
	}
	if r.GetFromReservationId() != "" {
		text += fmt.Sprintf("Reservation %s came by transfer from %s.\n",
			printable(r.GetReservationId()), printable(r.GetFromReservationId()))
	}
	if r.GetAllocationId() != "" {
		text += fmt.Sprintf("Reservation %s is under allocation %s.\n", printable(r.GetReservationId()), printable(r.GetAllocationId()))
	}
	if r.GetOverride() {
		text += fmt.Sprintf("Reservation %s has an admin's override.\n", printable(r.GetReservationId()))
	}
	return text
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
		var gone []string
		note := func(n int64, how string) {
			if n > 0 {
				gone = append(gone, fmt.Sprintf("%d %s", n, how))
			}
		}
		note(item.GetReturned()-item.GetTransferred()-item.GetWrittenOff(), "returned")
		note(item.GetTransferred(), "transferred")
		note(item.GetWrittenOff(), "written off")
		if len(gone) > 0 {
			text += " (" + strings.Join(gone, ", ") + ")"
		}
		items = append(items, text)
	}
	return cmp.Or(strings.Join(items, ", "), none)
}

// Reserved shows the answer to an order.
func Reserved(response *stockshardv1.ReserveResponse) string {
	return Reservation(response.GetReservation()) + replayed(response, "the reservation already existed, and nothing more was taken")
}

// Amended shows the answer to an amendment.
func Amended(response *stockshardv1.AmendResponse) string {
	return Reservation(response.GetReservation()) + replayed(response, "this amendment had already been made")
}

// Transferred shows the answer to a transfer: both orders, and the details of the new one.
func Transferred(response *stockshardv1.TransferResponse) string {
	return Reservations(response.GetReservation(), response.GetToReservation()) + details(response.GetToReservation()) +
		replayed(response, "this transfer had already been made")
}

func replayed(response interface{ GetReplayed() bool }, what string) string {
	if !response.GetReplayed() {
		return ""
	}
	return "Replayed: " + what + ".\n"
}

// Returned shows the answer to a return.
func Returned(response *stockshardv1.ReturnTicketsResponse) string {
	outcome := "Returned %s.\n"
	if response.GetReplayed() {
		outcome = "Replayed: this return had already put back %s.\n"
	}
	return Reservation(response.GetReservation()) + fmt.Sprintf(outcome, showBasket("", response.GetReturnedItems()))
}

func showBasket(sign string, basket []*stockshardv1.Item) string {
	items := make([]string, len(basket))
	for i, item := range basket {
		items[i] = fmt.Sprintf("%s%s=%d", sign, item.GetTicketId(), item.GetQuantity())
	}
	return strings.Join(items, ", ")
}

func stateOf(r *stockshardv1.Reservation) string { return short(r.GetState(), "RESERVATION_STATE_") }

func reasonOf(r *stockshardv1.Reservation) string {
	if r.GetReason() == stockshardv1.ErrorReason_ERROR_REASON_UNSPECIFIED {
		return ""
	}
	return r.GetReason().String()
}
