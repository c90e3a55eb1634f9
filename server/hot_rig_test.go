package server_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	st "github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// These tests sell ticket "t" of event "e". On a busy machine any call to Redis may time
// out, so they ask for ACCEPTED only through accept, which tries again.

const hotPoll = 20 * time.Millisecond

// A hotRig is a database and a Redis.
type hotRig struct {
	*st.Cluster
	t      *testing.T
	server *localdb.Redis
	redis  *redis.Client
}

func hotNewRig(t *testing.T) *hotRig {
	t.Helper()
	r := &hotRig{Cluster: st.New(t), t: t, server: dbtest.NewRedis(t)}
	r.redis = hotClient(t, r.server)
	return r
}

func hotClient(t *testing.T, server *localdb.Redis) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(server.URL())
	require.NoError(t, err)
	options.ReadTimeout = st.Patience
	client := redis.NewClient(options)
	t.Cleanup(func() { client.Close() })
	return client
}

// key returns one of the event's keys.
func (r *hotRig) key(name string) string {
	r.t.Helper()
	keys, err := r.redis.Keys(r.t.Context(), "stockshard:{e:*}:counts").Result()
	require.NoError(r.t, err)
	require.Len(r.t, keys, 1)
	return strings.TrimSuffix(keys[0], "counts") + name
}

func (r *hotRig) do(command ...any) {
	r.t.Helper()
	require.NoError(r.t, r.redis.Do(r.t.Context(), command...).Err())
}

// A hotReplica is a replica whose way to Redis a test controls.
type hotReplica struct {
	*st.Replica
	t   *testing.T
	ids atomic.Int64

	cut, held, lossy     atomic.Bool
	refusedClaims, calls atomic.Int64
}

func hotStart(t *testing.T, c *st.Cluster, url string) *hotReplica {
	t.Helper()
	return &hotReplica{t: t, Replica: c.Replica(func(cfg *server.Config) { cfg.Redis = url })}
}

func (r *hotRig) replica() *hotReplica {
	r.t.Helper()
	h := &hotReplica{t: r.t}
	claim, accept, ack := hotScript(r.t, "claim"), hotScript(r.t, "accept"), hotScript(r.t, "ack")
	proxy := dbtest.NewRedisProxy(r.t, r.server, func(request []byte) dbtest.RedisAction {
		switch {
		case h.cut.Load():
			return dbtest.RedisSwallow
		case h.held.Load() && bytes.Contains(request, claim):
			h.refusedClaims.Add(1)
			return dbtest.RedisAnswerNil // as if another replica had the lease
		case h.lossy.Load() && (bytes.Contains(request, accept) || bytes.Contains(request, ack)) && h.calls.Add(1)%2 == 1:
			return dbtest.RedisDropReply
		}
		return dbtest.RedisForward
	})
	h.Replica = r.Replica(func(cfg *server.Config) { cfg.Redis = proxy.URL() })
	return h
}

// hotScript returns the hash by which a request names a script.
func hotScript(t *testing.T, name string) []byte {
	t.Helper()
	var source []byte
	for _, file := range []string{"prelude", name} {
		text, err := os.ReadFile("../internal/hot/lua/" + file + ".lua")
		require.NoError(t, err)
		source = append(source, text...)
	}
	return []byte(redis.NewScript(string(source)).Hash())
}

func hotAwait(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(st.Patience); !condition(); time.Sleep(hotPoll) {
		require.True(t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// hold keeps the replica from landing orders, until held is cleared.
func (h *hotReplica) hold() {
	h.t.Helper()
	before := h.refusedClaims.Load()
	h.held.Store(true)
	hotAwait(h.t, "the worker to be held", func() bool { return h.refusedClaims.Load() > before })
}

// heat applies an event with the given fields of a hot ticket, and waits until Redis has
// its count.
func (h *hotReplica) heat(ticket string, event ...string) {
	h.t.Helper()
	yaml := fmt.Sprintf("{event_id: e, tickets: [{ticket_id: t, hot: true, %s}], %s}", ticket, strings.Join(event, ", "))
	hotAwait(h.t, "a count in Redis", func() bool {
		h.Apply(yaml) // again, if the breaker has undone it
		return h.stock().GetHotShare().GetRedis() != nil
	})
}

func (h *hotReplica) stock() *pb.Stock {
	h.t.Helper()
	resp, err := h.Admin.GetEvent(h.t.Context(), &pb.GetEventRequest{EventId: "e"})
	require.NoError(h.t, err)
	for _, stock := range resp.GetStock() {
		if stock.GetResourceId() == "t" {
			return stock
		}
	}
	return nil
}

// split returns what is on the ordinary rows, and on the share.
func (h *hotReplica) split() (split [2]int64) {
	h.t.Helper()
	stock := h.stock()
	for _, row := range stock.GetRows() {
		split[0] += row.GetRemaining()
	}
	split[1] = stock.GetHotShare().GetRemaining()
	return split
}

// awaitCount waits until Redis has an empty log and will accept so many.
func (h *hotReplica) awaitCount(want int64) (count *pb.RedisCount) {
	h.t.Helper()
	hotAwait(h.t, fmt.Sprint("a count of ", want), func() bool {
		count = h.stock().GetHotShare().GetRedis()
		return count != nil && count.GetRemaining() == want && count.GetLogged() == 0
	})
	return count
}

func hotOrder(id, user string, quantity int64) *pb.SubmitRequest {
	return &pb.SubmitRequest{EventId: "e", ReservationId: id, UserId: user, Items: []*pb.Item{st.Item("t", quantity)}}
}

func hotSale(id, user string, quantity int64) *pb.SubmitRequest {
	order := hotOrder(id, user, quantity)
	order.Confirm = true
	return order
}

// hotState is a state's short name, or the reason for a rejection.
func hotState(r *pb.Reservation) string {
	if r.GetState() == pb.ReservationState_RESERVATION_STATE_REJECTED {
		return fmt.Sprint(r.GetReason())
	}
	return strings.TrimPrefix(r.GetState().String(), "RESERVATION_STATE_")
}

func (h *hotReplica) submit(order *pb.SubmitRequest) string {
	resp, err := h.Submit(h.t.Context(), order)
	if err != nil {
		return st.Reason(err)
	}
	return hotState(resp.GetReservation())
}

func (h *hotReplica) poll(id string) string {
	resp, err := h.GetReservation(h.t.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: id})
	if err != nil {
		return st.Reason(err)
	}
	return hotState(resp.GetReservation())
}

func (h *hotReplica) awaitState(id, want string) {
	h.t.Helper()
	hotAwait(h.t, id+" to be "+want, func() bool { return h.poll(id) == want })
}

// accept returns a hold of one ticket that Redis has accepted. It cancels any attempt
// that went to MySQL.
func (h *hotReplica) accept(adjust ...func(*pb.SubmitRequest)) (order *pb.SubmitRequest) {
	h.t.Helper()
	hotAwait(h.t, "Redis to accept an order", func() bool {
		id := fmt.Sprintf("accepted-%p-%d", h, h.ids.Add(1))
		order = hotOrder(id, id, 1)
		for _, f := range adjust {
			f(order)
		}
		if h.submit(order) == "ACCEPTED" {
			return true
		}
		_, err := h.Cancel(h.t.Context(), &pb.CancelRequest{EventId: "e", ReservationId: id, AllowMissing: true})
		require.NoError(h.t, err)
		return false
	})
	return order
}

// buy sees an order through as a caller should: it submits again if the token is lost.
func (h *hotReplica) buy(order *pb.SubmitRequest) string {
	ctx, cancel := context.WithTimeout(h.t.Context(), 2*st.Patience)
	defer cancel()
	for {
		state, err := h.submitAndWatch(ctx, order)
		switch reason := st.Reason(err); reason {
		case st.OK:
			return state
		case "RESERVATION_NOT_FOUND", "QUEUE_FULL", "OVERLOADED", "DATABASE_UNAVAILABLE":
			time.Sleep(5 * hotPoll)
		default:
			return reason
		}
	}
}

func (h *hotReplica) submitAndWatch(ctx context.Context, order *pb.SubmitRequest) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := h.Submit(ctx, order); err != nil {
		return "", err
	}
	watch, err := h.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: "e", ReservationId: order.GetReservationId()})
	for err == nil {
		var resp *pb.WatchReservationResponse
		resp, err = watch.Recv()
		if state := hotState(resp.GetReservation()); err == nil && state != "ACCEPTED" && state != "QUEUED" {
			return state, nil
		}
	}
	return "", err
}

// watchAccepted returns a watch that has shown an order as ACCEPTED.
func (h *hotReplica) watchAccepted(id string) (watch pb.StockService_WatchReservationClient) {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(h.t.Context(), 2*st.Patience)
	h.t.Cleanup(cancel)
	hotAwait(h.t, "a watch to find "+id, func() bool {
		var err error
		watch, err = h.WatchReservation(ctx, &pb.WatchReservationRequest{EventId: "e", ReservationId: id})
		require.NoError(h.t, err)
		resp, err := watch.Recv()
		return err == nil && assert.Equal(h.t, "ACCEPTED", hotState(resp.GetReservation()))
	})
	return watch
}

// hotFound repeats a call on an accepted order for as long as Redis is too slow to find it.
func hotFound[T any](t *testing.T, call func() (T, error)) (resp T, reason string) {
	t.Helper()
	hotAwait(t, "the order to be found", func() bool {
		var err error
		resp, err = call()
		reason = st.Reason(err)
		return reason != "RESERVATION_NOT_FOUND"
	})
	return resp, reason
}

func (h *hotReplica) history() (actions []pb.AdminAction) {
	h.t.Helper()
	resp, err := h.Admin.ListHistory(h.t.Context(), &pb.ListHistoryRequest{EventId: "e"})
	require.NoError(h.t, err)
	for _, entry := range resp.GetEntries() {
		actions = append(actions, entry.GetAction())
	}
	return actions
}
