package server_test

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

	st "github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func TestHotShareFollowsChanges(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a, ctx := r.replica(), t.Context()
	a.heat("capacity: 100, shard_count: 4")
	assert.Equal(t, [2]int64{10, 90}, a.split())
	assert.Contains(t, a.history(), pb.AdminAction_ADMIN_ACTION_SHARE)

	a.heat("capacity: 200")
	assert.Equal(t, [2]int64{20, 180}, a.split())
	a.awaitCount(180)
	a.heat("capacity: 50, hot_share_percent: 50")
	assert.Equal(t, [2]int64{25, 25}, a.split())

	for _, n := range []int{1024, 1} {
		_, err := a.Admin.SetShardCount(ctx, &pb.SetShardCountRequest{EventId: "e", TicketId: "t", ShardCount: int64(n)})
		require.NoError(t, err)
		assert.Len(t, a.stock().GetRows(), n)
		assert.Equal(t, [2]int64{25, 25}, a.split())
		assert.Equal(t, st.Balance{Released: 50, Available: 50}, a.Balance("e", "t"))
	}

	_, err := r.DB.ExecContext(ctx, "UPDATE stock SET remaining = 99 WHERE row_no = 1024")
	require.NoError(t, err)
	audit, err := a.Admin.Audit(ctx, &pb.AuditRequest{EventId: "e"})
	require.NoError(t, err)
	assert.False(t, audit.GetOk())
	audit, err = a.Admin.Audit(ctx, &pb.AuditRequest{EventId: "e", Repair: true})
	require.NoError(t, err)
	assert.True(t, audit.GetOk())
	assert.Equal(t, int64(25), audit.GetTickets()[0].GetHotShare())
	a.awaitCount(25)

	// An order outlives the mark.
	a.hold()
	order := a.accept()
	a.held.Store(false)
	a.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 50, hot: false}]}")
	a.awaitState(order.GetReservationId(), "HELD")
	assert.Nil(t, a.stock().GetHotShare())
	assert.Equal(t, [2]int64{49, 0}, a.split())
}

func TestHotPool(t *testing.T) {
	t.Parallel()
	a := hotNewRig(t).replica()
	a.heat("capacity: 100, draws: [{pool_id: p, units: 2}]", "pools: [{pool_id: p, capacity: 21}]")
	a.awaitCount(10)
	assert.Equal(t, map[string]int{"CONFIRMED": 10, "SOLD_OUT": 5}, st.Rush(15, func(i int) string {
		return a.buy(hotSale(fmt.Sprint(i), fmt.Sprint(i), 1))
	}))
	assert.Equal(t, st.Balance{Released: 21, Available: 1, Sold: 20}, a.Balance("e", "p"))
}

func TestHotDailyRelease(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	r.Proxy.SetClock(time.Date(2027, 3, 1, 9, 0, 0, 0, time.UTC))
	a := r.replica()
	a.heat("daily_release: {first_day: 2027-03-01, days: 2, time: '10:00', time_zone: UTC, quantity: 20, per_user_limit: 2}")
	assert.Equal(t, "SALE_NOT_STARTED", a.buy(hotSale("early", "u", 1)))
	var holds [2]string
	for day := range holds {
		r.Proxy.SetClock(time.Date(2027, 3, 1+day, 11, 0, 0, 0, time.UTC))
		a.awaitCount(18)
		assert.Equal(t, "CONFIRMED", a.buy(hotSale(fmt.Sprint("first", day), "u", 2)))
		assert.Equal(t, "USER_LIMIT", a.buy(hotSale(fmt.Sprint("second", day), "u", 1)))
		holds[day] = a.accept().GetReservationId()
		a.awaitState(holds[day], "HELD")
	}
	a.awaitState(holds[0], "EXPIRED")
	balance := a.Balance("e", "t")
	assert.Equal(t, st.Balance{Released: 40, Available: 17, Held: 1, Sold: 4, Lapsed: 18}, balance)
}

func TestHotDeleteAndRecreate(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a := r.replica()
	a.heat("capacity: 100")
	a.hold()
	old := a.accept()
	oldLog := r.key("log")

	// This replica has no Redis, so the old event's log stays there.
	admin := hotStart(t, r.Cluster, "")
	_, err := admin.Admin.SetPaused(t.Context(), &pb.SetPausedRequest{EventId: "e", Paused: true})
	require.NoError(t, err)
	_, err = admin.Admin.DeleteEvent(t.Context(), &pb.DeleteEventRequest{EventId: "e"})
	require.NoError(t, err)
	admin.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 1000, hot: true}]}")
	a.held.Store(false)

	a.awaitCount(900)
	a.awaitState(a.accept().GetReservationId(), "HELD")
	assert.Equal(t, "RESERVATION_NOT_FOUND", a.poll(old.GetReservationId()))
	assert.Positive(t, r.redis.ZCard(t.Context(), oldLog).Val())
}

func TestHotCalibrationReportsDrift(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a := r.replica()
	a.heat("capacity: 100")
	for _, drift := range []int64{500, -80} {
		// The worker's first calibration expects nothing, so it reports nothing.
		hotAwait(t, "the drift to be reported", func() bool {
			r.do("HSET", r.key("counts"), "left:t", 90+drift)
			return a.awaitCount(90).GetLastDrift() == drift
		})
	}
	hotAwait(t, "the audit to show it", func() bool {
		audit, err := a.Admin.Audit(t.Context(), &pb.AuditRequest{EventId: "e"})
		require.NoError(t, err)
		return audit.GetOk() && audit.GetTickets()[0].GetRedis().GetLastDrift() == -80
	})
}

func TestHotAvailabilityThroughRedis(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a := r.replica()
	a.Apply("{event_id: e, tickets: [{ticket_id: t, capacity: 100}]}")
	available := func() int64 {
		resp, err := a.GetAvailability(t.Context(), &pb.GetAvailabilityRequest{EventId: "e"})
		require.NoError(t, err)
		return resp.GetTickets()[0].GetAvailable()
	}
	var keys []string
	hotAwait(t, "figures in Redis", func() bool {
		require.Equal(t, int64(100), available())
		keys = r.redis.Keys(t.Context(), "*availability*").Val()
		return len(keys) == 1
	})
	plant := func(stock string) {
		r.do("SET", keys[0], fmt.Sprintf(`{"stock": %s, "read_time": %q}`, stock, time.Now().Format(time.RFC3339Nano)), "PX", 250)
	}
	hotAwait(t, "another replica's figures", func() bool {
		plant(`{"t": 77}`)
		return available() == 77
	})
	for i, stock := range []string{`{"t": 0}`, `{"t": -5}`, `{}`, `"junk"`} {
		require.Equal(t, st.OK, a.Buy("e", fmt.Sprint(i), "u", st.Item("t", 1)))
		hotAwait(t, "MySQL's figures in place of "+stock, func() bool {
			plant(stock)
			n := available()
			require.Positive(t, n)
			return n == int64(99-i)
		})
	}
	a.cut.Store(true)
	require.Equal(t, st.OK, a.Buy("e", "last", "u", st.Item("t", 6)))
	hotAwait(t, "figures without Redis", func() bool { return available() == 90 })
}

func TestHotLivePage(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a := &hotReplica{t: t, Replica: r.Replica(func(cfg *server.Config) { cfg.Redis, cfg.HTTPListen = r.server.URL(), "127.0.0.1:0" })}
	a.heat("capacity: 100, shard_count: 2")
	var page struct{ Resources []json.RawMessage }
	hotAwait(t, "the rows", func() bool {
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
	r := hotNewRig(t)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	logger := slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	at := func(url string) string { return strings.ReplaceAll(url, "HOST", r.server.Addr()) }

	wrong := []string{"redis://:s3cret@HOST", "rediss://u:s3cret@HOST", "redis+cluster://:s3cret@HOST", "redis+sentinel://:s3cret@HOST?master_name=m&password=s3cret"}
	for _, url := range wrong {
		r.Replica(func(cfg *server.Config) { cfg.Redis, cfg.Logger = at(url), logger }).Stop()
	}
	text, err := os.ReadFile(log.Name())
	require.NoError(t, err)
	assert.Equal(t, len(wrong), strings.Count(string(text), "Redis doesn't answer"))
	assert.NotContains(t, string(text), "s3cret")

	for _, url := range []string{
		"s3cret@HOST", "redis://:s3cret%zz@HOST", "redis://:s3cret/s3cret@HOST", "redis://:s3cret#@HOST", "redis://u:s3cret", "http://:s3cret@HOST",
		"redis://HOST/s3cret", "redis://HOST?s3cret=1", "redis+sentinel://HOST?password=s3cret", "redis+ring://:s3cret@HOST",
	} {
		_, err := server.Start(t.Context(), server.Config{DSN: r.DSN, Listen: "127.0.0.1:0", Redis: at(url), Logger: logger})
		require.ErrorContains(t, err, "the Redis URL is malformed", url)
		assert.NotContains(t, err.Error(), "s3cret")
	}
}
