package server_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestReturnsComeBackExactlyOnce(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("tickets: [{ticket_id: t, capacity: 100, per_user_limit: 3}, {ticket_id: other, capacity: 1}]")
	v.sell("o", "t", 3)

	first := servertest.Rush(10, func(i int) string {
		resp, err := v.on(i).ReturnTickets(t.Context(), &pb.ReturnTicketsRequest{
			EventId: v.id, ReservationId: "o", ReturnId: "first", Items: []*pb.Item{servertest.Item("t", 1)},
		})
		if err != nil {
			return err.Error()
		}
		return fmt.Sprintf("%d back, replayed: %t", resp.GetReturnedItems()[0].GetQuantity(), resp.GetReplayed())
	})
	assert.Equal(t, map[string]int{"1 back, replayed: false": 1, "1 back, replayed: true": 9}, first)
	assert.Equal(t, "ID_REUSED", v.giveBack("o", "first", servertest.Item("t", 2)))
	assert.Equal(t, "ID_REUSED", v.giveBack("o", "first"))
	assert.Equal(t, "RETURN_EXCEEDS_SOLD", v.giveBack("o", "r", servertest.Item("t", 3)))
	assert.Equal(t, "RETURN_EXCEEDS_SOLD", v.giveBack("o", "r", servertest.Item("t", 1), servertest.Item("other", 1)))
	assert.Equal(t, "USER_LIMIT", v.buy("o", "t", 2))
	v.assertBalance("t", servertest.Balance{Released: 100, Available: 98, Sold: 2})

	assert.Equal(t, servertest.OK, v.giveBack("o", "rest"))
	assert.Equal(t, servertest.OK, v.giveBack("o", "rest"))
	assert.Equal(t, "RETURN_EXCEEDS_SOLD", v.giveBack("o", "again"))
	assert.Equal(t, servertest.OK, v.confirm("o", true), "a late confirm sells nothing")
	assert.Equal(t, pb.ReservationState_RESERVATION_STATE_RETURNED, v.b.Get(v.id, "o").GetState())
	v.assertBalance("t", servertest.Balance{Released: 100, Available: 100})
	assert.Equal(t, 2, v.count("ticket_returns WHERE return_time = '2027-03-01'"))
	assert.Equal(t, servertest.OK, v.buy("o", "t", 3), "the allowance came back too")
}

func TestRacingReturnsPutBackNoMoreThanWasSold(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("tickets: [{ticket_id: t, capacity: 5}]")
	v.sell("o", "t", 5)
	assert.Equal(t, map[string]int{servertest.OK: 2, "RETURN_EXCEEDS_SOLD": 10}, servertest.Rush(12, func(i int) string {
		_, err := v.on(i).ReturnTickets(t.Context(), &pb.ReturnTicketsRequest{
			EventId: v.id, ReservationId: "o", ReturnId: strconv.Itoa(i), Items: []*pb.Item{servertest.Item("t", 2)},
		})
		return servertest.Reason(err)
	}))
	v.assertBalance("t", servertest.Balance{Released: 5, Available: 4, Sold: 1})
}

func TestAReturnNeedsASaleAndNamesItsItems(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("tickets: [{ticket_id: t, capacity: 5}]")
	v.hold("o", "t", 1)
	assert.Equal(t, "NOT_CONFIRMED", v.giveBack("o", "r"))
	assert.Equal(t, "RESERVATION_NOT_FOUND", v.giveBack("unknown", "r"))
	assert.Equal(t, "TICKET_NOT_FOUND", v.giveBack("o", "r", servertest.Item("unknown", 1)))
	for _, c := range []struct {
		field string
		req   *pb.ReturnTicketsRequest
	}{
		{"return_id", &pb.ReturnTicketsRequest{All: true}},
		{"items", &pb.ReturnTicketsRequest{ReturnId: "r"}},
		{"items", &pb.ReturnTicketsRequest{ReturnId: "r", All: true, Items: []*pb.Item{servertest.Item("t", 1)}}},
		{"items[0].quantity", &pb.ReturnTicketsRequest{ReturnId: "r", Items: []*pb.Item{servertest.Item("t", -1)}}},
	} {
		c.req.EventId, c.req.ReservationId = v.id, "o"
		_, err := v.a.ReturnTickets(t.Context(), c.req)
		assert.Equal(t, c.field, servertest.Field(err))
	}
}

func TestItemsAreWrittenInTheirStoredFormat(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(dailyEvent+"\n  - {ticket_id: fixed, capacity: 1}", 1, "00:00", 10, true)
	require.Equal(t, servertest.OK, v.a.Buy(v.id, "o", "u", servertest.Item("t", 3), servertest.Item("fixed", 1)))
	require.Equal(t, servertest.OK, v.giveBack("o", "r", servertest.Item("t", 2)))

	var sold, returned string
	require.NoError(t, v.DB.QueryRowContext(t.Context(), "SELECT r.items, b.items FROM reservations r, ticket_returns b").Scan(&sold, &returned))
	assert.JSONEq(t, `[{"ticket":"t","quantity":3,"returned":2,"period":20270301},{"ticket":"fixed","quantity":1}]`, sold)
	assert.JSONEq(t, `[{"ticket":"t","quantity":2,"period":20270301}]`, returned)
}

func TestExtendMovesADeadlineOnlyLaterAndWithinTheMaximum(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("max_hold_ttl: 30m\ntickets: [{ticket_id: t, capacity: 5}]")
	v.hold("o", "t", 1)
	v.sell("sold", "t", 1)
	extend := func(id string, ttl time.Duration) string {
		resp, err := v.b.Extend(t.Context(), &pb.ExtendRequest{EventId: v.id, ReservationId: id, HoldTtl: durationpb.New(ttl)})
		if err != nil {
			return servertest.Reason(err)
		}
		return resp.GetReservation().GetExpireTime().AsTime().Format("until 15:04")
	}

	v.Proxy.Advance(5 * time.Minute)
	assert.Equal(t, "until 00:10", extend("o", time.Minute))
	assert.Equal(t, "until 00:15", extend("o", 0), "the default is the event's hold_ttl")
	v.Proxy.Advance(9 * time.Minute)
	assert.Equal(t, "until 00:30", extend("o", time.Hour))
	v.apply("max_hold_ttl: 1m\ntickets: [{ticket_id: t, capacity: 5}]")
	assert.Equal(t, "until 00:30", extend("o", time.Hour))
	assert.Equal(t, "INVALID_FIELD", extend("o", -time.Second))
	assert.Equal(t, "ALREADY_CONFIRMED", extend("sold", time.Hour))

	v.Proxy.Advance(16 * time.Minute)
	assert.Equal(t, "HOLD_EXPIRED", extend("o", time.Hour))
	v.assertBalance("t", servertest.Balance{Released: 5, Available: 4, Sold: 1})
	require.Equal(t, servertest.OK, v.cancel("o"))
	assert.Equal(t, "ALREADY_CANCELLED", extend("o", time.Hour))
}

func TestReacquireNeedsStockAndAllowanceButNoOpenSale(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("sale_end_time: 2027-03-01T01:00:00Z\ntickets: [{ticket_id: t, capacity: 4, per_user_limit: 2}]")
	v.hold("o", "t", 2)
	v.expire("o")
	assert.Equal(t, "HOLD_EXPIRED", v.confirm("o", false))
	require.Equal(t, servertest.OK, v.a.Buy(v.id, "second", "o", servertest.Item("t", 1)))
	v.sell("rival", "t", 2)
	v.sell("another", "t", 1)

	v.Proxy.SetClock(venueTime(2, 0))
	v.pause(true)
	assert.Equal(t, "USER_LIMIT", v.confirm("o", true))
	require.Equal(t, servertest.OK, v.giveBack("second", "r"))
	assert.Equal(t, "SOLD_OUT", v.confirm("o", true))
	require.Equal(t, servertest.OK, v.giveBack("another", "r"))
	assert.Equal(t, map[string]int{servertest.OK: 10}, servertest.Rush(10, func(i int) string {
		_, err := v.on(i).Confirm(t.Context(), &pb.ConfirmRequest{EventId: v.id, ReservationId: "o", Reacquire: true})
		return servertest.Reason(err)
	}))
	v.assertBalance("t", servertest.Balance{Released: 4, Sold: 4})
}

func TestReacquireNeverRevivesACancelledOrder(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("tickets: [{ticket_id: t, capacity: 4}]")
	v.hold("o", "t", 2)
	v.expire("o")

	inFlight := v.decided(func() string { return v.confirm("o", true) })
	require.Equal(t, servertest.OK, v.cancel("o"))
	assert.Equal(t, "ALREADY_CANCELLED", inFlight())
	assert.Equal(t, "ALREADY_CANCELLED", v.confirm("o", true))
	v.assertBalance("t", servertest.Balance{Released: 4, Available: 4})
}
