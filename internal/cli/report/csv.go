package report

import (
	"encoding/csv"
	"io"
	"iter"
	"regexp"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// Scripts read these by position too, so new columns go at the end.
var csvHeader = []string{
	"event_id", "reservation_id", "user_id", "state", "ticket_id", "quantity", "returned", "sold",
	"create_time", "confirm_time", "expire_time", "update_time", "reason",
}

// CSV writes a header and a line for each item of each reservation. It stops at
// the first error, of the sequence or of w.
func CSV(w io.Writer, reservations iter.Seq2[*stockshardv1.Reservation, error]) error {
	out := csv.NewWriter(w)
	if err := out.Write(csvHeader); err != nil {
		return err
	}
	for r, err := range reservations {
		if err != nil {
			return err
		}
		items := r.GetItems()
		if len(items) == 0 {
			items = []*stockshardv1.ReservationItem{{}} // cancelled before it arrived
		}
		for _, item := range items {
			if err := out.Write(csvLine(r, item)); err != nil {
				return err
			}
		}
	}
	out.Flush()
	return out.Error()
}

func csvLine(r *stockshardv1.Reservation, item *stockshardv1.ReservationItem) []string {
	var sold int64
	if r.GetState() == stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED {
		sold = item.GetQuantity() - item.GetReturned()
	}
	return []string{
		inert(r.GetEventId()), inert(r.GetReservationId()), inert(r.GetUserId()), stateOf(r), inert(item.GetTicketId()),
		strconv.FormatInt(item.GetQuantity(), 10), strconv.FormatInt(item.GetReturned(), 10), strconv.FormatInt(sold, 10),
		csvTime(r.GetCreateTime()), csvTime(r.GetConfirmTime()), csvTime(r.GetExpireTime()), csvTime(r.GetUpdateTime()), reasonOf(r),
	}
}

// csvTime has a fixed width, so that times sort as text.
func csvTime(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format("2006-01-02T15:04:05.000000Z")
}

// formulaStart matches where a spreadsheet could begin a formula. Where the list
// separator is a semicolon, a cell starts after each one, whatever the quoting.
// An apostrophe is matched too, so that the escape can always be undone.
var formulaStart = regexp.MustCompile(`(^|;)('|[\s\pZ\p{Cf}"]*[-=+@－＝＋＠])`)

// inert puts an apostrophe before anything that a spreadsheet would evaluate.
func inert(text string) string { return formulaStart.ReplaceAllString(text, "$1'$2") }
