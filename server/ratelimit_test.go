package server_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

const (
	limitedEvent = "{event_id: gig, tickets: [{ticket_id: a, capacity: 1000}]}"
	// No test lasts long enough for such a limit to refill.
	oncePerHour = " calls: 1 period {seconds: 3600} "
)

func limitRequest(t *testing.T, text string) *pb.SetRateLimitRequest {
	t.Helper()
	var limit pb.RateLimit
	require.NoError(t, prototext.Unmarshal([]byte(text), &limit))
	return &pb.SetRateLimitRequest{Limit: &limit}
}

func setLimit(t *testing.T, r *servertest.Replica, text string) *pb.RateLimit {
	t.Helper()
	resp, err := r.Admin.SetRateLimit(bearing(t, adminToken), limitRequest(t, text))
	require.NoError(t, err)
	return resp.GetLimit()
}

// isRateLimited makes a call that is otherwise invalid, and so needs no database.
func isRateLimited(ctx context.Context, r *servertest.Replica) bool {
	_, err := r.GetReservation(ctx, &pb.GetReservationRequest{})
	return servertest.Reason(err) == "RATE_LIMITED"
}

func TestRateLimitRefusesAndSaysHowLong(t *testing.T) {
	t.Parallel()
	r := servertest.New(t).Replica(func(cfg *server.Config) { cfg.HTTPListen = "127.0.0.1:0" })
	r.Apply(limitedEvent)
	setLimit(t, r, `limit_id: "buyers" methods: "Reserve" per_user: true burst: 3`+oncePerHour)
	setLimit(t, r, `limit_id: "total" methods: "Reserve" burst: 10`+oncePerHour)

	one := servertest.Item("a", 1)
	assert.Equal(t, map[string]int{servertest.OK: 3, "RATE_LIMITED": 47},
		servertest.Rush(50, func(i int) string { return r.Hold("gig", fmt.Sprint("ann", i), "ann", one) }))

	var trailer metadata.MD
	_, err := r.Reserve(t.Context(), &pb.ReserveRequest{UserId: "ann"}, grpc.Trailer(&trailer))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.Equal(t, "buyers", servertest.Info(err).GetMetadata()["limit_id"])
	assert.Equal(t, []string{"refused"}, trailer.Get("stockshard-admission"))
	wait, err := strconv.Atoi(strings.Join(trailer.Get("grpc-retry-pushback-ms"), " "))
	require.NoError(t, err)
	assert.Greater(t, time.Duration(wait)*time.Millisecond, 50*time.Minute)
	metrics := askForMetrics(t, r, nil).body
	assert.Contains(t, metrics, `stockshard_admissions_total{class="purchase",grade="refused"} 48`)
	assert.Contains(t, metrics, `stockshard_calls_total{method="Reserve",reason="RATE_LIMITED"} 48`)

	assert.Equal(t, map[string]int{servertest.OK: 7, "RATE_LIMITED": 13},
		servertest.Rush(20, func(i int) string { return r.Hold("gig", fmt.Sprint(i), fmt.Sprint(i), one) }), "her refusals left the total alone")
	assert.Equal(t, int64(10), r.Balance("gig", "a").Held)
}

func TestConfirmHealthAndAdministrationAreNeverLimited(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := c.Replica()
	r.Apply(limitedEvent)
	setLimit(t, r, `limit_id: "by-hand"`+oncePerHour)
	_, err := c.DB.ExecContext(t.Context(), "UPDATE rate_limits SET methods = 'Confirm GetEvent Check'")
	require.NoError(t, err)
	setLimit(t, r, `limit_id: "everything"`+oncePerHour)

	require.Equal(t, servertest.OK, r.Hold("gig", "o1", "ann", servertest.Item("a", 1)))
	require.True(t, isRateLimited(t.Context(), r))
	for range 3 {
		_, err := r.Confirm(t.Context(), &pb.ConfirmRequest{EventId: "gig", ReservationId: "o1"})
		require.NoError(t, err)
		_, err = r.Admin.GetEvent(t.Context(), &pb.GetEventRequest{EventId: "gig"})
		require.NoError(t, err)
		require.NoError(t, callEmpty(t.Context(), r.Conn, grpc_health_v1.Health_Check_FullMethodName))
	}
}

func TestWhoARateLimitCounts(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	open, guarded := c.Replica(), c.Replica(withTokensFile(certtest.File(t, threeTokens)))
	for _, r := range []*servertest.Replica{open, guarded} {
		setLimit(t, r, `limit_id: "each" per_service: true`+oncePerHour)
	}
	as := func(pairs ...string) context.Context { return metadata.AppendToOutgoingContext(t.Context(), pairs...) }

	assert.False(t, isRateLimited(as("stockshard-service", "web"), open))
	assert.True(t, isRateLimited(as("stockshard-service", "web"), open))
	assert.False(t, isRateLimited(as("stockshard-service", "app"), open))

	assert.False(t, isRateLimited(bearing(t, readerToken), guarded), "each replica counts by itself")
	assert.True(t, isRateLimited(bearing(t, readerToken, "stockshard-service", "app"), guarded), "the header is ignored")
	assert.False(t, isRateLimited(bearing(t, callerToken), guarded))
	_, err := guarded.Reserve(bearing(t, readerToken), &pb.ReserveRequest{})
	assert.Equal(t, "PERMISSION_DENIED", servertest.Reason(err), "that comes first")

	setLimit(t, open, `limit_id: "each" per_user: true`+oncePerHour)
	assert.False(t, isRateLimited(as("stockshard-user-bin", "zoë"), open))
	assert.True(t, isRateLimited(as("stockshard-user-bin", "zoë"), open))
	_, err = open.Reserve(as("stockshard-user-bin", "other"), &pb.ReserveRequest{UserId: "zoë"})
	assert.Equal(t, "RATE_LIMITED", servertest.Reason(err), "the request's own field wins")
}

func TestRateLimitsReachEveryReplicaAndOutlastAnOutage(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	first, second := c.Replica(), c.Replica()
	setLimit(t, first, `limit_id: "all"`+oncePerHour)
	require.Eventually(t, func() bool { return isRateLimited(t.Context(), second) }, servertest.Patience, 10*time.Millisecond)

	late := c.Replica()
	assert.False(t, isRateLimited(t.Context(), late))
	assert.True(t, isRateLimited(t.Context(), late), "from its first call")

	var dropped atomic.Int64
	c.Proxy.Intercept(func(query string) dbtest.Action {
		if !strings.Contains(query, "rate_limits") {
			return dbtest.Forward
		}
		dropped.Add(1)
		return dbtest.DropQuery
	})
	require.Eventually(t, func() bool { return dropped.Load() >= 6 }, servertest.Patience, 10*time.Millisecond)
	assert.True(t, isRateLimited(t.Context(), second))
	c.Proxy.Intercept(nil)

	_, err := second.Admin.RemoveRateLimit(t.Context(), &pb.RemoveRateLimitRequest{LimitId: "all"})
	require.NoError(t, err)
	assert.False(t, isRateLimited(t.Context(), second), "at once on the replica that took it")
	require.Eventually(t, func() bool { return !isRateLimited(t.Context(), late) }, servertest.Patience, 10*time.Millisecond)
}

func TestRateLimitsCostTwoQueriesASecond(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	var queries atomic.Int64
	c.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.Contains(query, "FROM `rate_limits`") {
			queries.Add(1)
		}
		return dbtest.Forward
	})
	start := time.Now()
	r := c.Replica()
	require.Eventually(t, func() bool { return !isRateLimited(t.Context(), r) && queries.Load() >= 4 }, servertest.Patience, 10*time.Millisecond)
	assert.LessOrEqual(t, float64(queries.Load()), 1+2*time.Since(start).Seconds(), "a slow machine only makes them fewer")
}

func TestRateLimitsRecordWhoAndWhen(t *testing.T) {
	t.Parallel()
	c := servertest.New(t)
	r := c.Replica(withTokensFile(certtest.File(t, threeTokens)))
	start := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	c.Proxy.SetClock(start)
	list := func(showRemoved bool) []*pb.RateLimit {
		resp, err := r.Admin.ListRateLimits(bearing(t, adminToken), &pb.ListRateLimitsRequest{ShowRemoved: showRemoved})
		require.NoError(t, err)
		return resp.GetLimits()
	}
	remove := func(id, actor string) *pb.RateLimit {
		resp, err := r.Admin.RemoveRateLimit(bearing(t, adminToken, "stockshard-actor-bin", actor), &pb.RemoveRateLimitRequest{LimitId: id})
		require.NoError(t, err)
		return resp.GetLimit()
	}
	same := func(want, got *pb.RateLimit) {
		t.Helper()
		assert.True(t, proto.Equal(want, got), "want %v\n got %v", want, got)
	}

	const common = `limit_id: "a" service: "shop" user_id: "zoë's" per_service: true per_user: true calls: 5 warm_up {seconds: 9} `
	want := limitRequest(t, common+`methods: ["Cancel", "Reserve"] period {seconds: 1} burst: 5 actor: "ops at 127.0.0.1"`).GetLimit()
	want.UpdateTime = timestamppb.New(start)
	same(want, setLimit(t, r, common+`methods: ["Reserve", "Cancel", "Reserve"] actor: "forged" removed: true`))
	require.Len(t, list(false), 1)
	same(want, list(false)[0])

	c.Proxy.Advance(time.Minute)
	want.Removed, want.Actor, want.UpdateTime = true, "root (ops at 127.0.0.1)", timestamppb.New(start.Add(time.Minute))
	same(want, remove("a", "root"))
	same(want, remove("a", "someone later"))
	assert.Nil(t, remove("A", "root"))
	assert.Empty(t, list(false))
	require.Len(t, list(true), 1)
	same(want, list(true)[0])

	assert.Empty(t, setLimit(t, r, `limit_id: "a" calls: 1`).GetService())
	assert.Len(t, list(false), 1)
}

func TestBadRateLimitsAreRefused(t *testing.T) {
	t.Parallel()
	r := servertest.New(t).Replica()
	refusedField := func(text string) string {
		_, err := r.Admin.SetRateLimit(t.Context(), limitRequest(t, text))
		return servertest.Field(err)
	}
	for text, field := range map[string]string{
		`calls: 1`:      "limit_id",
		`limit_id: "a"`: "calls",
		`limit_id: "a" calls: 1 methods: ["Reserve", "Confirm"]`: "methods[1]",
		`limit_id: "a" calls: 1 methods: "ApplyEvent"`:           "methods[0]",
		`limit_id: "a" calls: 1 methods: "reserve"`:              "methods[0]",
		`limit_id: "a" calls: 1 service: " shop"`:                "service",
		`limit_id: "a" calls: 1 user_id: "a\nb"`:                 "user_id",
		`limit_id: "a" calls: 1 period {nanos: 1}`:               "period",
		`limit_id: "a" calls: 1 period {seconds: 999999999999}`:  "period",
		`limit_id: "a" calls: 1 burst: -1`:                       "burst",
		`limit_id: "a" calls: 1 warm_up {seconds: -1}`:           "warm_up",
	} {
		assert.Equal(t, "limit."+field, refusedField(text), text)
	}

	for i := range 100 {
		setLimit(t, r, fmt.Sprintf(`limit_id: "%d" calls: 1`, i))
	}
	assert.Equal(t, "limit.limit_id", refusedField(`limit_id: "a" calls: 1`))
	setLimit(t, r, `limit_id: "7" calls: 2`)
}
