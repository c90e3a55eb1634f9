package purchase_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestConfirmCancelAndReplayInEveryState(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(100, 4))
	c.StopExpiry()
	overdue := func(string) { c.Proxy.Advance(harness.PastTheHold) }
	sell := func(id string) { require.Equal(t, "OK", c.A.Confirm(id)) }

	// Each cell is the reply, then the state and version that are stored.
	for _, row := range []struct {
		name                    string
		prepare                 func(id string)
		confirm, cancel, replay string
	}{
		{"held", func(string) {}, "OK CONFIRMED 2", "OK CANCELLED 2", "OK HELD 1"},
		{"overdue", overdue, "HOLD_EXPIRED EXPIRED 2", "OK CANCELLED 3", "OK EXPIRED 2"},
		{"expired", func(id string) {
			overdue(id)
			require.Equal(t, "HOLD_EXPIRED", c.A.Confirm(id))
		}, "HOLD_EXPIRED EXPIRED 2", "OK CANCELLED 3", "OK EXPIRED 2"},
		{"confirmed", sell, "OK CONFIRMED 2", "ALREADY_CONFIRMED CONFIRMED 2", "OK CONFIRMED 2"},
		{"returned", func(id string) {
			sell(id)
			require.Equal(t, "OK", c.A.ReturnAll(id, "refund"))
		}, "OK RETURNED 3", "ALREADY_CONFIRMED RETURNED 3", "OK RETURNED 3"},
		{"cancelled", func(id string) {
			require.Equal(t, "OK", c.A.Cancel(id))
		}, "ALREADY_CANCELLED CANCELLED 2", "OK CANCELLED 2", "OK CANCELLED 2"},
	} {
		type reply interface{ GetReservation() *pb.Reservation }
		check := func(verb, want string, call func(id string) (reply, error)) {
			id := verb + "-" + row.name
			require.Equal(t, "OK", c.A.Hold(id, id, "t=1"))
			row.prepare(id)
			resp, err := call(id)
			r := c.A.Get(id)
			state := strings.TrimPrefix(r.GetState().String(), "RESERVATION_STATE_")
			assert.Equal(t, want, fmt.Sprint(harness.Reason(err), " ", state, " ", r.GetVersion()), id)
			assert.Equal(t, state == "HELD" || state == "EXPIRED", r.GetExpireTime() != nil, id)
			assert.Equal(t, state == "CONFIRMED" || state == "RETURNED", r.GetConfirmTime() != nil, id)
			if err == nil {
				assertSameOrder(t, r, resp.GetReservation())
			}
		}
		check("confirm", row.confirm, func(id string) (reply, error) {
			return c.B.Stock.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "e", ReservationId: id})
		})
		for _, allowMissing := range []bool{false, true} {
			check(fmt.Sprint("cancel-", allowMissing), row.cancel, func(id string) (reply, error) {
				return c.B.Stock.Cancel(t.Context(), &pb.CancelRequest{EventId: "e", ReservationId: id, AllowMissing: allowMissing})
			})
		}
		check("replay", row.replay, func(id string) (reply, error) {
			resp, err := c.B.Stock.Reserve(t.Context(), &pb.ReserveRequest{
				EventId: "e", ReservationId: id, UserId: id, Items: harness.Items("t=1"),
			})
			assert.True(t, resp.GetReplayed(), id)
			return resp, err
		})
	}
}

func TestAnUnknownReservationIsStoredOnlyWhenAbandoned(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1, 1))
	assert.Equal(t, "RESERVATION_NOT_FOUND", c.A.Confirm("order"))
	assert.Equal(t, "RESERVATION_NOT_FOUND", c.A.Cancel("order"))
	_, err := c.A.Stock.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: "order"})
	assert.Equal(t, "RESERVATION_NOT_FOUND", harness.Reason(err))
	assert.Empty(t, stored(c))

	assert.Equal(t, "OK", c.A.Abandon("order"))
	assert.Equal(t, "OK", c.B.Abandon("order"))
	assert.Equal(t, "ALREADY_CANCELLED", c.A.Confirm("order"))
	assert.EqualValues(t, 1, c.A.Get("order").GetVersion())
}

func TestTheFirstReasonInTheContractWins(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, `tickets:
  - {ticket_id: t, capacity: 10}
  - {ticket_id: none, capacity: 0}
  - {ticket_id: per-user, capacity: 10, per_user_limit: 1}
  - {ticket_id: per-order, capacity: 10, max_per_order: 1}
  - {ticket_id: ended, capacity: 10, sale_end_time: "2001-01-01T00:00:00Z"}
  - {ticket_id: future, capacity: 10, sale_start_time: "2999-01-01T00:00:00Z"}`)
	require.Equal(t, "OK", c.A.Hold("taken", "ann", "t=1"))
	require.Equal(t, "OK", c.A.Abandon("abandoned"))

	// Each step adds a fault to the order, behind those that it must outrank.
	req := &pb.ReserveRequest{EventId: "e", ReservationId: "order", UserId: "ann"}
	add := func(ticket string) func() {
		return func() { req.Items = append(req.Items, harness.Item(ticket, 2)) }
	}
	for _, step := range []struct {
		spoil func()
		want  string
	}{
		{add("none"), "SOLD_OUT"},
		{add("per-user"), "USER_LIMIT"},
		{add("per-order"), "ORDER_LIMIT"},
		{c.B.Pause, "SALE_PAUSED"},
		{add("ended"), "SALE_ENDED"},
		{add("future"), "SALE_NOT_STARTED"},
		{func() { req.ReservationId = "abandoned" }, "ALREADY_CANCELLED"},
		{func() { req.ReservationId = "taken" }, "ID_REUSED"},
		{add("unknown"), "TICKET_NOT_FOUND"},
		{func() { req.EventId = "unknown" }, "EVENT_NOT_FOUND"},
		{func() { req.UserId = "" }, "INVALID_FIELD"},
	} {
		step.spoil()
		_, err := c.A.Stock.Reserve(t.Context(), req)
		assert.Equal(t, step.want, harness.Reason(err))
	}
	assert.Equal(t, "OK", c.A.Hold("taken", "ann", "t=1"), "a replay outranks the pause")

	_, err := c.A.Stock.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "unknown", ReservationId: "unknown"})
	assert.Equal(t, "EVENT_NOT_FOUND", harness.Reason(err))
	_, err = c.A.Stock.Cancel(t.Context(), &pb.CancelRequest{EventId: "unknown", ReservationId: "unknown", AllowMissing: true})
	assert.Equal(t, "EVENT_NOT_FOUND", harness.Reason(err))
	assert.Len(t, stored(c), 2)
}

func TestAnIDRepeatsOnlyTheSameOrder(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 10}, {ticket_id: vip, capacity: 10}]")
	require.Equal(t, "OK", c.A.Hold("order", "ann", "t=2 vip=1"))

	assert.Equal(t, "OK", c.B.Hold("order", "ann", "vip=1 t=1 t=1"), "the same basket in other items")
	assert.Equal(t, "ID_REUSED", c.B.Hold("order", "bob", "t=2 vip=1"))
	assert.Equal(t, "ID_REUSED", c.B.Hold("order", "ann", "t=2"))
	assert.Equal(t, "ID_REUSED", c.B.Hold("order", "ann", "t=3 vip=1"))
	assert.Equal(t, "ID_REUSED", c.B.Buy("order", "ann", "t=2 vip=1"))
	c.A.AssertStock(8, 2, 0)

	c.B.On("encore").Apply(harness.TicketOnRows(10, 1))
	assert.Equal(t, "OK", c.B.On("encore").Hold("order", "bob", "t=1"), "ids are per event")
}
