package purchase_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestReturnsComeBackExactlyOnce(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("tickets: [{ticket_id: t, capacity: 100, per_user_limit: 3}, {ticket_id: other, capacity: 1}]")
	c.A.MustBuy("o", "t=3")

	first := harness.Rush(10, func(i int) string {
		resp, err := c.Either(i).Stock.ReturnTickets(t.Context(), &pb.ReturnTicketsRequest{
			EventId: c.EventID, ReservationId: "o", ReturnId: "first", Items: harness.Items("t=1"),
		})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%d back, replayed: %t", resp.GetReturnedItems()[0].GetQuantity(), resp.GetReplayed())
	})
	assert.Equal(t, map[string]int{"1 back, replayed: false": 1, "1 back, replayed: true": 9}, first)
	assert.Equal(t, "ID_REUSED", c.A.Return("o", "first", "t=2"))
	assert.Equal(t, "ID_REUSED", c.A.ReturnAll("o", "first"))
	assert.Equal(t, "RETURN_EXCEEDS_SOLD", c.A.Return("o", "r", "t=3"))
	assert.Equal(t, "RETURN_EXCEEDS_SOLD", c.A.Return("o", "r", "t=1 other=1"))
	assert.Equal(t, "USER_LIMIT", c.A.Buy(c.NewID(), "o", "t=2"))
	c.B.AssertBalance("t", harness.Balance{Released: 100, Available: 98, Sold: 2})

	assert.Equal(t, "OK", c.A.ReturnAll("o", "rest"))
	assert.Equal(t, "OK", c.A.ReturnAll("o", "rest"))
	assert.Equal(t, "RETURN_EXCEEDS_SOLD", c.A.ReturnAll("o", "again"))
	assert.Equal(t, "OK", c.A.Reacquire("o"), "a late confirm sells nothing")
	assert.Equal(t, harness.Returned, c.B.Get("o").GetState())
	c.B.AssertBalance("t", harness.Balance{Released: 100, Available: 100})
	assert.Equal(t, 2, c.Count("ticket_returns WHERE return_time = '2027-03-01'"))
	assert.Equal(t, "OK", c.A.Buy(c.NewID(), "o", "t=3"), "the allowance came back too")
}

func TestRacingReturnsPutBackNoMoreThanWasSold(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("tickets: [{ticket_id: t, capacity: 5}]")
	c.A.MustBuy("o", "t=5")
	assert.Equal(t, map[string]int{"OK": 2, "RETURN_EXCEEDS_SOLD": 10}, harness.Rush(12, func(i int) string {
		_, err := c.Either(i).Stock.ReturnTickets(t.Context(), &pb.ReturnTicketsRequest{
			EventId: c.EventID, ReservationId: "o", ReturnId: strconv.Itoa(i), Items: harness.Items("t=2"),
		})
		return harness.Reason(err)
	}))
	c.B.AssertBalance("t", harness.Balance{Released: 5, Available: 4, Sold: 1})
}

func TestAReturnNeedsASaleAndNamesItsItems(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("tickets: [{ticket_id: t, capacity: 5}]")
	c.A.MustHold("o", "t=1")
	assert.Equal(t, "NOT_CONFIRMED", c.A.ReturnAll("o", "r"))
	assert.Equal(t, "RESERVATION_NOT_FOUND", c.A.ReturnAll("unknown", "r"))
	assert.Equal(t, "TICKET_NOT_FOUND", c.A.Return("o", "r", "unknown=1"))
	for _, tc := range []struct {
		field string
		req   *pb.ReturnTicketsRequest
	}{
		{"return_id", &pb.ReturnTicketsRequest{All: true}},
		{"items", &pb.ReturnTicketsRequest{ReturnId: "r"}},
		{"items", &pb.ReturnTicketsRequest{ReturnId: "r", All: true, Items: harness.Items("t=1")}},
		{"items[0].quantity", &pb.ReturnTicketsRequest{ReturnId: "r", Items: harness.Items("t=-1")}},
	} {
		tc.req.EventId, tc.req.ReservationId = c.EventID, "o"
		_, err := c.A.Stock.ReturnTickets(t.Context(), tc.req)
		assert.Equal(t, tc.field, harness.Field(err))
	}
}

func TestItemsAreWrittenInTheirStoredFormat(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(`
tickets:
  - {ticket_id: t, daily_release: {first_day: 2027-03-01, time_zone: UTC, days: 1, time: "00:00", quantity: 10, carry_over: true}}
  - {ticket_id: fixed, capacity: 1}`)
	require.Equal(t, "OK", c.A.Buy("o", "u", "t=3 fixed=1"))
	require.Equal(t, "OK", c.A.Return("o", "r", "t=2"))

	var sold, returned string
	row := c.DB.QueryRowContext(t.Context(), "SELECT r.items, b.items FROM reservations r, ticket_returns b")
	require.NoError(t, row.Scan(&sold, &returned))
	assert.JSONEq(t, `[{"ticket":"t","quantity":3,"returned":2,"period":20270301},{"ticket":"fixed","quantity":1}]`, sold)
	assert.JSONEq(t, `[{"ticket":"t","quantity":2,"period":20270301}]`, returned)
}

func TestExtendMovesADeadlineOnlyLaterAndWithinTheMaximum(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("max_hold_ttl: 30m\ntickets: [{ticket_id: t, capacity: 5}]")
	c.A.MustHold("o", "t=1")
	c.A.MustBuy("sold", "t=1")
	extend := func(id string, ttl time.Duration) string {
		resp, err := c.B.Stock.Extend(t.Context(), &pb.ExtendRequest{EventId: c.EventID, ReservationId: id, HoldTtl: durationpb.New(ttl)})
		if err != nil {
			return harness.Reason(err)
		}
		return resp.GetReservation().GetExpireTime().AsTime().Format("until 15:04")
	}

	c.Proxy.Advance(5 * time.Minute)
	assert.Equal(t, "until 00:10", extend("o", time.Minute))
	assert.Equal(t, "until 00:15", extend("o", 0), "the default is the event's hold_ttl")
	c.Proxy.Advance(9 * time.Minute)
	assert.Equal(t, "until 00:30", extend("o", time.Hour))
	c.B.Apply("max_hold_ttl: 1m\ntickets: [{ticket_id: t, capacity: 5}]")
	assert.Equal(t, "until 00:30", extend("o", time.Hour))
	assert.Equal(t, "INVALID_FIELD", extend("o", -time.Second))
	assert.Equal(t, "ALREADY_CONFIRMED", extend("sold", time.Hour))

	c.Proxy.Advance(16 * time.Minute)
	assert.Equal(t, "HOLD_EXPIRED", extend("o", time.Hour))
	c.B.AssertBalance("t", harness.Balance{Released: 5, Available: 4, Sold: 1})
	require.Equal(t, "OK", c.A.Cancel("o"))
	assert.Equal(t, "ALREADY_CANCELLED", extend("o", time.Hour))
}

func TestReacquireNeedsStockAndAllowanceButNoOpenSale(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("sale_end_time: 2027-03-01T01:00:00Z\ntickets: [{ticket_id: t, capacity: 4, per_user_limit: 2}]")
	c.A.MustHold("o", "t=2")
	c.Expire("o")
	assert.Equal(t, "HOLD_EXPIRED", c.A.Confirm("o"))
	require.Equal(t, "OK", c.A.Buy("second", "o", "t=1"))
	c.A.MustBuy("rival", "t=2")
	c.A.MustBuy("another", "t=1")

	c.Proxy.SetClock(harness.March(2, 0))
	c.B.Pause()
	assert.Equal(t, "USER_LIMIT", c.A.Reacquire("o"))
	require.Equal(t, "OK", c.A.ReturnAll("second", "r"))
	assert.Equal(t, "SOLD_OUT", c.A.Reacquire("o"))
	require.Equal(t, "OK", c.A.ReturnAll("another", "r"))
	assert.Equal(t, map[string]int{"OK": 10}, harness.Rush(10, func(i int) string {
		return c.Either(i).Reacquire("o")
	}))
	c.B.AssertBalance("t", harness.Balance{Released: 4, Sold: 4})
}

func TestReacquireNeverRevivesACancelledOrder(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("tickets: [{ticket_id: t, capacity: 4}]")
	c.A.MustHold("o", "t=2")
	c.Expire("o")

	inFlight := c.Decided(func() string { return c.A.Reacquire("o") })
	require.Equal(t, "OK", c.A.Cancel("o"))
	assert.Equal(t, "ALREADY_CANCELLED", inFlight())
	assert.Equal(t, "ALREADY_CANCELLED", c.A.Reacquire("o"))
	c.B.AssertBalance("t", harness.Balance{Released: 4, Available: 4})
}
