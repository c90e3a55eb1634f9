package hot_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func TestHotShareFollowsChanges(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a, link := linkedReplica(c)
	markHot(a, "capacity: 100, shard_count: 4")
	assert.Equal(t, [2]int64{10, 90}, split(a))
	assert.Contains(t, actionsOf(a), pb.AdminAction_ADMIN_ACTION_SHARE)

	markHot(a, "capacity: 200")
	assert.Equal(t, [2]int64{20, 180}, split(a))
	awaitRedisCount(a, 180)
	markHot(a, "capacity: 50, hot_share_percent: 50")
	assert.Equal(t, [2]int64{25, 25}, split(a))

	for _, n := range []int{1024, 1} {
		require.NoError(t, a.Reshard("t", int64(n)))
		assert.Len(t, stockOf(a).GetRows(), n)
		assert.Equal(t, [2]int64{25, 25}, split(a))
		a.AssertBalance("t", harness.Balance{Released: 50, Available: 50})
	}

	c.Exec("UPDATE stock SET remaining = 99 WHERE row_no = 1024")
	assert.False(t, a.Audit().GetOk())
	audit := a.Repair()
	assert.True(t, audit.GetOk())
	assert.Equal(t, int64(25), audit.GetTickets()[0].GetHotShare())
	awaitRedisCount(a, 25)

	// An order outlives the mark.
	link.stopWrites()
	order := accept(a)
	link.resumeWrites()
	a.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 50, hot: false}]}")
	awaitState(a, order.GetReservationId(), "HELD")
	assert.Nil(t, stockOf(a).GetHotShare())
	assert.Equal(t, [2]int64{49, 0}, split(a))
}

func TestHotPool(t *testing.T) {
	t.Parallel()
	a := harness.NewWithRedis(t).Replica()
	markHot(a, "capacity: 100, draws: [{pool_id: p, units: 2}]", "pools: [{pool_id: p, capacity: 21}]")
	awaitRedisCount(a, 10)
	assert.Equal(t, map[string]int{"CONFIRMED": 10, "SOLD_OUT": 5}, harness.Rush(15, func(i int) string {
		return submitAndWait(a, saleOrder(fmt.Sprint(i), fmt.Sprint(i), 1))
	}))
	a.AssertBalance("p", harness.Balance{Released: 21, Available: 1, Sold: 20})
}

func TestHotDailyRelease(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	c.Proxy.SetClock(time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC))
	a := c.Replica()
	markHot(a, "daily_release: {first_day: 2027-03-01, days: 2, time: '10:00', time_zone: UTC, quantity: 20, per_user_limit: 2}")
	assert.Equal(t, "SALE_NOT_STARTED", submitAndWait(a, saleOrder("early", "u", 1)))
	var holds [2]string
	for day := range holds {
		c.Proxy.SetClock(time.Date(2027, 3, 1+day, 11, 0, 0, 0, time.UTC))
		awaitRedisCount(a, 18)
		assert.Equal(t, "CONFIRMED", submitAndWait(a, saleOrder(fmt.Sprint("first", day), "u", 2)))
		assert.Equal(t, "USER_LIMIT", submitAndWait(a, saleOrder(fmt.Sprint("second", day), "u", 1)))
		holds[day] = accept(a).GetReservationId()
		awaitState(a, holds[day], "HELD")
	}
	awaitState(a, holds[0], "EXPIRED")
	balance := a.Balance("t")
	assert.Equal(t, harness.Balance{Released: 40, Available: 17, Held: 1, Sold: 4, Lapsed: 18}, balance)
}

func TestHotDeleteAndRecreate(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a, link := linkedReplica(c)
	markHot(a, "capacity: 100")
	link.stopWrites()
	old := accept(a)
	oldLog := redisKey(c, "log")

	// This replica has no Redis, so the old event's log stays there.
	admin := c.Replica(harness.WithRedis(""))
	admin.PauseAndDelete()
	admin.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 1000, hot: true}]}")
	link.resumeWrites()

	awaitRedisCount(a, 900)
	awaitState(a, accept(a).GetReservationId(), "HELD")
	assert.Equal(t, "RESERVATION_NOT_FOUND", poll(a, old.GetReservationId()))
	assert.Positive(t, c.Redis.Client.ZCard(t.Context(), oldLog).Val())
}

func TestHotCalibrationReportsDrift(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a := c.Replica()
	markHot(a, "capacity: 100")
	for _, drift := range []int64{500, -80} {
		// The worker's first calibration expects nothing, so it reports nothing.
		harness.Await(t, "the drift to be reported", func() bool {
			c.Redis.Do("HSET", redisKey(c, "counts"), "left:t", 90+drift)
			return awaitRedisCount(a, 90).GetLastDrift() == drift
		})
	}
	harness.Await(t, "the audit to show it", func() bool {
		audit := a.Audit()
		return audit.GetOk() && audit.GetTickets()[0].GetRedis().GetLastDrift() == -80
	})
}

func TestHotAvailabilityThroughRedis(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a, link := linkedReplica(c)
	a.Apply(harness.OneTicket(100))
	shown := func() int64 {
		resp, err := a.Stock.GetAvailability(t.Context(), &pb.GetAvailabilityRequest{EventId: "e"})
		require.NoError(t, err)
		return resp.GetTickets()[0].GetAvailable()
	}
	var keys []string
	harness.Await(t, "figures in Redis", func() bool {
		require.Equal(t, int64(100), shown())
		keys = c.Redis.Client.Keys(t.Context(), "*availability*").Val()
		return len(keys) == 1
	})
	plant := func(stock string) {
		c.Redis.Do("SET", keys[0], fmt.Sprintf(`{"stock": %s, "read_time": %q}`, stock, time.Now().Format(time.RFC3339Nano)), "PX", 250)
	}
	harness.Await(t, "another replica's figures", func() bool {
		plant(`{"t": 77}`)
		return shown() == 77
	})
	for i, stock := range []string{`{"t": 0}`, `{"t": -5}`, `{}`, `"junk"`} {
		require.Equal(t, "OK", a.Buy(fmt.Sprint(i), "u", "t=1"))
		harness.Await(t, "MySQL's figures in place of "+stock, func() bool {
			plant(stock)
			n := shown()
			require.Positive(t, n)
			return n == int64(99-i)
		})
	}
	link.cut.Store(true)
	require.Equal(t, "OK", a.Buy("last", "u", "t=6"))
	harness.Await(t, "figures without Redis", func() bool { return shown() == 90 })
}

func TestHotLivePage(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a := c.Replica(harness.WithHTTP)
	markHot(a, "capacity: 100, shard_count: 2")
	var page struct{ Resources []json.RawMessage }
	harness.Await(t, "the rows", func() bool {
		resp, err := http.Get("http://" + a.Server.HTTPAddr() + "/live/rows?event=e")
		require.NoError(t, err)
		defer resp.Body.Close()
		return json.NewDecoder(resp.Body).Decode(&page) == nil
	})
	require.Len(t, page.Resources, 1)
	assert.JSONEq(t, `{"id": "t", "capacity": 100, "rows": [5, 5], "hot_share": 90}`, string(page.Resources[0]))
}

func TestHotPasswordIsNeverLogged(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	at := func(url string) string { return strings.ReplaceAll(url, "HOST", c.Redis.Addr()) }

	wrong := []string{
		"redis://:s3cret@HOST", "rediss://u:s3cret@HOST", "redis+cluster://:s3cret@HOST",
		"redis+sentinel://:s3cret@HOST?master_name=m&password=s3cret",
	}
	for _, url := range wrong {
		c.Replica(func(cfg *server.Config) { cfg.Redis, cfg.Logger = at(url), logger }).Stop()
	}
	text, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Equal(t, len(wrong), strings.Count(string(text), "Redis doesn't answer"))
	assert.NotContains(t, string(text), "s3cret")

	for _, url := range []string{
		"s3cret@HOST", "redis://:s3cret%zz@HOST", "redis://:s3cret/s3cret@HOST", "redis://:s3cret#@HOST", "redis://u:s3cret",
		"http://:s3cret@HOST", "redis://HOST/s3cret", "redis://HOST?s3cret=1",
		"redis+sentinel://HOST?password=s3cret", "redis+ring://:s3cret@HOST",
	} {
		_, err := server.Start(t.Context(), server.Config{DSN: c.DSN, Listen: "127.0.0.1:0", Redis: at(url), Logger: logger})
		require.ErrorContains(t, err, "the Redis URL is malformed", url)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
