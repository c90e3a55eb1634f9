package access_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/certtest"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// setLimit shows an admin's token, which a replica without tokens ignores.
func setLimit(t *testing.T, r *harness.Replica, text string) *pb.RateLimit {
	t.Helper()
	return r.SetRateLimit(bearing(t, adminToken), text)
}

func TestRateLimitRefusesAndSaysHowLong(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica(harness.WithHTTP)
	r.Apply(harness.OneTicket(1000))
	setLimit(t, r, `limit_id: "buyers" methods: "Reserve" per_user: true burst: 3`+harness.OncePerHour)
	setLimit(t, r, `limit_id: "total" methods: "Reserve" burst: 10`+harness.OncePerHour)

	assert.Equal(t, map[string]int{"OK": 3, "RATE_LIMITED": 47},
		harness.Rush(50, func(i int) string { return r.Hold(fmt.Sprint("ann", i), "ann", "t=1") }))

	var trailer metadata.MD
	_, err := r.Stock.Reserve(t.Context(), &pb.ReserveRequest{UserId: "ann"}, grpc.Trailer(&trailer))
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	assert.Equal(t, "buyers", harness.Info(err).GetMetadata()["limit_id"])
	assert.Equal(t, []string{"refused"}, trailer.Get("stockshard-admission"))
	wait, err := strconv.Atoi(strings.Join(trailer.Get("grpc-retry-pushback-ms"), " "))
	require.NoError(t, err)
	assert.Greater(t, time.Duration(wait)*time.Millisecond, 50*time.Minute)
	metrics := askForMetrics(t, r, nil).body
	assert.Contains(t, metrics, `stockshard_admissions_total{class="purchase",grade="refused"} 48`)
	assert.Contains(t, metrics, `stockshard_calls_total{method="Reserve",reason="RATE_LIMITED"} 48`)

	assert.Equal(t, map[string]int{"OK": 7, "RATE_LIMITED": 13},
		harness.Rush(20, func(i int) string { return r.Hold(fmt.Sprint(i), fmt.Sprint(i), "t=1") }), "her refusals left the total alone")
	assert.Equal(t, int64(10), r.Balance("t").Held)
}

func TestConfirmHealthAndAdministrationAreNeverLimited(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	r := c.Replica()
	r.Apply(harness.OneTicket(1000))
	setLimit(t, r, `limit_id: "by-hand"`+harness.OncePerHour)
	c.Exec("UPDATE rate_limits SET methods = 'Confirm GetEvent Check'")
	setLimit(t, r, `limit_id: "everything"`+harness.OncePerHour)

	require.Equal(t, "OK", r.Hold("o1", "ann", "t=1"))
	require.True(t, r.IsRateLimited(t.Context()))
	for range 3 {
		require.Equal(t, "OK", r.Confirm("o1"))
		_, err := r.Admin.GetEvent(t.Context(), &pb.GetEventRequest{EventId: "e"})
		require.NoError(t, err)
		require.NoError(t, callEmpty(t.Context(), r.Conn, grpc_health_v1.Health_Check_FullMethodName))
	}
}

func TestWhoARateLimitCounts(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	open, guarded := c.Replica(), c.Replica(withTokensFile(certtest.File(t, threeTokens)))
	for _, r := range []*harness.Replica{open, guarded} {
		setLimit(t, r, `limit_id: "each" per_service: true`+harness.OncePerHour)
	}
	as := func(pairs ...string) context.Context { return metadata.AppendToOutgoingContext(t.Context(), pairs...) }

	assert.False(t, open.IsRateLimited(as("stockshard-service", "web")))
	assert.True(t, open.IsRateLimited(as("stockshard-service", "web")))
	assert.False(t, open.IsRateLimited(as("stockshard-service", "app")))

	assert.False(t, guarded.IsRateLimited(bearing(t, readerToken)), "each replica counts by itself")
	assert.True(t, guarded.IsRateLimited(bearing(t, readerToken, "stockshard-service", "app")), "the header is ignored")
	assert.False(t, guarded.IsRateLimited(bearing(t, callerToken)))
	_, err := guarded.Stock.Reserve(bearing(t, readerToken), &pb.ReserveRequest{})
	assert.Equal(t, "PERMISSION_DENIED", harness.Reason(err), "that comes first")

	setLimit(t, open, `limit_id: "each" per_user: true`+harness.OncePerHour)
	assert.False(t, open.IsRateLimited(as("stockshard-user-bin", "zoë")))
	assert.True(t, open.IsRateLimited(as("stockshard-user-bin", "zoë")))
	_, err = open.Stock.Reserve(as("stockshard-user-bin", "other"), &pb.ReserveRequest{UserId: "zoë"})
	assert.Equal(t, "RATE_LIMITED", harness.Reason(err), "the request's own field wins")
}

func TestRateLimitsReachEveryReplicaAndOutlastAnOutage(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	first, second := c.Replica(), c.Replica()
	setLimit(t, first, `limit_id: "all"`+harness.OncePerHour)
	require.Eventually(t, func() bool { return second.IsRateLimited(t.Context()) }, harness.Patience, 10*time.Millisecond)

	late := c.Replica()
	assert.False(t, late.IsRateLimited(t.Context()))
	assert.True(t, late.IsRateLimited(t.Context()), "from its first call")

	dropped := c.Proxy.Drop(t, dbtest.Every(tag.RateLimitList), dbtest.DropQuery)
	dropped.Await(6)
	assert.True(t, second.IsRateLimited(t.Context()))
	dropped.Release()

	_, err := second.Admin.RemoveRateLimit(t.Context(), &pb.RemoveRateLimitRequest{LimitId: "all"})
	require.NoError(t, err)
	assert.False(t, second.IsRateLimited(t.Context()), "at once on the replica that took it")
	require.Eventually(t, func() bool { return !late.IsRateLimited(t.Context()) }, harness.Patience, 10*time.Millisecond)
}

func TestRateLimitsCostTwoQueriesASecond(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
	queries := c.Proxy.Record(t, dbtest.Every(tag.RateLimitList))
	start := time.Now()
	r := c.Replica()
	harness.Await(t, "four reads of the limits", func() bool { return !r.IsRateLimited(t.Context()) && queries.Count() >= 4 })
	assert.LessOrEqual(t, float64(queries.Count()), 1+2*time.Since(start).Seconds(), "a slow machine only makes them fewer")
}

func TestRateLimitsRecordWhoAndWhen(t *testing.T) {
	t.Parallel()
	c := harness.New(t)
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
	want := harness.RateLimit(t, common+`methods: ["Cancel", "Reserve"] period {seconds: 1} burst: 5 actor: "ops at 127.0.0.1"`)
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
	r := harness.New(t).Replica()
	refusedField := func(text string) string {
		_, err := r.Admin.SetRateLimit(t.Context(), &pb.SetRateLimitRequest{Limit: harness.RateLimit(t, text)})
		return harness.Field(err)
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

func TestAFleetLimitHoldsWithoutRedis(t *testing.T) {
	t.Parallel()
	r := harness.New(t).Replica()
	assert.True(t, setLimit(t, r, `limit_id: "all" fleet: true burst: 3`+harness.OncePerHour).GetFleet())
	limited := harness.Rush(20, func(int) string { return fmt.Sprint(r.IsRateLimited(t.Context())) })
	assert.Equal(t, map[string]int{"false": 3, "true": 17}, limited)
}
