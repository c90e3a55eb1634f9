package server_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func (r observed) awaitHealth(want grpc_health_v1.HealthCheckResponse_ServingStatus) {
	r.t.Helper()
	r.await(want.String(), func() bool {
		resp, err := grpc_health_v1.NewHealthClient(r.Conn).Check(r.t.Context(), &grpc_health_v1.HealthCheckRequest{})
		require.NoError(r.t, err)
		return resp.GetStatus() == want
	})
}

func (r observed) awaitGrade(want string, call func(grpc.CallOption) error) {
	r.t.Helper()
	r.await("a call that is "+want, func() bool {
		grade, err := gradeOf(call)
		require.NoError(r.t, err)
		return grade == want
	})
}

func TestAdmissionGradesServedAndQueued(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := newObserved(t, c)
	r.applyPlenty("e")
	order := func(o grpc.CallOption) error { return r.order(t.Context(), "e", "a", o) }
	r.awaitGrade("served", order)

	c.Proxy.Intercept(func(query string) dbtest.Action {
		if readsForOrders("e")(query) {
			time.Sleep(60 * time.Millisecond)
		}
		return dbtest.Forward
	})
	grade, err := gradeOf(order)
	require.NoError(t, err)
	assert.Equal(t, "queued", grade)

	grade, err = gradeOf(func(o grpc.CallOption) error {
		_, err := r.Reserve(t.Context(), &pb.ReserveRequest{EventId: "e", ReservationId: "a", UserId: "b", Items: []*pb.Item{servertest.Item("t", 1)}}, o)
		return err
	})
	assert.Equal(t, "ID_REUSED", servertest.Reason(err))
	assert.Equal(t, "queued", grade, "a refusal by the rules was admitted")
}

func TestAdmissionGradesStale(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := newObserved(t, c)
	r.applyPlenty("e")
	read := func(o grpc.CallOption) error {
		n, err := r.available(t.Context(), "e", o)
		assert.EqualValues(t, 1_000_000, n)
		return err
	}
	r.awaitGrade("served", read)
	gate := gateQueries(t, c, readsAvailability)
	r.awaitGrade("stale", read)
	assert.Positive(t, r.scrape().sum("admissions_total", "cached", "stale"))
	gate.open()
	r.awaitGrade("served", read)
}

func TestOverloadRefusesOneEventsOrdersAndNothingElse(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := newObserved(t, c)
	r.applyPlenty("hot")
	r.applyPlenty("calm")
	require.NoError(t, r.order(t.Context(), "hot", "paid"))

	type refusal struct {
		id      string
		err     error
		trailer metadata.MD
	}
	refusals := make(chan refusal, 20)
	gate := gateQueries(t, c, readsForOrders("hot"))
	stop := keepCalling(t, 120, func(ctx context.Context, i int64) error {
		got := refusal{id: strconv.FormatInt(i, 10)}
		if got.err = r.order(ctx, "hot", got.id, grpc.Trailer(&got.trailer)); servertest.Reason(got.err) == "OVERLOADED" {
			select {
			case refusals <- got:
			default:
			}
		}
		return got.err
	})
	r.await("refusals", func() bool { return len(refusals) == cap(refusals) })

	r.awaitHealth(grpc_health_v1.HealthCheckResponse_SERVING)
	r.applyPlenty("new")
	_, err := r.Admin.GetEvent(t.Context(), &pb.GetEventRequest{EventId: "hot"})
	require.NoError(t, err)
	assert.EqualValues(t, 1, r.Balance("hot", "t").Held)
	_, err = r.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "hot", ReservationId: "paid"})
	require.NoError(t, err)
	require.NoError(t, r.order(t.Context(), "calm", "a"))
	r.Get("hot", "paid")

	stop()
	gate.open()
	r.await("an order", func() bool { return r.order(t.Context(), "hot", "after") == nil })

	close(refusals)
	waits := make(map[time.Duration]bool)
	for got := range refusals {
		assert.Equal(t, codes.ResourceExhausted, status.Code(got.err))
		assert.Equal(t, []string{"refused"}, got.trailer.Get("stockshard-admission"))
		var wait time.Duration
		for _, detail := range status.Convert(got.err).Details() {
			if info, ok := detail.(*errdetails.RetryInfo); ok {
				wait = info.GetRetryDelay().AsDuration()
			}
		}
		assert.Positive(t, wait)
		assert.Equal(t, []string{strconv.FormatInt(wait.Milliseconds(), 10)}, got.trailer.Get("grpc-retry-pushback-ms"))
		waits[wait] = true

		_, err := r.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "hot", ReservationId: got.id})
		assert.Equal(t, "RESERVATION_NOT_FOUND", servertest.Reason(err), "a refused call did nothing")
	}
	assert.Greater(t, len(waits), 1, "the waits are jittered")
	assert.GreaterOrEqual(t, r.scrape().sum("admissions_total", "purchase", "refused"), float64(cap(refusals)))
}

func TestStuckLookupsHoldOnlyTheirOwnConnections(t *testing.T) {
	t.Parallel()
	const lookups = 50
	c := servertest.New(t)
	r := newObserved(t, c, func(cfg *server.Config) { cfg.MaxConnections = store.MinConnections })
	r.applyPlenty("e")
	require.NoError(t, r.order(t.Context(), "e", "looked-up"))

	gate := gateQueries(t, c, func(query string) bool { return strings.Contains(query, "AND reservation_id = 'looked-up'") })
	var readers sync.WaitGroup
	for range lookups {
		readers.Go(func() {
			_, err := r.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: "looked-up"})
			assert.NoError(t, err)
		})
	}
	r.awaitMetric(lookups, "calls_in_flight", "lookup")
	size := r.scrape().sum("pool_size", "read")
	r.awaitMetric(size, "pool_in_use", "read")

	require.NoError(t, r.order(t.Context(), "e", "b"))
	_, err := r.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "e", ReservationId: "b"})
	require.NoError(t, err)
	r.applyPlenty("new")
	r.awaitHealth(grpc_health_v1.HealthCheckResponse_SERVING)
	assert.LessOrEqual(t, gate.seen.Load(), int64(size))

	gate.open()
	readers.Wait()
	m := r.scrape()
	assert.GreaterOrEqual(t, m.sum("pool_waits_total", "read"), lookups-size)
	assert.Positive(t, m.sum("pool_wait_seconds_total", "read"))
	assert.Zero(t, m.sum("pool_waits_total", "write"))
}

func TestFrozenDatabaseLeavesNoCallBehind(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := newObserved(t, c)
	r.applyPlenty("e")
	r.applyPlenty("unread")
	require.NoError(t, r.order(t.Context(), "e", "held"))
	_, err := r.available(t.Context(), "e")
	require.NoError(t, err)

	c.Proxy.Freeze()
	t.Cleanup(c.Proxy.Thaw)
	calls := []func(ctx context.Context, id string) error{
		func(ctx context.Context, id string) error { return r.order(ctx, "e", id) },
		func(ctx context.Context, _ string) error {
			_, err := r.Confirm(ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: "held"})
			return err
		},
		func(ctx context.Context, _ string) error {
			_, err := r.GetReservation(ctx, &pb.GetReservationRequest{EventId: "e", ReservationId: "held"})
			return err
		},
		func(ctx context.Context, _ string) error { _, err := r.available(ctx, "unread"); return err },
		func(ctx context.Context, _ string) error {
			_, err := r.Admin.GetEvent(ctx, &pb.GetEventRequest{EventId: "e"})
			return err
		},
	}
	const waves, callers, openBatches = 6, 100, 3
	for wave := range waves {
		outcomes := servertest.Rush(callers, func(i int) string {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			return status.Code(calls[i%len(calls)](ctx, strconv.Itoa(wave*callers+i))).String()
		})
		for code := range outcomes {
			assert.Contains(t, []string{"DeadlineExceeded", "Unavailable"}, code)
		}
		r.awaitMetric(0, "calls_in_flight")
	}
	r.awaitHealth(grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	r.awaitMetric(0, "database_up")

	c.Proxy.Thaw()
	r.awaitHealth(grpc_health_v1.HealthCheckResponse_SERVING)
	for _, call := range calls {
		r.await("service", func() bool { return call(t.Context(), "after") == nil })
	}
	r.awaitMetric(0, "pool_in_use", "write")
	b := r.Balance("e", "t")
	assert.LessOrEqual(t, b.Held+b.Sold, int64(2+openBatches*callers/len(calls)), "of the orders whose callers left, only those already in a batch may commit")
}
