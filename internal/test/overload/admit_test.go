package overload_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/stockshard/stockshard/internal/store"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func awaitGrade(r *harness.Replica, want string, call func(grpc.CallOption) error) {
	r.T.Helper()
	harness.Await(r.T, "a call that is "+want, func() bool {
		grade, err := gradeOf(call)
		require.NoError(r.T, err)
		return grade == want
	})
}

func TestAdmissionGradesServedAndQueued(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP)
	r.Apply(harness.Plenty)
	order := func(o grpc.CallOption) error { return r.HoldOne(t.Context(), "a", o) }
	awaitGrade(r, "served", order)

	c.Proxy.Before(t, dbtest.Every(tag.PurchaseRead), func() { time.Sleep(60 * time.Millisecond) })
	grade, err := gradeOf(order)
	require.NoError(t, err)
	assert.Equal(t, "queued", grade)

	grade, err = gradeOf(func(o grpc.CallOption) error {
		_, err := r.Stock.Reserve(t.Context(), &pb.ReserveRequest{
			EventId: "e", ReservationId: "a", UserId: "b", Items: harness.Items("t=1"),
		}, o)
		return err
	})
	assert.Equal(t, "ID_REUSED", harness.Reason(err))
	assert.Equal(t, "queued", grade, "a refusal by the rules was admitted")
}

func TestAdmissionGradesStale(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP)
	r.Apply(harness.Plenty)
	read := func(o grpc.CallOption) error {
		n, err := available(t.Context(), r, "e", o)
		assert.EqualValues(t, 1_000_000, n)
		return err
	}
	awaitGrade(r, "served", read)
	held := c.Proxy.Hold(t, dbtest.Every(tag.AvailabilityRead))
	awaitGrade(r, "stale", read)
	assert.Positive(t, r.Metrics().Sum("admissions_total", "cached", "stale"))
	held.Release()
	awaitGrade(r, "served", read)
}

func TestOverloadRefusesOneEventsOrdersAndNothingElse(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP)
	r.On("hot").Apply(harness.Plenty)
	r.On("calm").Apply(harness.Plenty)
	require.NoError(t, r.On("hot").HoldOne(t.Context(), "paid"))

	type refusal struct {
		id      string
		err     error
		trailer metadata.MD
	}
	refusals := make(chan refusal, 20)
	held := c.Proxy.Hold(t, dbtest.Every(tag.PurchaseRead).With("hot").Without("paid"))
	const callers = 400 // more than an overload ever limits purchases to
	stop := keepCalling(t, callers, func(ctx context.Context, i int64) error {
		got := refusal{id: strconv.FormatInt(i, 10)}
		if got.err = r.On("hot").HoldOne(ctx, got.id, grpc.Trailer(&got.trailer)); harness.Reason(got.err) == "OVERLOADED" {
			select {
			case refusals <- got:
			default:
			}
		}
		return got.err
	})
	harness.Await(t, "refusals", func() bool { return len(refusals) == cap(refusals) })

	r.AwaitHealth("SERVING")
	r.On("new").Apply(harness.Plenty)
	_, err := r.Admin.GetEvent(t.Context(), &pb.GetEventRequest{EventId: "hot"})
	require.NoError(t, err)
	assert.EqualValues(t, 1, r.On("hot").Balance("t").Held)
	_, err = r.Stock.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "hot", ReservationId: "paid"})
	require.NoError(t, err)
	require.NoError(t, r.On("calm").HoldOne(t.Context(), "a"))
	r.On("hot").Get("paid")

	stop()
	held.Release()
	harness.Await(t, "an order", func() bool { return r.On("hot").HoldOne(t.Context(), "after") == nil })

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
		assert.Equal(t, strconv.FormatInt(wait.Milliseconds(), 10), got.trailer.Get("grpc-retry-pushback-ms")[0])
		waits[wait] = true

		_, err := r.Stock.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "hot", ReservationId: got.id})
		assert.Equal(t, "RESERVATION_NOT_FOUND", harness.Reason(err), "a refused call did nothing")
	}
	assert.Greater(t, len(waits), 1, "the waits are jittered")
	assert.GreaterOrEqual(t, r.Metrics().Sum("admissions_total", "purchase", "refused"), float64(cap(refusals)))
}

func TestStuckLookupsHoldOnlyTheirOwnConnections(t *testing.T) {
	t.Parallel()
	const lookups = 50
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP, func(cfg *server.Config) { cfg.MaxConnections = store.MinConnections })
	r.Apply(harness.Plenty)
	require.NoError(t, r.HoldOne(t.Context(), "looked-up"))

	held := c.Proxy.Hold(t, dbtest.Every(tag.ReservationGet).With("looked-up"))
	var readers sync.WaitGroup
	for range lookups {
		readers.Go(func() {
			_, err := r.Stock.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: "looked-up"})
			assert.NoError(t, err)
		})
	}
	r.AwaitMetric(lookups, "calls_in_flight", "lookup")
	size := r.Metrics().Sum("pool_size", "read")
	r.AwaitMetric(size, "pool_in_use", "read")

	require.NoError(t, r.HoldOne(t.Context(), "b"))
	require.Equal(t, "OK", r.Confirm("b"))
	r.On("new").Apply(harness.Plenty)
	r.AwaitHealth("SERVING")
	assert.LessOrEqual(t, held.Count(), int(size))

	held.Release()
	readers.Wait()
	m := r.Metrics()
	assert.GreaterOrEqual(t, m.Sum("pool_waits_total", "read"), lookups-size)
	assert.Positive(t, m.Sum("pool_wait_seconds_total", "read"))
	assert.Zero(t, m.Sum("pool_waits_total", "write"))
}

func TestFrozenDatabaseLeavesNoCallBehind(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica(harness.WithHTTP)
	r.Apply(harness.Plenty)
	r.On("unread").Apply(harness.Plenty)
	require.NoError(t, r.HoldOne(t.Context(), "held"))
	_, err := available(t.Context(), r, "e")
	require.NoError(t, err)

	c.Proxy.Freeze()
	t.Cleanup(c.Proxy.Thaw)
	calls := []func(ctx context.Context, id string) error{
		func(ctx context.Context, id string) error { return r.HoldOne(ctx, id) },
		func(ctx context.Context, _ string) error {
			_, err := r.Stock.Confirm(ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: "held"})
			return err
		},
		func(ctx context.Context, _ string) error {
			_, err := r.Stock.GetReservation(ctx, &pb.GetReservationRequest{EventId: "e", ReservationId: "held"})
			return err
		},
		func(ctx context.Context, _ string) error { _, err := available(ctx, r, "unread"); return err },
		func(ctx context.Context, _ string) error {
			_, err := r.Admin.GetEvent(ctx, &pb.GetEventRequest{EventId: "e"})
			return err
		},
	}
	const waves, callers, openBatches = 6, 100, 3
	for wave := range waves {
		outcomes := harness.Rush(callers, func(i int) string {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			return status.Code(calls[i%len(calls)](ctx, strconv.Itoa(wave*callers+i))).String()
		})
		for code := range outcomes {
			assert.Contains(t, []string{"DeadlineExceeded", "Unavailable"}, code)
		}
		r.AwaitMetric(0, "calls_in_flight")
	}
	r.AwaitHealth("NOT_SERVING")
	r.AwaitMetric(0, "database_up")

	c.Proxy.Thaw()
	r.AwaitHealth("SERVING")
	for _, call := range calls {
		harness.Await(t, "service", func() bool { return call(t.Context(), "after") == nil })
	}
	r.AwaitMetric(0, "pool_in_use", "write")
	b := r.Balance("t")
	assert.LessOrEqual(t, b.Held+b.Sold, int64(2+openBatches*callers/len(calls)),
		"of the orders whose callers left, only those already in a batch may commit")
}
