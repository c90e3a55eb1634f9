package report

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var (
	// Scripts read these by position too, so they never change.
	itemHeader = []string{
		"event_id", "reservation_id", "user_id", "state", "ticket_id", "quantity", "returned", "sold",
		"create_time", "confirm_time", "expire_time", "update_time", "reason",
	}
	detailHeader = []string{"transferred", "written_off", "from_reservation_id", "override", "metadata"}
	issuedHeader = []string{"event_id", "reservation_id", "user_id", "state", "ticket_id", "serial", "holder_id", "revoked", "check_ins"}
)

// CSV writes a header and a line for each item of each reservation. It stops at
// the first error, of the sequence or of w.
func CSV(w io.Writer, reservations iter.Seq2[*stockshardv1.Reservation, error]) error {
	return writeCSV(w, itemHeader, reservations, itemsOf, itemLine)
}

// DetailedCSV is [CSV] with further columns.
func DetailedCSV(w io.Writer, reservations iter.Seq2[*stockshardv1.Reservation, error]) error {
	return writeCSV(w, slices.Concat(itemHeader, detailHeader), reservations, itemsOf, detailedLine)
}

// IssuedCSV is [CSV] with a line for each issued ticket.
func IssuedCSV(w io.Writer, reservations iter.Seq2[*stockshardv1.Reservation, error]) error {
	return writeCSV(w, issuedHeader, reservations, (*stockshardv1.Reservation).GetIssued, issuedLine)
}

func writeCSV[Part any](
	w io.Writer, header []string, reservations iter.Seq2[*stockshardv1.Reservation, error],
	parts func(*stockshardv1.Reservation) []Part, line func(*stockshardv1.Reservation, Part) []string,
) error {
	out := csv.NewWriter(w)
	if err := out.Write(header); err != nil {
		return err
	}
	for r, err := range reservations {
		if err != nil {
			return err
		}
		for _, part := range parts(r) {
			if err := out.Write(line(r, part)); err != nil {
				return err
			}
		}
	}
	out.Flush()
	return out.Error()
}

func itemsOf(r *stockshardv1.Reservation) []*stockshardv1.ReservationItem {
	if len(r.GetItems()) == 0 {
		return []*stockshardv1.ReservationItem{{}} // It was cancelled before it arrived.
	}
	return r.GetItems()
}

func issuedLine(r *stockshardv1.Reservation, t *stockshardv1.IssuedTicket) []string {
	return []string{
		inert(r.GetEventId()), inert(r.GetReservationId()), inert(r.GetUserId()), stateOf(r), inert(t.GetTicketId()),
		t.GetSerial(), inert(t.GetHolderId()), strconv.FormatBool(t.GetRevoked()), showCheckIns(t, csvTime),
	}
}

func itemLine(r *stockshardv1.Reservation, item *stockshardv1.ReservationItem) []string {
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

func detailedLine(r *stockshardv1.Reservation, item *stockshardv1.ReservationItem) []string {
	return append(itemLine(r, item), strconv.FormatInt(item.GetTransferred(), 10), strconv.FormatInt(item.GetWrittenOff(), 10),
		inert(r.GetFromReservationId()), strconv.FormatBool(r.GetOverride()), inert(metadataOf(r)))
}

// metadataOf returns a JSON object, or nothing.
func metadataOf(r *stockshardv1.Reservation) string {
	if len(r.GetMetadata()) == 0 {
		return ""
	}
	text, _ := json.Marshal(r.GetMetadata()) //nolint:errchkjson // A map of strings always has an encoding.
	return string(text)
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
