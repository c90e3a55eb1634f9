package report

import (
	"encoding/json"
	"iter"
	"slices"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/cli/sheet"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var (
	// Scripts read these by position too, so they never change.
	itemHeader = []string{
		"event_id", "reservation_id", "user_id", "state", "ticket_id", "quantity", "returned", "sold",
		"create_time", "confirm_time", "expire_time", "update_time", "reason",
	}
	detailHeader = []string{"transferred", "written_off", "from_reservation_id", "override", "metadata", "allocation_id"}
	issuedHeader = []string{
		"event_id", "reservation_id", "user_id", "state", "ticket_id", "serial", "holder_id", "revoked", "check_ins", "seat",
	}

	numberColumns = []string{"quantity", "returned", "sold", "transferred", "written_off"}
)

// Items has a line for each item of each reservation.
func Items(reservations iter.Seq2[*stockshardv1.Reservation, error]) sheet.Table {
	return export(itemHeader, reservations, itemsOf, itemLine)
}

// DetailedItems is [Items] with further columns.
func DetailedItems(reservations iter.Seq2[*stockshardv1.Reservation, error]) sheet.Table {
	return export(slices.Concat(itemHeader, detailHeader), reservations, itemsOf, detailedLine)
}

// IssuedTickets has a line for each issued ticket.
func IssuedTickets(reservations iter.Seq2[*stockshardv1.Reservation, error]) sheet.Table {
	return export(issuedHeader, reservations, (*stockshardv1.Reservation).GetIssued, issuedLine)
}

func export[Part any](
	header []string, reservations iter.Seq2[*stockshardv1.Reservation, error],
	parts func(*stockshardv1.Reservation) []Part, line func(*stockshardv1.Reservation, Part) []string,
) sheet.Table {
	return sheet.Table{Header: header, Numbers: numberColumns, Rows: func(yield func([]string, error) bool) {
		for r, err := range reservations {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, part := range parts(r) {
				if !yield(line(r, part), nil) {
					return
				}
			}
		}
	}}
}

func itemsOf(r *stockshardv1.Reservation) []*stockshardv1.ReservationItem {
	if len(r.GetItems()) == 0 {
		return []*stockshardv1.ReservationItem{{}} // It was cancelled before it arrived.
	}
	return r.GetItems()
}

func issuedLine(r *stockshardv1.Reservation, t *stockshardv1.IssuedTicket) []string {
	return []string{
		r.GetEventId(), r.GetReservationId(), r.GetUserId(), stateOf(r), t.GetTicketId(),
		t.GetSerial(), t.GetHolderId(), strconv.FormatBool(t.GetRevoked()), showCheckIns(t, csvTime), t.GetSeat(),
	}
}

func itemLine(r *stockshardv1.Reservation, item *stockshardv1.ReservationItem) []string {
	var sold int64
	if r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED {
		sold = item.GetQuantity() - item.GetReturned()
	}
	return []string{
		r.GetEventId(), r.GetReservationId(), r.GetUserId(), stateOf(r), item.GetTicketId(),
		strconv.FormatInt(item.GetQuantity(), 10), strconv.FormatInt(item.GetReturned(), 10), strconv.FormatInt(sold, 10),
		csvTime(r.GetCreateTime()), csvTime(r.GetConfirmTime()), csvTime(r.GetExpireTime()), csvTime(r.GetUpdateTime()), reasonOf(r),
	}
}

func detailedLine(r *stockshardv1.Reservation, item *stockshardv1.ReservationItem) []string {
	return append(itemLine(r, item), strconv.FormatInt(item.GetTransferred(), 10), strconv.FormatInt(item.GetWrittenOff(), 10),
		r.GetFromReservationId(), strconv.FormatBool(r.GetOverride()), metadataOf(r), r.GetAllocationId())
}

// metadataOf returns a JSON object, or nothing.
func metadataOf(r *stockshardv1.Reservation) string {
	if len(r.GetMetadata()) == 0 {
		return ""
	}
	text, _ := json.Marshal(r.GetMetadata()) // A map of strings always has an encoding.
	return string(text)
}

// csvTime has a fixed width, so that times sort as text.
func csvTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format("2006-01-02T15:04:05.000000Z")
}
