package hot_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// These tests sell ticket "t" of event "e". On a busy machine any call to Redis may time
// out, so they ask for ACCEPTED only through accept, which tries again.

// redisKey returns one of the event's keys.
func redisKey(c *harness.Cluster, name string) string {
	c.T.Helper()
	keys, err := c.Redis.Client.Keys(c.T.Context(), "stockshard:{e:*}:counts").Result()
	require.NoError(c.T, err)
	require.Len(c.T, keys, 1)
	return strings.TrimSuffix(keys[0], "counts") + name
}

// markHot applies an event with the given fields of a hot ticket, and waits until Redis has
// its count.
func markHot(r *harness.Replica, ticket string, event ...string) {
	r.T.Helper()
	yaml := fmt.Sprintf("{event_id: e, tickets: [{ticket_id: t, hot: true, %s}], %s}", ticket, strings.Join(event, ", "))
	r.Apply(yaml)
	harness.Await(r.T, "a count in Redis", func() bool { return stockOf(r).GetHotShare().GetRedis() != nil })
}

func stockOf(r *harness.Replica) *pb.Stock {
	r.T.Helper()
	for _, stock := range r.GetEvent().GetStock() {
		if stock.GetResourceId() == "t" {
			return stock
		}
	}
	return nil
}

// split returns what is on the ordinary rows, and on the share.
func split(r *harness.Replica) (units [2]int64) {
	r.T.Helper()
	stock := stockOf(r)
	for _, row := range stock.GetRows() {
		units[0] += row.GetRemaining()
	}
	units[1] = stock.GetHotShare().GetRemaining()
	return units
}

// awaitRedisCount waits until Redis has an empty log and will accept so many.
func awaitRedisCount(r *harness.Replica, want int64) (count *pb.RedisCount) {
	r.T.Helper()
	harness.Await(r.T, fmt.Sprint("a count of ", want), func() bool {
		count = stockOf(r).GetHotShare().GetRedis()
		return count != nil && count.GetRemaining() == want && count.GetLogged() == 0
	})
	return count
}

func holdOrder(id, user string, quantity int64) *pb.SubmitRequest {
	return &pb.SubmitRequest{EventId: "e", ReservationId: id, UserId: user, Items: []*pb.Item{harness.Item("t", quantity)}}
}

func saleOrder(id, user string, quantity int64) *pb.SubmitRequest {
	order := holdOrder(id, user, quantity)
	order.Confirm = true
	return order
}

// submit returns the order's outcome, or the reason that the call failed. So does poll.
func submit(r *harness.Replica, order *pb.SubmitRequest) string {
	resp, err := r.Stock.Submit(r.T.Context(), order)
	if err != nil {
		return harness.Reason(err)
	}
	return harness.Outcome(resp.GetReservation())
}

func poll(r *harness.Replica, id string) string {
	resp, err := r.Stock.GetReservation(r.T.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: id})
	if err != nil {
		return harness.Reason(err)
	}
	return harness.Outcome(resp.GetReservation())
}

func awaitState(r *harness.Replica, id, want string) {
	r.T.Helper()
	harness.Await(r.T, id+" to be "+want, func() bool { return poll(r, id) == want })
}

// accept returns a hold of one ticket that Redis has accepted. It cancels any attempt
// that went to MySQL.
func accept(r *harness.Replica, adjust ...func(*pb.SubmitRequest)) (order *pb.SubmitRequest) {
	r.T.Helper()
	harness.Await(r.T, "Redis to accept an order", func() bool {
		id := "accepted-" + rand.Text()
		order = holdOrder(id, id, 1)
		for _, f := range adjust {
			f(order)
		}
		if submit(r, order) == "ACCEPTED" {
			return true
		}
		require.Equal(r.T, "OK", r.Abandon(id))
		return false
	})
	return order
}

// submitAndWait follows an order to its end as a caller should: it submits again if the token is lost.
func submitAndWait(r *harness.Replica, order *pb.SubmitRequest) string {
	ctx, cancel := context.WithTimeout(r.T.Context(), 2*harness.Patience)
	defer cancel()
	for {
		state, err := submitAndWatch(ctx, r, order)
		switch reason := harness.Reason(err); reason {
		case "OK":
			return state
		case "RESERVATION_NOT_FOUND", "QUEUE_FULL", "OVERLOADED", "DATABASE_UNAVAILABLE":
			time.Sleep(100 * time.Millisecond)
		default:
			return reason
		}
	}
}

func submitAndWatch(ctx context.Context, r *harness.Replica, order *pb.SubmitRequest) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := r.Stock.Submit(ctx, order); err != nil {
		return "", err
	}
	watch, err := r.Stock.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: "e", ReservationId: order.GetReservationId()})
	for err == nil {
		var resp *pb.WatchReservationResponse
		resp, err = watch.Recv()
		if state := harness.Outcome(resp.GetReservation()); err == nil && state != "ACCEPTED" && state != "QUEUED" {
			return state, nil
		}
	}
	return "", err
}

// watchAccepted returns a watch that has shown an order as ACCEPTED.
func watchAccepted(r *harness.Replica, id string) (watch pb.StockService_WatchReservationClient) {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), 2*harness.Patience)
	r.T.Cleanup(cancel)
	harness.Await(r.T, "a watch to find "+id, func() bool {
		var err error
		watch, err = r.Stock.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: "e", ReservationId: id})
		require.NoError(r.T, err)
		resp, err := watch.Recv()
		return err == nil && assert.Equal(r.T, "ACCEPTED", harness.Outcome(resp.GetReservation()))
	})
	return watch
}

// untilFound repeats a call on an accepted order for as long as Redis is too slow to find it.
func untilFound[T any](t *testing.T, call func() (T, error)) (resp T, reason string) {
	t.Helper()
	harness.Await(t, "the order to be found", func() bool {
		var err error
		resp, err = call()
		reason = harness.Reason(err)
		return reason != "RESERVATION_NOT_FOUND"
	})
	return resp, reason
}

func actionsOf(r *harness.Replica) (actions []pb.AdminAction) {
	r.T.Helper()
	for _, entry := range r.History() {
		actions = append(actions, entry.GetAction())
	}
	return actions
}
