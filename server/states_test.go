package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestConfirmCancelAndReplayInEveryState(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(100, 4))
	s.wiretap().stopSweeps()
	overdue := func(string) { s.Proxy.Advance(pastTheHold) }
	sell := func(id string) { require.Equal(t, "OK", s.confirm(s.a, id)) }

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
			require.Equal(t, "HOLD_EXPIRED", s.confirm(s.a, id))
		}, "HOLD_EXPIRED EXPIRED 2", "OK CANCELLED 3", "OK EXPIRED 2"},
		{"confirmed", sell, "OK CONFIRMED 2", "ALREADY_CONFIRMED CONFIRMED 2", "OK CONFIRMED 2"},
		{"returned", func(id string) {
			sell(id)
			_, err := s.a.ReturnTickets(t.Context(), &pb.ReturnTicketsRequest{EventId: "show", ReservationId: id, ReturnId: "refund", All: true})
			require.NoError(t, err)
		}, "OK RETURNED 3", "ALREADY_CONFIRMED RETURNED 3", "OK RETURNED 3"},
		{"cancelled", func(id string) {
			require.Equal(t, "OK", s.cancel(s.a, id))
		}, "ALREADY_CANCELLED CANCELLED 2", "OK CANCELLED 2", "OK CANCELLED 2"},
	} {
		type reply interface{ GetReservation() *pb.Reservation }
		check := func(verb, want string, call func(id string) (reply, error)) {
			id := verb + "-" + row.name
			require.Equal(t, "OK", s.a.Hold("show", id, id, seat(1)))
			row.prepare(id)
			resp, err := call(id)
			r := s.a.Get("show", id)
			state := strings.TrimPrefix(r.GetState().String(), "RESERVATION_STATE_")
			assert.Equal(t, want, fmt.Sprint(servertest.Reason(err), " ", state, " ", r.GetVersion()), id)
			assert.Equal(t, state == "HELD" || state == "EXPIRED", r.GetExpireTime() != nil, id)
			assert.Equal(t, state == "CONFIRMED" || state == "RETURNED", r.GetConfirmTime() != nil, id)
			if err == nil {
				assertSameOrder(t, r, resp.GetReservation())
			}
		}
		check("confirm", row.confirm, func(id string) (reply, error) {
			return s.b.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "show", ReservationId: id})
		})
		for _, allowMissing := range []bool{false, true} {
			check(fmt.Sprint("cancel-", allowMissing), row.cancel, func(id string) (reply, error) {
				return s.b.Cancel(t.Context(), &pb.CancelRequest{EventId: "show", ReservationId: id, AllowMissing: allowMissing})
			})
		}
		check("replay", row.replay, func(id string) (reply, error) {
			resp, err := s.b.Reserve(t.Context(), &pb.ReserveRequest{EventId: "show", ReservationId: id, UserId: id, Items: []*pb.Item{seat(1)}})
			assert.True(t, resp.GetReplayed(), id)
			return resp, err
		})
	}
}

func TestAnUnknownReservationIsStoredOnlyWhenAbandoned(t *testing.T) {
	t.Parallel()
	s := openShop(t, seats(1, 1))
	assert.Equal(t, "RESERVATION_NOT_FOUND", s.confirm(s.a, "order"))
	assert.Equal(t, "RESERVATION_NOT_FOUND", s.cancel(s.a, "order"))
	_, err := s.a.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "show", ReservationId: "order"})
	assert.Equal(t, "RESERVATION_NOT_FOUND", servertest.Reason(err))
	assert.Empty(t, s.stored())

	assert.Equal(t, "OK", s.abandon(s.a, "order"))
	assert.Equal(t, "OK", s.abandon(s.b, "order"))
	assert.Equal(t, "ALREADY_CANCELLED", s.confirm(s.a, "order"))
	assert.EqualValues(t, 1, s.a.Get("show", "order").GetVersion())
}

func TestTheFirstReasonInTheContractWins(t *testing.T) {
	t.Parallel()
	s := openShop(t, `tickets:
  - {ticket_id: seat, capacity: 10}
  - {ticket_id: none, capacity: 0}
  - {ticket_id: per-user, capacity: 10, per_user_limit: 1}
  - {ticket_id: per-order, capacity: 10, max_per_order: 1}
  - {ticket_id: ended, capacity: 10, sale_end_time: "2001-01-01T00:00:00Z"}
  - {ticket_id: future, capacity: 10, sale_start_time: "2999-01-01T00:00:00Z"}`)
	require.Equal(t, "OK", s.a.Hold("show", "taken", "ann", seat(1)))
	require.Equal(t, "OK", s.abandon(s.a, "abandoned"))

	// Each step adds a fault to the order, behind those that it must outrank.
	req := &pb.ReserveRequest{EventId: "show", ReservationId: "order", UserId: "ann"}
	add := func(ticket string) func() {
		return func() { req.Items = append(req.Items, servertest.Item(ticket, 2)) }
	}
	for _, step := range []struct {
		spoil func()
		want  string
	}{
		{add("none"), "SOLD_OUT"},
		{add("per-user"), "USER_LIMIT"},
		{add("per-order"), "ORDER_LIMIT"},
		{s.pause, "SALE_PAUSED"},
		{add("ended"), "SALE_ENDED"},
		{add("future"), "SALE_NOT_STARTED"},
		{func() { req.ReservationId = "abandoned" }, "ALREADY_CANCELLED"},
		{func() { req.ReservationId = "taken" }, "ID_REUSED"},
		{add("unknown"), "TICKET_NOT_FOUND"},
		{func() { req.EventId = "unknown" }, "EVENT_NOT_FOUND"},
		{func() { req.UserId = "" }, "INVALID_FIELD"},
	} {
		step.spoil()
		_, err := s.a.Reserve(t.Context(), req)
		assert.Equal(t, step.want, servertest.Reason(err))
	}
	assert.Equal(t, "OK", s.a.Hold("show", "taken", "ann", seat(1)), "a replay outranks the pause")

	_, err := s.a.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "unknown", ReservationId: "unknown"})
	assert.Equal(t, "EVENT_NOT_FOUND", servertest.Reason(err))
	_, err = s.a.Cancel(t.Context(), &pb.CancelRequest{EventId: "unknown", ReservationId: "unknown", AllowMissing: true})
	assert.Equal(t, "EVENT_NOT_FOUND", servertest.Reason(err))
	assert.Len(t, s.stored(), 2)
}

func TestAnIDRepeatsOnlyTheSameOrder(t *testing.T) {
	t.Parallel()
	s := openShop(t, "tickets: [{ticket_id: seat, capacity: 10}, {ticket_id: vip, capacity: 10}]")
	vip := servertest.Item("vip", 1)
	require.Equal(t, "OK", s.a.Hold("show", "order", "ann", seat(2), vip))

	assert.Equal(t, "OK", s.b.Hold("show", "order", "ann", vip, seat(1), seat(1)), "the same basket in other lines")
	assert.Equal(t, "ID_REUSED", s.b.Hold("show", "order", "bob", seat(2), vip))
	assert.Equal(t, "ID_REUSED", s.b.Hold("show", "order", "ann", seat(2)))
	assert.Equal(t, "ID_REUSED", s.b.Hold("show", "order", "ann", seat(3), vip))
	assert.Equal(t, "ID_REUSED", s.b.Buy("show", "order", "ann", seat(2), vip))
	s.wantSeats(8, 2, 0)

	s.b.Apply("event_id: encore\n" + seats(10, 1))
	assert.Equal(t, "OK", s.b.Hold("encore", "order", "bob", seat(1)), "ids are per event")
}
