package server_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	st "github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestHotWithoutRedis(t *testing.T) {
	t.Parallel()
	a := hotStart(t, st.New(t), "")
	a.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 10, hot: true}]}")
	assert.Equal(t, "QUEUED", a.submit(hotSale("o", "u", 1)))
	a.awaitState("o", "CONFIRMED")
	assert.Nil(t, a.stock().GetHotShare())
	assert.Equal(t, [2]int64{9, 0}, a.split())
	assert.Len(t, a.history(), 1)
}

func TestHotSmallerOrderWins(t *testing.T) {
	t.Parallel()
	a := hotNewRig(t).replica()
	a.heat("capacity: 2, hot_share_percent: 100")
	assert.Equal(t, map[string]int{"3 SOLD_OUT": 10, "2 CONFIRMED": 1}, st.Rush(11, func(i int) string {
		quantity := 3 - int64(i/10)
		return fmt.Sprint(quantity, " ", a.buy(hotSale(fmt.Sprint(i), fmt.Sprint(i), quantity)))
	}))
}

func TestHotOneUserCannotDrainTheCount(t *testing.T) {
	t.Parallel()
	a := hotNewRig(t).replica()
	a.heat("capacity: 10, per_user_limit: 1", "max_queued_per_user: 100")
	assert.Equal(t, map[string]int{"CONFIRMED": 1, "USER_LIMIT": 99}, st.Rush(100, func(i int) string {
		return a.buy(hotSale(fmt.Sprint("greedy", i), "greedy", 1))
	}))
	assert.Equal(t, map[string]int{"CONFIRMED": 9}, st.Rush(9, func(i int) string {
		return a.buy(hotSale(fmt.Sprint(i), fmt.Sprint(i), 1))
	}))
}

func TestHotLastUnitSells(t *testing.T) {
	t.Parallel()
	for name, buy := range map[string]func(a *hotReplica, id string, n int64) bool{
		"Reserve": func(a *hotReplica, id string, n int64) bool { return a.Buy("e", id, id, st.Item("t", n)) == st.OK },
		"Submit":  func(a *hotReplica, id string, n int64) bool { return a.buy(hotSale(id, id, n)) == "CONFIRMED" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := hotNewRig(t).replica()
			a.heat("capacity: 10, shard_count: 2, hot_share_percent: 50")
			require.True(t, buy(a, "more than either part", 7))
			require.True(t, buy(a, "two", 2))
			require.True(t, buy(a, "last", 1))
			assert.Equal(t, "SOLD_OUT", a.buy(hotSale("late", "late", 1)))

			assert.True(t, buy(a, "last", 1), "a repeat is not sold out")
			assert.Equal(t, "CONFIRMED", a.buy(hotSale("last", "last", 1)))
			assert.Equal(t, st.Balance{Released: 10, Sold: 10}, a.Balance("e", "t"))
			a.awaitCount(0)
		})
	}
}

func TestHotAcceptedState(t *testing.T) {
	t.Parallel()
	a, ctx := hotNewRig(t).replica(), t.Context()
	a.heat("capacity: 1000")
	a.hold()
	kept, cancelled, abandoned := a.accept().GetReservationId(), a.accept().GetReservationId(), a.accept().GetReservationId()
	a.awaitState(kept, "ACCEPTED")

	_, reason := hotFound(t, func() (any, error) { return a.Confirm(ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: kept}) })
	assert.Equal(t, "NOT_HELD", reason)
	_, reason = hotFound(t, func() (any, error) { return a.Extend(ctx, &pb.ExtendRequest{EventId: "e", ReservationId: kept}) })
	assert.Equal(t, "NOT_HELD", reason)
	_, reason = hotFound(t, func() (any, error) {
		return a.ReturnTickets(ctx, &pb.ReturnTicketsRequest{EventId: "e", ReservationId: kept, ReturnId: "r", All: true})
	})
	assert.Equal(t, "NOT_CONFIRMED", reason)
	for id, allowMissing := range map[string]bool{cancelled: false, abandoned: true} {
		resp, _ := hotFound(t, func() (*pb.CancelResponse, error) {
			return a.Cancel(ctx, &pb.CancelRequest{EventId: "e", ReservationId: id, AllowMissing: allowMissing})
		})
		assert.Equal(t, "CANCELLED", hotState(resp.GetReservation()))
	}
	assert.Equal(t, "RESERVATION_NOT_FOUND", a.poll("unknown"))
	assert.Equal(t, st.Balance{Released: 1000, Available: 1000}, a.Balance("e", "t"))

	watch := a.watchAccepted(kept)
	a.held.Store(false)
	if resp, err := watch.Recv(); st.Reason(err) != "RESERVATION_NOT_FOUND" { // which a slow Redis may cause
		assert.Equal(t, "HELD", hotState(resp.GetReservation()), err)
	}
	a.awaitState(kept, "HELD")
	a.awaitCount(899)
	a.awaitState(cancelled, "CANCELLED")
	a.awaitState(abandoned, "CANCELLED")
	assert.Equal(t, [2]int64{100, 899}, a.split(), "an accepted order takes from the share")
	assert.Equal(t, st.OK, a.Hold("e", "direct", "u", st.Item("t", 1)))
	assert.Equal(t, [2]int64{99, 899}, a.split(), "any other leaves it alone")
}

func TestHotRepeats(t *testing.T) {
	t.Parallel()
	a := hotNewRig(t).replica()
	a.heat("capacity: 1000")
	a.hold()
	order := a.accept()
	id := order.GetReservationId()
	resp, err := a.Submit(t.Context(), order)
	require.NoError(t, err)
	assert.True(t, resp.GetReplayed() || hotState(resp.GetReservation()) == "QUEUED", "%v", resp)

	// A slow Redis lets the second order with an id reach MySQL first, so try until it doesn't.
	hotAwait(t, "ID_REUSED", func() bool {
		return a.submit(hotOrder(a.accept().GetReservationId(), "another user", 1)) == "ID_REUSED"
	})

	a.held.Store(false)
	a.awaitState(id, "HELD")
	assert.Equal(t, "HELD", a.buy(order))
	assert.Equal(t, "ID_REUSED", a.submit(hotOrder(id, order.GetUserId(), 2)))

	// Redis doesn't know the ids that went straight to MySQL.
	require.Equal(t, st.OK, a.Hold("e", "direct", "first", st.Item("t", 1)))
	assert.Contains(t, []string{"ACCEPTED", "ID_REUSED"}, a.submit(hotOrder("direct", "second", 50)))
	a.awaitState(a.accept().GetReservationId(), "HELD") // so the log has passed it
	a.awaitState("direct", "HELD")
	assert.Equal(t, "first", a.Get("e", "direct").GetUserId())
	assert.Less(t, a.Balance("e", "t").Held, int64(50))
}

func TestHotIntakeWhileMySQLIsFrozen(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a := r.replica()
	a.heat("capacity: 1000")
	r.Proxy.Freeze()
	defer r.Proxy.Thaw()
	var orders, accepted []*pb.SubmitRequest
	hotAwait(t, "ten orders to be accepted", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second) // one that Redis missed waits for MySQL
		defer cancel()
		order := hotSale(fmt.Sprint(len(orders)), fmt.Sprint(len(orders)), 2)
		orders = append(orders, order)
		if resp, err := a.Submit(ctx, order); err == nil {
			require.Equal(t, "ACCEPTED", hotState(resp.GetReservation()))
			accepted = append(accepted, order)
		}
		return len(accepted) == 10
	})
	a.awaitState(accepted[0].GetReservationId(), "ACCEPTED")

	r.Proxy.Thaw()
	for _, order := range accepted {
		a.awaitState(order.GetReservationId(), "CONFIRMED")
	}
	assert.Equal(t, map[string]int{"CONFIRMED": len(orders)}, st.Rush(len(orders), func(i int) string { return a.buy(orders[i]) }))
	assert.Equal(t, int64(2*len(orders)), a.Balance("e", "t").Sold)
}

func TestHotCrashBeforeTheWrite(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a := r.replica()
	a.heat("capacity: 20")
	a.hold()
	orphan := a.accept()
	a.awaitState(orphan.GetReservationId(), "ACCEPTED")
	assert.Zero(t, a.Balance("e", "t").Held)
	a.Stop()

	b := r.replica()
	b.awaitState(orphan.GetReservationId(), "HELD")

	b.hold()
	lost := b.accept()
	watch := b.watchAccepted(lost.GetReservationId())
	r.server.Kill()
	require.NoError(t, r.server.Restart(t.Context()))
	_, err := watch.Recv()
	assert.Equal(t, "RESERVATION_NOT_FOUND", st.Reason(err))
	b.held.Store(false)
	assert.Equal(t, "HELD", b.buy(lost))
	assert.Equal(t, map[string]int{"CONFIRMED": 18, "SOLD_OUT": 7}, st.Rush(25, func(i int) string {
		return b.buy(hotSale(fmt.Sprint(i), fmt.Sprint(i), 1))
	}))
}

func hotWait(order *pb.SubmitRequest) { order.WaitTtl = durationpb.New(time.Hour) }

func TestHotWaitingList(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a, ctx := r.replica(), t.Context()
	a.heat("capacity: 2")
	for _, id := range []string{"x", "y"} {
		require.Equal(t, st.OK, a.Hold("e", id, id, st.Item("t", 1)))
	}
	waiter := hotOrder("waiter", "waiter", 1)
	hotWait(waiter)
	a.submit(waiter)
	a.awaitState("waiter", "QUEUED")

	a.hold()
	r.do("HSET", r.key("counts"), "left:t", 1000)
	jumper, patient := a.accept().GetReservationId(), a.accept(hotWait).GetReservationId()
	a.held.Store(false)
	_, err := a.Cancel(ctx, &pb.CancelRequest{EventId: "e", ReservationId: "x"})
	require.NoError(t, err)
	a.awaitState("waiter", "HELD")
	a.awaitState(jumper, "SOLD_OUT") // the stored reason, which a watch may not read
	a.awaitState(patient, "QUEUED")

	// New stock goes on the share, and to the line all the same.
	a.heat("capacity: 3, hot_share_percent: 100")
	assert.Equal(t, "SOLD_OUT", a.buy(hotSale("late", "late", 1)))
	a.awaitState(patient, "HELD")
}
