package hot_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestHotWithoutRedis(t *testing.T) {
	t.Parallel()
	a := harness.New(t).Replica()
	a.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10, hot: true}]}")
	assert.Equal(t, "QUEUED", submit(a, saleOrder("o", "u", 1)))
	awaitState(a, "o", "CONFIRMED")
	assert.Nil(t, stockOf(a).GetHotShare())
	assert.Equal(t, [2]int64{9, 0}, split(a))
	assert.Len(t, actionsOf(a), 1)
}

func TestHotSmallerOrderWins(t *testing.T) {
	t.Parallel()
	a := harness.NewWithRedis(t).Replica()
	markHot(a, "capacity: 2, hot_share_percent: 100")
	assert.Equal(t, map[string]int{"3 SOLD_OUT": 10, "2 CONFIRMED": 1}, harness.Rush(11, func(i int) string {
		quantity := 3 - int64(i/10)
		return fmt.Sprint(quantity, " ", submitAndWait(a, saleOrder(fmt.Sprint(i), fmt.Sprint(i), quantity)))
	}))
}

func TestHotOneUserCannotDrainTheCount(t *testing.T) {
	t.Parallel()
	a := harness.NewWithRedis(t).Replica()
	markHot(a, "capacity: 10, per_user_limit: 1", "max_queued_per_user: 100")
	assert.Equal(t, map[string]int{"CONFIRMED": 1, "USER_LIMIT": 99}, harness.Rush(100, func(i int) string {
		return submitAndWait(a, saleOrder(fmt.Sprint("greedy", i), "greedy", 1))
	}))
	assert.Equal(t, map[string]int{"CONFIRMED": 9}, harness.Rush(9, func(i int) string {
		return submitAndWait(a, saleOrder(fmt.Sprint(i), fmt.Sprint(i), 1))
	}))
}

func TestHotLastUnitSells(t *testing.T) {
	t.Parallel()
	for name, buy := range map[string]func(a *harness.Replica, id string, n int64) bool{
		"Reserve": func(a *harness.Replica, id string, n int64) bool { return a.Buy(id, id, fmt.Sprint("t=", n)) == "OK" },
		"Submit": func(a *harness.Replica, id string, n int64) bool {
			return submitAndWait(a, saleOrder(id, id, n)) == "CONFIRMED"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := harness.NewWithRedis(t).Replica()
			markHot(a, "capacity: 10, shard_count: 2, hot_share_percent: 50")
			require.True(t, buy(a, "more than either part", 7))
			require.True(t, buy(a, "two", 2))
			require.True(t, buy(a, "last", 1))
			assert.Equal(t, "SOLD_OUT", submitAndWait(a, saleOrder("late", "late", 1)))

			assert.True(t, buy(a, "last", 1), "a repeat is not sold out")
			assert.Equal(t, "CONFIRMED", submitAndWait(a, saleOrder("last", "last", 1)))
			a.AssertBalance("t", harness.Balance{Released: 10, Sold: 10})
			awaitRedisCount(a, 0)
		})
	}
}

func TestHotAcceptedState(t *testing.T) {
	t.Parallel()
	a, link := linkedReplica(harness.NewWithRedis(t))
	ctx := t.Context()
	markHot(a, "capacity: 1000")
	link.stopWrites()
	kept, cancelled, abandoned := accept(a).GetReservationId(), accept(a).GetReservationId(), accept(a).GetReservationId()
	awaitState(a, kept, "ACCEPTED")

	_, reason := untilFound(t, func() (any, error) {
		return a.Stock.Confirm(ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: kept})
	})
	assert.Equal(t, "NOT_HELD", reason)
	_, reason = untilFound(t, func() (any, error) { return a.Stock.Extend(ctx, &pb.ExtendRequest{EventId: "e", ReservationId: kept}) })
	assert.Equal(t, "NOT_HELD", reason)
	_, reason = untilFound(t, func() (any, error) {
		return a.Stock.ReturnTickets(ctx, &pb.ReturnTicketsRequest{EventId: "e", ReservationId: kept, ReturnId: "r", All: true})
	})
	assert.Equal(t, "NOT_CONFIRMED", reason)
	for id, allowMissing := range map[string]bool{cancelled: false, abandoned: true} {
		resp, _ := untilFound(t, func() (*pb.CancelResponse, error) {
			return a.Stock.Cancel(ctx, &pb.CancelRequest{EventId: "e", ReservationId: id, AllowMissing: allowMissing})
		})
		assert.Equal(t, "CANCELLED", harness.Outcome(resp.GetReservation()))
	}
	assert.Equal(t, "RESERVATION_NOT_FOUND", poll(a, "unknown"))
	a.AssertBalance("t", harness.Balance{Released: 1000, Available: 1000})

	watch := watchAccepted(a, kept)
	link.resumeWrites()
	if resp, err := watch.Recv(); harness.Reason(err) != "RESERVATION_NOT_FOUND" { // which a slow Redis may cause
		assert.Equal(t, "HELD", harness.Outcome(resp.GetReservation()), err)
	}
	awaitState(a, kept, "HELD")
	awaitRedisCount(a, 899)
	awaitState(a, cancelled, "CANCELLED")
	awaitState(a, abandoned, "CANCELLED")
	assert.Equal(t, [2]int64{100, 899}, split(a), "an accepted order takes from the share")
	assert.Equal(t, "OK", a.Hold("direct", "u", "t=1"))
	assert.Equal(t, [2]int64{99, 899}, split(a), "any other leaves it alone")
}

func TestHotRepeats(t *testing.T) {
	t.Parallel()
	a, link := linkedReplica(harness.NewWithRedis(t))
	markHot(a, "capacity: 1000")
	link.stopWrites()
	order := accept(a)
	id := order.GetReservationId()
	resp, err := a.Stock.Submit(t.Context(), order)
	require.NoError(t, err)
	assert.True(t, resp.GetReplayed() || harness.Outcome(resp.GetReservation()) == "QUEUED", "%v", resp)

	// A slow Redis lets the second order with an id reach MySQL first, so try until it doesn't.
	harness.Await(t, "ID_REUSED", func() bool {
		return submit(a, holdOrder(accept(a).GetReservationId(), "another user", 1)) == "ID_REUSED"
	})

	link.resumeWrites()
	awaitState(a, id, "HELD")
	assert.Equal(t, "HELD", submitAndWait(a, order))
	assert.Equal(t, "ID_REUSED", submit(a, holdOrder(id, order.GetUserId(), 2)))

	// Redis doesn't know the ids that went straight to MySQL.
	require.Equal(t, "OK", a.Hold("direct", "first", "t=1"))
	assert.Contains(t, []string{"ACCEPTED", "ID_REUSED"}, submit(a, holdOrder("direct", "second", 50)))
	awaitState(a, accept(a).GetReservationId(), "HELD") // so the log has passed it
	awaitState(a, "direct", "HELD")
	assert.Equal(t, "first", a.Get("direct").GetUserId())
	assert.Less(t, a.Balance("t").Held, int64(50))
}

func TestHotIntakeWhileMySQLIsFrozen(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a := c.Replica()
	markHot(a, "capacity: 1000")
	c.Proxy.Freeze()
	defer c.Proxy.Thaw()
	var orders, accepted []*pb.SubmitRequest
	harness.Await(t, "ten orders to be accepted", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second) // one that Redis missed waits for MySQL
		defer cancel()
		order := saleOrder(fmt.Sprint(len(orders)), fmt.Sprint(len(orders)), 2)
		orders = append(orders, order)
		if resp, err := a.Stock.Submit(ctx, order); err == nil {
			require.Equal(t, "ACCEPTED", harness.Outcome(resp.GetReservation()))
			accepted = append(accepted, order)
		}
		return len(accepted) == 10
	})
	awaitState(a, accepted[0].GetReservationId(), "ACCEPTED")

	c.Proxy.Thaw()
	for _, order := range accepted {
		awaitState(a, order.GetReservationId(), "CONFIRMED")
	}
	assert.Equal(t, map[string]int{"CONFIRMED": len(orders)}, harness.Rush(len(orders), func(i int) string {
		return submitAndWait(a, orders[i])
	}))
	assert.Equal(t, int64(2*len(orders)), a.Balance("t").Sold)
}

func TestHotCrashBeforeTheWrite(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a, link := linkedReplica(c)
	markHot(a, "capacity: 20")
	link.stopWrites()
	orphan := accept(a)
	awaitState(a, orphan.GetReservationId(), "ACCEPTED")
	assert.Zero(t, a.Balance("t").Held)
	a.Stop()

	b, link := linkedReplica(c)
	awaitState(b, orphan.GetReservationId(), "HELD")

	link.stopWrites()
	lost := accept(b)
	watch := watchAccepted(b, lost.GetReservationId())
	c.Redis.Kill()
	require.NoError(t, c.Redis.Restart(t.Context()))
	_, err := watch.Recv()
	assert.Equal(t, "RESERVATION_NOT_FOUND", harness.Reason(err))
	link.resumeWrites()
	assert.Equal(t, "HELD", submitAndWait(b, lost))
	assert.Equal(t, map[string]int{"CONFIRMED": 18, "SOLD_OUT": 7}, harness.Rush(25, func(i int) string {
		return submitAndWait(b, saleOrder(fmt.Sprint(i), fmt.Sprint(i), 1))
	}))
}

func willWait(order *pb.SubmitRequest) { order.WaitTtl = durationpb.New(time.Hour) }

func TestHotQueue(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a, link := linkedReplica(c)
	markHot(a, "capacity: 2")
	for _, id := range []string{"x", "y"} {
		require.Equal(t, "OK", a.Hold(id, id, "t=1"))
	}
	waiter := holdOrder("waiter", "waiter", 1)
	willWait(waiter)
	submit(a, waiter)
	awaitState(a, "waiter", "QUEUED")

	link.stopWrites()
	c.Redis.Do("HSET", redisKey(c, "counts"), "left:t", 1000)
	jumper, patient := accept(a).GetReservationId(), accept(a, willWait).GetReservationId()
	link.resumeWrites()
	a.MustCancel("x")
	awaitState(a, "waiter", "HELD")
	awaitState(a, jumper, "SOLD_OUT") // the stored reason, which a watch may not read
	awaitState(a, patient, "QUEUED")

	// New stock goes on the share, and to the queue all the same.
	markHot(a, "capacity: 3, hot_share_percent: 100")
	assert.Equal(t, "SOLD_OUT", submitAndWait(a, saleOrder("late", "late", 1)))
	awaitState(a, patient, "HELD")
}
