package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestQueueServesInArrivalOrder(t *testing.T) {
	t.Parallel()
	for name, tick := range map[string]func(*queueRig){
		"running clock":  func(q *queueRig) { q.Proxy.SetClock(time.Time{}) },
		"frozen clock":   func(*queueRig) {},
		"clock set back": func(q *queueRig) { q.Proxy.Advance(-time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := queueSale(t, queueOneTicket(10))
			release := q.holdDrain()
			id := func(i int) string { return fmt.Sprint("o", 99-i) } // keys run against arrival
			for i := range 20 {
				tick(q)
				// Waiters and others are stored apart, yet stand in one line.
				q.submit(q.either(i), queueOrder(id(i), "t=1", []time.Duration{0, 0, time.Hour}[i%3]))
			}
			release()
			q.awaitCount(3, "queue")
			for i := range 20 {
				want := []string{"SOLD_OUT", "SOLD_OUT", "QUEUED"}[i%3]
				if i < 10 {
					want = "HELD"
				}
				assert.Equal(t, want, q.outcome(id(i)), "arrival %d", i)
			}
		})
	}
}

func TestQueueAppliesTheRulesOfReserve(t *testing.T) {
	t.Parallel()
	q := queueSale(t, `per_user_limit: 5, pools: [{pool_id: hall, capacity: 3}], tickets: [
		{ticket_id: t, capacity: 100}, {ticket_id: few, capacity: 1}, {ticket_id: pair, draws: [{pool_id: hall, units: 2}]},
		{ticket_id: small, capacity: 100, max_per_order: 1}, {ticket_id: once, capacity: 100, per_user_limit: 1},
		{ticket_id: soon, capacity: 100, sale_start_time: 2027-04-01T00:00:00Z},
		{ticket_id: over, capacity: 100, sale_end_time: 2027-02-01T00:00:00Z}]`)
	for i, tt := range []struct {
		basket, want string
		waits        bool
	}{
		{"few=2", "SOLD_OUT", true},
		{"pair=2", "SOLD_OUT", true},
		{"t=1 few=2", "SOLD_OUT", true},
		{"soon=1", "SALE_NOT_STARTED", true},
		{"small=2", "ORDER_LIMIT", false},
		{"once=2", "USER_LIMIT", false},
		{"t=6", "USER_LIMIT", false},
		{"over=1", "SALE_ENDED", false},
		{"soon=1 over=1", "SALE_NOT_STARTED", false},
	} {
		id := fmt.Sprint("o", i)
		assert.Equal(t, tt.want, q.reserve(q.a, id, tt.basket), tt.basket)
		q.submit(q.a, queueOrder(id+"-waits", tt.basket, time.Hour))
		q.submit(q.b, queueOrder(id, tt.basket, 0))
		assert.Equal(t, tt.want, q.result(id), tt.basket)
		if tt.waits {
			tt.want = "QUEUED"
		}
		assert.Equal(t, tt.want, q.outcome(id+"-waits"), tt.basket)
	}

	sale := queueOrder("sale", "t=2 pair=1", 0)
	sale.Confirm = true
	assert.Nil(t, q.submit(q.a, sale).GetExpireTime())
	sold := q.b.Await("e", "sale", queueConfirmed)
	assert.EqualValues(t, 2, sold.GetVersion())
	assert.Equal(t, queueStart, sold.GetConfirmTime().AsTime())
	assert.Equal(t, servertest.Balance{Released: 100, Available: 98, Sold: 2}, q.a.Balance("e", "t"))
	assert.Equal(t, servertest.Balance{Released: 3, Available: 1, Sold: 2}, q.a.Balance("e", "hall"))

	q.pause(true)
	q.submit(q.b, queueOrder("paused", "t=1", 0))
	assert.Equal(t, "SALE_PAUSED", q.result("paused"))
}

func TestQueueKeepsAUsersLimitWithinOneTurn(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "per_user_limit: 2, "+queueOneTicket(10))
	release := q.holdDrain()
	for i := range 4 {
		req := queueOrder(fmt.Sprint("o", i), "t=1", time.Hour)
		req.UserId = "greedy"
		q.submit(q.either(i), req)
	}
	release()
	for i, want := range []string{"HELD", "HELD", "USER_LIMIT", "USER_LIMIT"} {
		assert.Equal(t, want, q.result(fmt.Sprint("o", i)))
	}
}

func TestQueueRefusesBadInput(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(1))
	for _, tt := range []struct {
		reason, field string
		edit          func(*pb.SubmitRequest)
	}{
		{"INVALID_FIELD", "event_id", func(r *pb.SubmitRequest) { r.EventId = "" }},
		{"INVALID_FIELD", "reservation_id", func(r *pb.SubmitRequest) { r.ReservationId = " o" }},
		{"INVALID_FIELD", "user_id", func(r *pb.SubmitRequest) { r.UserId = "" }},
		{"INVALID_FIELD", "items", func(r *pb.SubmitRequest) { r.Items = nil }},
		{"INVALID_FIELD", "items[0].quantity", func(r *pb.SubmitRequest) { r.Items = queueItems("t=0") }},
		{"INVALID_FIELD", "hold_ttl", func(r *pb.SubmitRequest) { r.HoldTtl = durationpb.New(-1) }},
		{"INVALID_FIELD", "wait_ttl", func(r *pb.SubmitRequest) { r.WaitTtl = durationpb.New(-1) }},
		{"INVALID_FIELD", "wait_ttl", func(r *pb.SubmitRequest) { r.WaitTtl = durationpb.New(367 * 24 * time.Hour) }},
		{"INVALID_FIELD", "wait_ttl", func(r *pb.SubmitRequest) { r.Confirm = true }},
		{"EVENT_NOT_FOUND", "", func(r *pb.SubmitRequest) { r.EventId = "other" }},
		{"TICKET_NOT_FOUND", "", func(r *pb.SubmitRequest) { r.Items = queueItems("other=1") }},
	} {
		req := queueOrder("o", "t=1", time.Hour)
		tt.edit(req)
		_, err := q.a.Submit(q.ctx, req)
		assert.Equal(t, tt.reason, servertest.Reason(err), req)
		assert.Equal(t, tt.field, servertest.Field(err), req)
	}
	assert.Zero(t, q.count("reservations"))
}

func TestQueueSharesIdsWithReserve(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "max_queued: 2, tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 0}]")
	q.hold("held", "t=1")
	q.submit(q.a, queueOrder("rejected", "t=1", 0))
	q.result("rejected")
	q.wait("queued", "t=1")
	q.wait("filler", "t=1") // a full line must not hide a replay

	for id, want := range map[string]string{"held": "HELD", "rejected": "SOLD_OUT", "queued": "QUEUED"} {
		submitted, err := q.b.Submit(q.ctx, queueOrder(id, "t=1", time.Minute))
		require.NoError(t, err)
		assert.True(t, submitted.GetReplayed())
		assert.Equal(t, want, queueOutcome(submitted.GetReservation()))

		reserved, err := q.b.Reserve(q.ctx, &pb.ReserveRequest{EventId: "e", ReservationId: id, UserId: "user-" + id, Items: queueItems("t=1")})
		require.NoError(t, err)
		assert.True(t, reserved.GetReplayed())
		assert.Equal(t, want, queueOutcome(reserved.GetReservation()))

		for _, edit := range []func(*pb.SubmitRequest){
			func(r *pb.SubmitRequest) { r.UserId = "other" },
			func(r *pb.SubmitRequest) { r.Items = queueItems("t=2") },
			func(r *pb.SubmitRequest) { r.Items = queueItems("u=1") },
			func(r *pb.SubmitRequest) { r.Confirm = true },
		} {
			req := queueOrder(id, "t=1", 0)
			edit(req)
			assert.Equal(t, "ID_REUSED", q.try(q.a, req), req)
			_, err := q.a.Reserve(q.ctx, &pb.ReserveRequest{
				EventId: "e", ReservationId: id, UserId: req.GetUserId(), Items: req.GetItems(), Confirm: req.GetConfirm(),
			})
			assert.Equal(t, "ID_REUSED", servertest.Reason(err), req)
		}
	}
	assert.Equal(t, queueStart.Add(queueLongWait), q.a.Get("e", "queued").GetExpireTime().AsTime(), "a replay keeps the first wait")

	_, err := q.a.Cancel(q.ctx, &pb.CancelRequest{EventId: "e", ReservationId: "abandoned", AllowMissing: true})
	require.NoError(t, err)
	assert.Equal(t, "ALREADY_CANCELLED", q.try(q.b, queueOrder("abandoned", "t=1", 0)))
}

func TestQueueTakesOnceForTwinsOfSubmitAndReserve(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(1000))
	assert.Equal(t, map[string]int{servertest.OK: 400}, queueMany(400, func(i int) string {
		id := fmt.Sprint("o", i/4)
		if i%4 < 2 {
			return q.reserve(q.either(i), id, "t=1")
		}
		return q.try(q.either(i), queueOrder(id, "t=1", 0))
	}))
	q.awaitCount(0, "queue")
	assert.Equal(t, servertest.Balance{Released: 1000, Available: 900, Held: 100}, q.a.Balance("e", "t"))
}

func TestQueueStateTable(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(0))
	q.wait("queued", "t=1")
	q.settle("rejected")

	for id, want := range map[string]string{"queued": "CANCELLED", "rejected": "SOLD_OUT"} {
		for _, reacquire := range []bool{false, true} {
			_, err := q.b.Confirm(q.ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: id, Reacquire: reacquire})
			assert.Equal(t, "NOT_HELD", servertest.Reason(err), id)
		}
		_, err := q.b.Extend(q.ctx, &pb.ExtendRequest{EventId: "e", ReservationId: id})
		assert.Equal(t, "NOT_HELD", servertest.Reason(err), id)
		_, err = q.b.ReturnTickets(q.ctx, &pb.ReturnTicketsRequest{EventId: "e", ReservationId: id, ReturnId: "r", All: true})
		assert.Equal(t, "NOT_CONFIRMED", servertest.Reason(err), id)

		for range 2 {
			resp, err := q.b.Cancel(q.ctx, &pb.CancelRequest{EventId: "e", ReservationId: id})
			require.NoError(t, err)
			assert.Equal(t, want, queueOutcome(resp.GetReservation()))
			assert.EqualValues(t, 2, resp.GetReservation().GetVersion())
			assert.Nil(t, resp.GetReservation().GetExpireTime())
		}
	}
	assert.Zero(t, q.count("queue"))
}

func TestQueueCancelBeatsADrainThatHasDecided(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(1))
	caught, release := q.block(1000, "INSERT INTO reservations", "UPDATE stock")
	q.wait("first", "t=1")
	q.wait("second", "t=1")
	q.await(caught)
	q.cancel(q.b, "first")
	release()
	assert.Equal(t, "HELD", q.result("second"))
	assert.Equal(t, "CANCELLED", q.outcome("first"))
}

func TestQueueCancelsRaceTheDrain(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(1000))
	results := queueMany(400, func(i int) string {
		req := queueOrder(fmt.Sprint("o", i), "t=1", 0)
		req.Confirm = i%2 == 0
		if result := q.try(q.either(i/2), req); result != servertest.OK {
			return result
		}
		_, err := q.either(i/4).Cancel(q.ctx, &pb.CancelRequest{EventId: "e", ReservationId: req.GetReservationId()})
		return servertest.Reason(err)
	})
	sold := results["ALREADY_CONFIRMED"]
	assert.Equal(t, 400, results[servertest.OK]+sold, results)
	assert.Equal(t, 400-sold, q.count("reservations WHERE state = 'CANCELLED'"))
	assert.Equal(t, servertest.Balance{Released: 1000, Available: int64(1000 - sold), Sold: int64(sold)}, q.a.Balance("e", "t"))
}

func TestQueueDepthIsBounded(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "max_queued: 5, max_queued_per_user: 3, "+queueOneTicket(0))
	greedy := func(i int) *pb.SubmitRequest {
		req := queueOrder(fmt.Sprint("g", i), "t=1", time.Hour)
		req.UserId = "greedy"
		return req
	}
	full := func(req *pb.SubmitRequest, scope, limit string) {
		_, err := q.b.Submit(q.ctx, req)
		require.Equal(t, "QUEUE_FULL", servertest.Reason(err))
		assert.Equal(t, codes.ResourceExhausted, status.Code(err))
		assert.Equal(t, map[string]string{"scope": scope, "limit": limit}, servertest.Info(err).GetMetadata())
		assert.IsType(t, &errdetails.RetryInfo{}, status.Convert(err).Details()[1])
	}

	assert.Equal(t, map[string]int{servertest.OK: 3, "QUEUE_FULL": 37}, queueMany(40, func(i int) string { return q.try(q.either(i), greedy(i)) }))
	full(greedy(40), "user", "3")
	q.wait("fourth", "t=1")
	q.wait("fifth", "t=1")
	full(queueOrder("sixth", "t=1", 0), "event", "5")
	assert.Equal(t, 5, q.count("reservations"), "a refusal stores nothing")

	// However an order leaves the line, it makes room.
	q.cancel(q.a, "fifth")
	q.wait("sixth", "t=1")
	q.Proxy.Advance(time.Hour)
	q.awaitCount(2, "queue")
	for i := range 3 {
		q.submit(q.a, greedy(50+i))
	}
}

func TestQueueDepthHoldsInARush(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "max_queued: 100, "+queueOneTicket(0))
	results := queueMany(600, func(i int) string { return q.try(q.either(i), queueOrder(fmt.Sprint("o", i), "t=1", time.Hour)) })
	accepted := results[servertest.OK]
	assert.Equal(t, 600-accepted, results["QUEUE_FULL"])
	assert.Equal(t, accepted, q.count("queue"))
	assert.GreaterOrEqual(t, accepted, 100)
	assert.Less(t, accepted, 100+50, "only calls in flight together can pass the bound")
}

func TestQueueHoldCountsFromItsTurn(t *testing.T) {
	t.Parallel()
	const settings = "hold_ttl: 10m, max_hold_ttl: 1h, "
	q := queueSale(t, settings+queueOneTicket(0))
	asked := map[string]time.Duration{"default": 0, "short": 5 * time.Minute, "long": 9 * time.Hour}
	for id, ttl := range asked {
		req := queueOrder(id, "t=1", queueLongWait)
		req.HoldTtl = durationpb.New(ttl)
		q.submit(q.a, req)
	}
	turn := queueStart.Add(5 * time.Hour)
	q.Proxy.SetClock(turn)
	q.apply(settings + queueOneTicket(3))
	for id, want := range map[string]time.Duration{"default": 10 * time.Minute, "short": 5 * time.Minute, "long": time.Hour} {
		held := q.b.Await("e", id, queueHeld)
		assert.Equal(t, turn.Add(want), held.GetExpireTime().AsTime(), id)
		assert.Equal(t, queueStart, held.GetCreateTime().AsTime(), id)
	}

	q.Proxy.Advance(5 * time.Minute)
	for _, tt := range []struct{ ttl, want time.Duration }{{20 * time.Minute, 25 * time.Minute}, {9 * time.Hour, time.Hour}} {
		resp, err := q.b.Extend(q.ctx, &pb.ExtendRequest{EventId: "e", ReservationId: "default", HoldTtl: durationpb.New(tt.ttl)})
		require.NoError(t, err)
		assert.Equal(t, turn.Add(tt.want), resp.GetReservation().GetExpireTime().AsTime())
	}
	q.b.Await("e", "short", queueExpired)
}
