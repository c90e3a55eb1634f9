package report_test

import (
	"encoding/csv"
	"errors"
	"io"
	"iter"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/cli/report"
	"github.com/stockshard/stockshard/internal/cli/sheet"
	stockshardv1 "github.com/stockshard/stockshard/proto/stockshard/v1"
)

var noon = timestamppb.New(time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC))

func stream(end error, reservations ...*stockshardv1.Reservation) iter.Seq2[*stockshardv1.Reservation, error] {
	return func(yield func(*stockshardv1.Reservation, error) bool) {
		for _, r := range reservations {
			if !yield(r, nil) {
				return
			}
		}
		if end != nil {
			yield(nil, end)
		}
	}
}

func TestCSVHasALinePerItem(t *testing.T) {
	var out strings.Builder
	require.NoError(t, writeCSV(&out, stream(nil,
		&stockshardv1.Reservation{
			EventId: "e", ReservationId: "a", UserId: `x, "y"`, State: stockshardv1.ReservationState_RESERVATION_STATE_CONFIRMED,
			ConfirmTime: noon,
			Items:       []*stockshardv1.ReservationItem{{TicketId: "sat", Quantity: 3, Returned: 1}, {TicketId: "sun", Quantity: 1}},
		},
		&stockshardv1.Reservation{
			EventId: "e", ReservationId: "b", UserId: "u", State: stockshardv1.ReservationState_RESERVATION_STATE_HELD, ExpireTime: noon,
			Items: []*stockshardv1.ReservationItem{{TicketId: "sat", Quantity: 2}},
		},
		&stockshardv1.Reservation{EventId: "e", ReservationId: "c", State: stockshardv1.ReservationState_RESERVATION_STATE_CANCELLED},
		&stockshardv1.Reservation{
			EventId: "e", ReservationId: "d", UserId: "u", State: stockshardv1.ReservationState_RESERVATION_STATE_REJECTED,
			Reason: stockshardv1.ErrorReason_SOLD_OUT,
			Items:  []*stockshardv1.ReservationItem{{TicketId: "sat", Quantity: 2}},
		},
	)))
	assert.Equal(t, `event_id,reservation_id,user_id,state,ticket_id,quantity,returned,sold,`+
		`create_time,confirm_time,expire_time,update_time,reason
e,a,"x, ""y""",CONFIRMED,sat,3,1,2,,2027-03-01T12:00:00.000000Z,,,
e,a,"x, ""y""",CONFIRMED,sun,1,0,1,,2027-03-01T12:00:00.000000Z,,,
e,b,u,HELD,sat,2,0,0,,,2027-03-01T12:00:00.000000Z,,
e,c,,CANCELLED,,0,0,0,,,,,
e,d,u,REJECTED,sat,2,0,0,,,,,SOLD_OUT
`, out.String())
}

func TestCSVHoldsNoFormula(t *testing.T) {
	unescape := regexp.MustCompile(`(^|;)'`)
	for id, want := range map[string]string{
		"=1+1":          "'=1+1",
		"+8613800":      "'+8613800",
		"-2":            "'-2",
		"@SUM(A1)":      "'@SUM(A1)",
		"＝1+1":          "'＝1+1",
		"\u200b=1":      "'\u200b=1",
		`"=1`:           `'"=1`,
		"a;=1+1; @b":    "a;'=1+1;' @b",
		"'=1":           "''=1",
		"order-1=2;x":   "order-1=2;x",
		"a@example.com": "a@example.com",
	} {
		var out strings.Builder
		require.NoError(t, writeCSV(&out, stream(nil, &stockshardv1.Reservation{ReservationId: id, UserId: id})))
		lines, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		require.NoError(t, err)
		assert.Equal(t, []string{want, want}, lines[1][1:3])
		assert.Equal(t, id, unescape.ReplaceAllString(want, "$1"))
	}
}

func TestCSVReportsFailures(t *testing.T) {
	broken := errors.New("broken")
	require.ErrorIs(t, writeCSV(io.Discard, stream(broken, &stockshardv1.Reservation{})), broken)

	reader, writer := io.Pipe()
	reader.CloseWithError(broken)
	require.ErrorIs(t, writeCSV(writer, stream(nil)), broken)
}

func TestStatusOfManyRows(t *testing.T) {
	stock := &stockshardv1.Stock{ResourceId: "general", AdvisedShardCount: 256, Advice: "why"}
	for i := range int64(1024) {
		stock.Rows = append(stock.Rows, &stockshardv1.StockRow{Row: i, Remaining: i, Takes: 2})
	}
	stock.Rows[7].Conflicts, stock.Rows[900].Fallbacks = 1, 2

	text := report.StockRows([]*stockshardv1.Stock{stock}, false)

	assert.Less(t, strings.Count(text, "\n"), 80)
	assert.Contains(t, text, "general: 523776 left in 1024 rows; 2048 takes, 1 conflict, 2 fallbacks\nAdvised shard count: 256 (why)\n")
	assert.Contains(t, text, "1008-1023  1008 1009 1010 1011 1012 1013 1014 1015 1016 1017 1018 1019 1020 1021 1022 1023\n")
	assert.Regexp(t, `FALLBACKS\n900 +900 +2 +0 +2\n7 +7 +2 +1 +0\n$`, text)
	assert.Regexp(t, `\n1023 +1023 +2 +0 +0\n$`, report.StockRows([]*stockshardv1.Stock{stock}, true))
}

func TestOthersTextCannotDriveTheTerminal(t *testing.T) {
	assert.Equal(t, `TIME                  WHO             ACTION  CHANGE
2027-03-01T12:00:00Z  "ops\x1b[2J\n"  apply   one
                                              two
`, report.History([]*stockshardv1.HistoryEntry{{
		Time: noon, Actor: "ops\x1b[2J\n", Action: stockshardv1.AdminAction_ADMIN_ACTION_APPLY, Changes: []string{"one", "two"},
	}}))
}

func writeCSV(w io.Writer, reservations iter.Seq2[*stockshardv1.Reservation, error]) error {
	return sheet.WriteCSV(w, report.Items(reservations))
}
