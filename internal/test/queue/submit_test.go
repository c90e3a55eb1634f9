package queue_test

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

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestQueueServesInArrivalOrder(t *testing.T) {
	t.Parallel()
	for name, tick := range map[string]func(*harness.Cluster){
		"running clock":  func(c *harness.Cluster) { c.Proxy.SetClock(time.Time{}) },
		"frozen clock":   func(*harness.Cluster) {},
		"clock set back": func(c *harness.Cluster) { c.Proxy.Advance(-time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartAt(t, noon, harness.OneTicket(10))
			serving := c.Proxy.Hold(t, front)
			id := func(i int) string { return fmt.Sprint("o", 99-i) } // keys run against arrival
			for i := range 20 {
				tick(c)
				// Waiters and others are stored apart, yet are in one queue.
				c.Either(i).MustSubmit(harness.Order(id(i), "t=1", []time.Duration{0, 0, time.Hour}[i%3]))
			}
			serving.Release()
			c.AwaitCount(3, "queue")
			for i := range 20 {
				want := []string{"SOLD_OUT", "SOLD_OUT", "QUEUED"}[i%3]
				if i < 10 {
					want = "HELD"
				}
				assert.Equal(t, want, c.B.Outcome(id(i)), "arrival %d", i)
			}
		})
	}
}

func TestQueueAppliesTheRulesOfReserve(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, `per_user_limit: 5
pools: [{pool_id: hall, capacity: 3}]
tickets: [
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
		assert.Equal(t, tt.want, c.A.Hold(id, id, tt.basket), tt.basket)
		c.A.MustSubmit(harness.Order(id+"-waits", tt.basket, time.Hour))
		c.B.MustSubmit(harness.Order(id, tt.basket, 0))
		assert.Equal(t, tt.want, c.AwaitOutcome(id), tt.basket)
		if tt.waits {
			tt.want = "QUEUED"
		}
		assert.Equal(t, tt.want, c.B.Outcome(id+"-waits"), tt.basket)
	}

	sale := harness.Order("sale", "t=2 pair=1", 0)
	sale.Confirm = true
	assert.Nil(t, c.A.MustSubmit(sale).GetExpireTime())
	sold := c.B.Await("sale", harness.Confirmed)
	assert.EqualValues(t, 2, sold.GetVersion())
	assert.Equal(t, noon, sold.GetConfirmTime().AsTime())
	c.A.AssertBalance("t", harness.Balance{Released: 100, Available: 98, Sold: 2})
	c.A.AssertBalance("hall", harness.Balance{Released: 3, Available: 1, Sold: 2})

	c.A.Pause()
	c.B.MustSubmit(harness.Order("paused", "t=1", 0))
	assert.Equal(t, "SALE_PAUSED", c.AwaitOutcome("paused"))
}

func TestQueueKeepsAUsersLimitWithinOneBatch(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "per_user_limit: 2\n"+harness.OneTicket(10))
	serving := c.Proxy.Hold(t, front)
	for i := range 4 {
		req := harness.Order(fmt.Sprint("o", i), "t=1", time.Hour)
		req.UserId = "greedy"
		c.Either(i).MustSubmit(req)
	}
	serving.Release()
	for i, want := range []string{"HELD", "HELD", "USER_LIMIT", "USER_LIMIT"} {
		assert.Equal(t, want, c.AwaitOutcome(fmt.Sprint("o", i)))
	}
}

func TestQueueRefusesBadInput(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(1))
	for _, tt := range []struct {
		reason, field string
		edit          func(*pb.SubmitRequest)
	}{
		{"INVALID_FIELD", "event_id", func(r *pb.SubmitRequest) { r.EventId = "" }},
		{"INVALID_FIELD", "reservation_id", func(r *pb.SubmitRequest) { r.ReservationId = " o" }},
		{"INVALID_FIELD", "user_id", func(r *pb.SubmitRequest) { r.UserId = "" }},
		{"INVALID_FIELD", "items", func(r *pb.SubmitRequest) { r.Items = nil }},
		{"INVALID_FIELD", "items[0].quantity", func(r *pb.SubmitRequest) { r.Items = harness.Items("t=0") }},
		{"INVALID_FIELD", "hold_ttl", func(r *pb.SubmitRequest) { r.HoldTtl = durationpb.New(-1) }},
		{"INVALID_FIELD", "wait_ttl", func(r *pb.SubmitRequest) { r.WaitTtl = durationpb.New(-1) }},
		{"INVALID_FIELD", "wait_ttl", func(r *pb.SubmitRequest) { r.WaitTtl = durationpb.New(367 * 24 * time.Hour) }},
		{"INVALID_FIELD", "wait_ttl", func(r *pb.SubmitRequest) { r.Confirm = true }},
		{"EVENT_NOT_FOUND", "", func(r *pb.SubmitRequest) { r.EventId = "other" }},
		{"TICKET_NOT_FOUND", "", func(r *pb.SubmitRequest) { r.Items = harness.Items("other=1") }},
	} {
		req := harness.Order("o", "t=1", time.Hour)
		tt.edit(req)
		_, err := c.A.Stock.Submit(t.Context(), req)
		assert.Equal(t, tt.reason, harness.Reason(err), req)
		assert.Equal(t, tt.field, harness.Field(err), req)
	}
	assert.Zero(t, c.Count("reservations"))
}

func TestQueueSharesIdsWithReserve(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "max_queued: 2\ntickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 0}]")
	c.A.MustHold("held", "t=1")
	c.A.MustSubmit(harness.Order("rejected", "t=1", 0))
	c.AwaitOutcome("rejected")
	c.A.MustQueue("queued", "t=1")
	c.A.MustQueue("filler", "t=1") // a full queue must not hide a replay

	for id, want := range map[string]string{"held": "HELD", "rejected": "SOLD_OUT", "queued": "QUEUED"} {
		submitted, err := c.B.Stock.Submit(t.Context(), harness.Order(id, "t=1", time.Minute))
		require.NoError(t, err)
		assert.True(t, submitted.GetReplayed())
		assert.Equal(t, want, harness.Outcome(submitted.GetReservation()))

		reserved, err := c.B.Stock.Reserve(t.Context(), &pb.ReserveRequest{
			EventId: "e", ReservationId: id, UserId: id, Items: harness.Items("t=1"),
		})
		require.NoError(t, err)
		assert.True(t, reserved.GetReplayed())
		assert.Equal(t, want, harness.Outcome(reserved.GetReservation()))

		for _, edit := range []func(*pb.SubmitRequest){
			func(r *pb.SubmitRequest) { r.UserId = "other" },
			func(r *pb.SubmitRequest) { r.Items = harness.Items("t=2") },
			func(r *pb.SubmitRequest) { r.Items = harness.Items("u=1") },
			func(r *pb.SubmitRequest) { r.Confirm = true },
		} {
			req := harness.Order(id, "t=1", 0)
			edit(req)
			assert.Equal(t, "ID_REUSED", c.A.Submit(req), req)
			_, err := c.A.Stock.Reserve(t.Context(), &pb.ReserveRequest{
				EventId: "e", ReservationId: id, UserId: req.GetUserId(), Items: req.GetItems(), Confirm: req.GetConfirm(),
			})
			assert.Equal(t, "ID_REUSED", harness.Reason(err), req)
		}
	}
	assert.Equal(t, noon.Add(harness.LongWait), c.A.Get("queued").GetExpireTime().AsTime(), "a replay keeps the first wait")

	require.Equal(t, "OK", c.A.Abandon("abandoned"))
	assert.Equal(t, "ALREADY_CANCELLED", c.B.Submit(harness.Order("abandoned", "t=1", 0)))
}

func TestQueueTakesOnceForTwinsOfSubmitAndReserve(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(1000))
	assert.Equal(t, map[string]int{"OK": 400}, harness.RushGently(400, func(i int) string {
		id := fmt.Sprint("o", i/4)
		if i%4 < 2 {
			return c.Either(i).Hold(id, id, "t=1")
		}
		return c.Either(i).Submit(harness.Order(id, "t=1", 0))
	}))
	c.AwaitCount(0, "queue")
	c.A.AssertBalance("t", harness.Balance{Released: 1000, Available: 900, Held: 100})
}

func TestQueueStateTable(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(0))
	c.A.MustQueue("queued", "t=1")
	settle(c, "rejected")

	for id, want := range map[string]string{"queued": "CANCELLED", "rejected": "SOLD_OUT"} {
		for _, reacquire := range []bool{false, true} {
			_, err := c.B.Stock.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "e", ReservationId: id, Reacquire: reacquire})
			assert.Equal(t, "NOT_HELD", harness.Reason(err), id)
		}
		_, err := c.B.Stock.Extend(t.Context(), &pb.ExtendRequest{EventId: "e", ReservationId: id})
		assert.Equal(t, "NOT_HELD", harness.Reason(err), id)
		_, err = c.B.Stock.ReturnTickets(t.Context(), &pb.ReturnTicketsRequest{EventId: "e", ReservationId: id, ReturnId: "r", All: true})
		assert.Equal(t, "NOT_CONFIRMED", harness.Reason(err), id)

		for range 2 {
			resp, err := c.B.Stock.Cancel(t.Context(), &pb.CancelRequest{EventId: "e", ReservationId: id})
			require.NoError(t, err)
			assert.Equal(t, want, harness.Outcome(resp.GetReservation()))
			assert.EqualValues(t, 2, resp.GetReservation().GetVersion())
			assert.Nil(t, resp.GetReservation().GetExpireTime())
		}
	}
	assert.Zero(t, c.Count("queue"))
}

func TestQueueCancelBeatsABatchThatHasDecided(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(1))
	serving := c.Proxy.Hold(t, dbtest.Every(tag.PurchaseWrite).With("first", "HELD"))
	c.A.MustQueue("first", "t=1")
	c.A.MustQueue("second", "t=1")
	serving.Await(1)
	c.B.MustCancel("first")
	serving.Release()
	assert.Equal(t, "HELD", c.AwaitOutcome("second"))
	assert.Equal(t, "CANCELLED", c.B.Outcome("first"))
}

func TestQueueCancelsRaceItsServing(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(1000))
	results := harness.RushGently(400, func(i int) string {
		req := harness.Order(fmt.Sprint("o", i), "t=1", 0)
		req.Confirm = i%2 == 0
		if result := c.Either(i / 2).Submit(req); result != "OK" {
			return result
		}
		return c.Either(i / 4).Cancel(req.GetReservationId())
	})
	sold := results["ALREADY_CONFIRMED"]
	assert.Equal(t, 400, results["OK"]+sold, results)
	assert.Equal(t, 400-sold, c.Count("reservations WHERE state = 'CANCELLED'"))
	c.A.AssertBalance("t", harness.Balance{Released: 1000, Available: int64(1000 - sold), Sold: int64(sold)})
}

func TestQueueDepthIsBounded(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "max_queued: 5\nmax_queued_per_user: 3\n"+harness.OneTicket(0))
	greedy := func(i int) *pb.SubmitRequest {
		req := harness.Order(fmt.Sprint("g", i), "t=1", time.Hour)
		req.UserId = "greedy"
		return req
	}
	full := func(req *pb.SubmitRequest, scope, limit string) {
		_, err := c.B.Stock.Submit(t.Context(), req)
		require.Equal(t, "QUEUE_FULL", harness.Reason(err))
		assert.Equal(t, codes.ResourceExhausted, status.Code(err))
		assert.Equal(t, map[string]string{"scope": scope, "limit": limit}, harness.Info(err).GetMetadata())
		assert.IsType(t, &errdetails.RetryInfo{}, status.Convert(err).Details()[1])
	}

	assert.Equal(t, map[string]int{"OK": 3, "QUEUE_FULL": 37}, harness.RushGently(40, func(i int) string {
		return c.Either(i).Submit(greedy(i))
	}))
	full(greedy(40), "user", "3")
	c.A.MustQueue("fourth", "t=1")
	c.A.MustQueue("fifth", "t=1")
	full(harness.Order("sixth", "t=1", 0), "event", "5")
	assert.Equal(t, 5, c.Count("reservations"), "a refusal stores nothing")

	// However an order leaves the queue, it makes room.
	c.A.MustCancel("fifth")
	c.A.MustQueue("sixth", "t=1")
	c.Proxy.Advance(time.Hour)
	c.AwaitCount(2, "queue")
	for i := range 3 {
		c.A.MustSubmit(greedy(50 + i))
	}
}

func TestQueueDepthHoldsInARush(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "max_queued: 100\n"+harness.OneTicket(0))
	results := harness.RushGently(600, func(i int) string {
		return c.Either(i).Submit(harness.Order(fmt.Sprint("o", i), "t=1", time.Hour))
	})
	accepted := results["OK"]
	assert.Equal(t, 600-accepted, results["QUEUE_FULL"])
	assert.Equal(t, accepted, c.Count("queue"))
	assert.GreaterOrEqual(t, accepted, 100)
	assert.Less(t, accepted, 100+50, "only calls in flight together can pass the bound")
}

func TestQueueHoldCountsFromWhenItIsServed(t *testing.T) {
	t.Parallel()
	const settings = "hold_ttl: 10m\nmax_hold_ttl: 1h\n"
	c := harness.StartAt(t, noon, settings+harness.OneTicket(0))
	asked := map[string]time.Duration{"default": 0, "short": 5 * time.Minute, "long": 9 * time.Hour}
	for id, ttl := range asked {
		req := harness.Order(id, "t=1", harness.LongWait)
		req.HoldTtl = durationpb.New(ttl)
		c.A.MustSubmit(req)
	}
	served := noon.Add(5 * time.Hour)
	c.Proxy.SetClock(served)
	c.A.Apply(settings + harness.OneTicket(3))
	for id, want := range map[string]time.Duration{"default": 10 * time.Minute, "short": 5 * time.Minute, "long": time.Hour} {
		held := c.B.Await(id, harness.Held)
		assert.Equal(t, served.Add(want), held.GetExpireTime().AsTime(), id)
		assert.Equal(t, noon, held.GetCreateTime().AsTime(), id)
	}

	c.Proxy.Advance(5 * time.Minute)
	for _, tt := range []struct{ ttl, want time.Duration }{{20 * time.Minute, 25 * time.Minute}, {9 * time.Hour, time.Hour}} {
		resp, err := c.B.Stock.Extend(t.Context(), &pb.ExtendRequest{
			EventId: "e", ReservationId: "default", HoldTtl: durationpb.New(tt.ttl),
		})
		require.NoError(t, err)
		assert.Equal(t, served.Add(tt.want), resp.GetReservation().GetExpireTime().AsTime())
	}
	c.B.Await("short", harness.Expired)
}
