package fleet

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/ratelimit"
	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/redisclient"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

type limitsRig struct {
	*Counts
	t *testing.T
}

func newLimitsRig(t *testing.T, url string) limitsRig {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	r, err := redisclient.Open(url, redisclient.TLSFiles{}, log)
	require.NoError(t, err)
	l := New(r, log)
	l.Patience = time.Minute
	t.Cleanup(func() {
		l.Close()
		assert.NoError(t, r.Close())
	})
	return limitsRig{l, t}
}

// hourlyCharge refills too slowly for a test's own time to matter.
func hourlyCharge(limit, user string, calls, burst int64) ratelimit.Charge {
	rate := ratelimit.Rate{Calls: calls, Period: time.Hour, Burst: burst}
	return ratelimit.Charge{Key: ratelimit.Key{Limit: limit, User: user}, Rate: rate, Fleet: true}
}

// allowed makes n calls at once.
func (r limitsRig) allowed(n int, charges ...ratelimit.Charge) int {
	var allowed atomic.Int64
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			counted, refusal := r.Take(charges)
			if assert.True(r.t, counted) && refusal == nil {
				allowed.Add(1)
			}
		})
	}
	wg.Wait()
	return int(allowed.Load())
}

// direct returns the connection behind the counts.
func (r limitsRig) direct() (direct redis.UniversalClient) {
	require.NoError(r.t, r.redis.Call(r.t.Context(), func(_ context.Context, c redis.Cmdable) error {
		direct = c.(redis.UniversalClient)
		return nil
	}))
	return direct
}

// age makes a count older, since Redis's clock can't be set.
func (r limitsRig) age(c ratelimit.Charge, d time.Duration) {
	const script = `local text = redis.call('GET', KEYS[1])
		return redis.call('SETRANGE', KEYS[1], 0, struct.pack('<d', struct.unpack('<d', text) - ARGV[1]))`
	require.NoError(r.t, r.direct().Eval(r.t.Context(), script, []string{limitKey(c.Key)}, d.Seconds()).Err())
}

func (r limitsRig) life(c ratelimit.Charge) float64 {
	life, err := r.direct().PTTL(r.t.Context(), limitKey(c.Key)).Result()
	require.NoError(r.t, err)
	return life.Minutes()
}

func TestLimitsRefillAndRefund(t *testing.T) {
	t.Parallel()
	r, c := newLimitsRig(t, dbtest.NewRedis(t).URL()), hourlyCharge("a", "", 6, 3)
	assert.Equal(t, 3, r.allowed(600, c))

	_, err := r.Take([]ratelimit.Charge{hourlyCharge("b", "", 6, 3), c})
	var refusal *reason.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, "a", refusal.Metadata["limit_id"])
	assert.InDelta(t, 10, refusal.Wait.Minutes(), 1)
	r.age(c, refusal.Wait)
	assert.Equal(t, 1, r.allowed(5, c), "the wait is enough")

	r.Refund([]ratelimit.Charge{c})
	assert.Equal(t, 1, r.allowed(5, c))
	r.age(c, -time.Hour)
	assert.Zero(t, r.allowed(5, c), "a clock that goes back gives nothing")
	r.age(c, 10*time.Minute)
	assert.Equal(t, 1, r.allowed(5, c), "and takes nothing")
	r.age(c, 24*time.Hour)
	assert.Equal(t, 3, r.allowed(5, c))
}

func TestLimitsWarmUp(t *testing.T) {
	t.Parallel()
	r, c := newLimitsRig(t, dbtest.NewRedis(t).URL()), hourlyCharge("a", "", 36, 9)
	c.WarmUp = time.Hour
	anHour := func() (allowed int) {
		for range 12 {
			r.age(c, 5*time.Minute)
			allowed += r.allowed(10, c)
		}
		return allowed
	}
	assert.Equal(t, 3, r.allowed(10, c), "a third of the burst")
	assert.InDelta(t, 23, anHour(), 1, "from a third of the rate to the whole")
	assert.InDelta(t, 36, anHour(), 1)
	assert.InDelta(t, 65, r.life(c), 1, "the key lasts until it is cold")
	r.age(c, 66*time.Minute)
	assert.Equal(t, 3, r.allowed(10, c))
}

func TestLimitsKeepRedisSmall(t *testing.T) {
	t.Parallel()
	r := newLimitsRig(t, dbtest.NewRedis(t).URL())
	total, long := hourlyCharge("total", "", 2, 2), hourlyCharge("each", strings.Repeat("x", 10_000), 6, 5)
	assert.Equal(t, 2, r.allowed(5, total, long))
	assert.Zero(t, r.allowed(5, total, hourlyCharge("each", "refused", 6, 5)))

	names, err := r.direct().Keys(t.Context(), "*").Result()
	require.NoError(t, err)
	require.Len(t, names, 2)
	assert.Less(t, len(names[0])+len(names[1]), 120)
	assert.InDelta(t, 60, r.life(total), 1)
	assert.InDelta(t, 20, r.life(long), 1)

	long.Burst = 1_000_000_000
	assert.Equal(t, 3, r.allowed(5, long), "a changed limit keeps its count")
	assert.InDelta(t, keyLife.Minutes(), r.life(long), 1)

	require.NoError(t, r.direct().Del(t.Context(), limitKey(total.Key)).Err())
	require.NoError(t, r.direct().HSet(t.Context(), limitKey(total.Key), "another", "type").Err())
	assert.Equal(t, 2, r.allowed(5, total), "a damaged count starts afresh")
}

func TestLimitsPassOverASlowRedis(t *testing.T) {
	t.Parallel()
	r, c := newLimitsRig(t, dbtest.NewRedis(t).URL()), hourlyCharge("a", "", 1, 1)
	require.Equal(t, 1, r.allowed(1, c))
	require.NoError(t, r.direct().Do(t.Context(), "CLIENT", "PAUSE", 60_000, "WRITE").Err())
	r.Patience = time.Millisecond
	counted, refusal := r.Take([]ratelimit.Charge{c})
	assert.False(t, counted)
	require.NoError(t, refusal)
	require.NotNil(t, r.lastLate.Load())

	require.NoError(t, r.direct().Do(t.Context(), "CLIENT", "UNPAUSE").Err())
	r.Patience = time.Minute
	r.lastLate.Store(new(time.Now().Add(time.Hour)))
	counted, _ = r.Take([]ratelimit.Charge{c})
	assert.False(t, counted, "it isn't asked so soon after it was late")
	r.lastLate.Store(new(time.Now().Add(-redisclient.RetryAfter)))
	assert.Zero(t, r.allowed(1, c))
}

func TestLimitsOnACluster(t *testing.T) {
	t.Parallel()
	bus, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, port, _ := net.SplitHostPort(bus.Addr().String())
	require.NoError(t, bus.Close())
	// One node refuses keys of different slots as many nodes would.
	url := dbtest.NewRedis(t, "--cluster-enabled", "yes", "--cluster-port", port, "--cluster-announce-ip", "127.0.0.1").URL()
	options, err := redis.ParseURL(url)
	require.NoError(t, err)
	node := redis.NewClient(options)
	defer node.Close()
	require.NoError(t, node.ClusterAddSlotsRange(t.Context(), 0, 16383).Err())
	require.Eventually(t, func() bool {
		return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok")
	}, time.Minute, 20*time.Millisecond)

	r, total := newLimitsRig(t, strings.Replace(url, "redis:", "redis+cluster:", 1)), hourlyCharge("total", "", 100, 100)
	for _, user := range []string{"ann", "{ann}", "}{x}", "{}", "a:b\x00\xff"} {
		assert.Equal(t, 2, r.allowed(5, total, hourlyCharge("each", user, 2, 2)), user)
	}
	assert.Equal(t, 90, r.allowed(200, total))
	assert.NotEqual(t, limitKey(ratelimit.Key{Service: "a", User: "bc"}), limitKey(ratelimit.Key{Service: "ab", User: "c"}))
}
