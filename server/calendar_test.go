package server_test

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func TestSalePeriodsStopNewOrdersOnly(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(`
sale_start_time: 2027-03-01T10:00:00Z
sale_end_time: 2027-03-01T14:00:00Z
tickets:
  - {ticket_id: wide, capacity: 20, sale_start_time: 2027-03-01T09:00:00Z, sale_end_time: 2027-03-01T15:00:00Z}
  - {ticket_id: narrow, capacity: 20, sale_start_time: 2027-03-01T11:00:00Z, sale_end_time: 2027-03-01T12:00:00Z}`)
	v.awaitAvailability("wide", 20, pb.SaleState_SALE_STATE_NOT_STARTED, time.Time{})

	for _, edge := range []struct {
		hour                  int
		ticket, before, after string
	}{
		{10, "wide", "SALE_NOT_STARTED", servertest.OK},
		{11, "narrow", "SALE_NOT_STARTED", servertest.OK},
		{12, "narrow", servertest.OK, "SALE_ENDED"},
		{14, "wide", servertest.OK, "SALE_ENDED"},
	} {
		v.Proxy.SetClock(venueTime(1, edge.hour).Add(-time.Microsecond))
		assert.Equal(t, edge.before, v.buy("u", edge.ticket, 1), "%+v", edge)
		if edge.hour == 14 {
			v.hold("paid", "wide", 2)
			v.hold("dropped", "wide", 3)
		}
		v.Proxy.Advance(time.Microsecond)
		assert.Equal(t, edge.after, v.buy("u", edge.ticket, 1), "%+v", edge)
	}

	v.hold("paid", "wide", 2) // a repeat
	assert.Equal(t, servertest.OK, v.confirm("paid", false))
	assert.Equal(t, servertest.OK, v.cancel("dropped"))
	assert.Equal(t, servertest.OK, v.giveBack("paid", "r", servertest.Item("wide", 1)))
	v.awaitAvailability("wide", 17, pb.SaleState_SALE_STATE_ENDED, time.Time{})
}

func TestAPauseStopsNewOrdersOnly(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = "tickets: [{ticket_id: t, capacity: 10}]"
	v.apply(event)
	v.hold("paid", "t", 2)
	v.hold("dropped", "t", 3)

	v.pause(true)
	assert.Equal(t, map[string]int{"SALE_PAUSED": 4}, v.rush(4, "t", 1))
	assert.Empty(t, v.apply(event).GetChanges(), "a file that doesn't mention the pause keeps it")
	assert.Equal(t, servertest.OK, v.confirm("paid", false))
	assert.Equal(t, servertest.OK, v.cancel("dropped"))
	assert.Equal(t, servertest.OK, v.giveBack("paid", "r", servertest.Item("t", 1)))
	v.awaitAvailability("t", 9, pb.SaleState_SALE_STATE_PAUSED, time.Time{})

	v.pause(false)
	assert.Equal(t, map[string]int{servertest.OK: 9, "SOLD_OUT": 1}, v.rush(10, "t", 1))
}

// dailyEvent takes the days, the time, the quantity and whether to carry over.
const dailyEvent = `
hold_ttl: 48h
max_hold_ttl: 48h
tickets:
  - ticket_id: t
    daily_release: {first_day: 2027-03-01, time_zone: UTC, days: %d, time: "%s", quantity: %d, carry_over: %t}`

func TestABuyerAtTheReleaseInstantNeedsNoTimer(t *testing.T) {
	t.Parallel()
	v := newVenue(t, func(cfg *server.Config) { cfg.Logger = slog.New(slog.DiscardHandler) })
	v.apply(dailyEvent, 2, "10:00", 10, false)
	// Background releases start from this listing of events.
	var listings atomic.Int64
	v.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.Contains(query, "revision >= ") {
			listings.Add(1)
			return dbtest.DropQuery
		}
		return dbtest.Forward
	})
	require.Eventually(t, func() bool { return listings.Load() >= 2 }, servertest.Patience, 10*time.Millisecond)

	for day, before := range []string{"SALE_NOT_STARTED", "SOLD_OUT"} {
		v.Proxy.SetClock(venueTime(1+day, 10).Add(-time.Microsecond))
		assert.Equal(t, map[string]int{before: 2}, v.rush(2, "t", 1))
		v.Proxy.Advance(time.Microsecond)
		assert.Equal(t, map[string]int{servertest.OK: 10, "SOLD_OUT": 10}, v.rush(20, "t", 1))
	}
	v.assertBalance("t", servertest.Balance{Released: 20, Sold: 20})
}

func TestReleasesFollowTheLocalClockOverItsChange(t *testing.T) {
	t.Parallel()
	v := newVenue(t, func(cfg *server.Config) {
		dsn, err := mysql.ParseDSN(cfg.DSN)
		require.NoError(t, err)
		dsn.Params = map[string]string{"time_zone": "'+09:00'"}
		dsn.Loc, err = time.LoadLocation("Pacific/Chatham")
		require.NoError(t, err)
		cfg.DSN = dsn.FormatDSN()
	})
	v.apply(`
tickets:
  - ticket_id: t
    daily_release: {first_day: 2027-03-13, days: 3, time: "15:00", time_zone: America/Chicago, quantity: 10, carry_over: true}`)
	v.awaitAvailability("t", 0, pb.SaleState_SALE_STATE_NOT_STARTED, venueTime(13, 21))

	for day, release := range []time.Time{venueTime(13, 21), venueTime(14, 20), venueTime(15, 20)} {
		n := int64(day)
		v.Proxy.SetClock(release.Add(-time.Microsecond))
		v.assertBalance("t", servertest.Balance{Released: 10 * n, Available: 4 * n, Sold: 6 * n})
		v.Proxy.SetClock(release)
		assert.Equal(t, map[string]int{servertest.OK: 6}, v.rush(6, "t", 1))
	}
	v.Proxy.SetClock(venueTime(14, 0)) // a failover to a host whose clock is behind
	v.assertBalance("t", servertest.Balance{Released: 30, Available: 12, Sold: 18})
	v.Proxy.SetClock(venueTime(30, 0))
	v.assertBalance("t", servertest.Balance{Released: 30, Available: 12, Sold: 18})
	assert.Equal(t, 3, v.count("ledger"))
}

func TestReleasesMissedWhileTheServiceIsDown(t *testing.T) {
	t.Parallel()
	for carryOver, left := range map[bool]int64{true: 27, false: 10} {
		t.Run(fmt.Sprint("carry_over=", carryOver), func(t *testing.T) {
			t.Parallel()
			v := newVenue(t)
			v.apply(dailyEvent, 5, "10:00", 10, carryOver)
			v.Proxy.SetClock(venueTime(1, 10))
			v.sell("early", "t", 3)
			v.a.Stop()
			v.b.Stop()

			v.Proxy.SetClock(venueTime(3, 11))
			v.a, v.b = v.Replica(), v.Replica()
			assert.Equal(t, map[string]int{servertest.OK: int(left), "SOLD_OUT": 30 - int(left)}, v.rush(30, "t", 1))
			v.assertBalance("t", servertest.Balance{Released: 30, Sold: 3 + left, Lapsed: 27 - left})
		})
	}
}

func TestUnitsOfAClosedDayLapse(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(`
hold_ttl: 30h
max_hold_ttl: 30h
pools: [{pool_id: hall, capacity: 100}]
tickets:
  - ticket_id: t
    draws: [{pool_id: hall, units: 2}]
    daily_release: {first_day: 2027-03-01, days: 2, time: "10:00", time_zone: UTC, quantity: 20, per_user_limit: 5}`)
	v.Proxy.SetClock(venueTime(1, 10))
	v.sell("returned", "t", 5)
	v.hold("cancelled", "t", 1)
	v.hold("expired", "t", 2)
	v.hold("confirmed", "t", 4)
	assert.Equal(t, "USER_LIMIT", v.buy("returned", "t", 1))

	v.Proxy.SetClock(venueTime(2, 10))
	v.assertBalance("t", servertest.Balance{Released: 40, Available: 20, Held: 7, Sold: 5, Lapsed: 8})
	assert.Equal(t, servertest.OK, v.buy("returned", "t", 5), "the limit counts per release")
	assert.Equal(t, servertest.OK, v.giveBack("returned", "r", servertest.Item("t", 3)))
	assert.Equal(t, "USER_LIMIT", v.buy("returned", "t", 1), "yesterday's return makes no room today")
	assert.Equal(t, servertest.OK, v.cancel("cancelled"))
	assert.Equal(t, servertest.OK, v.confirm("confirmed", false))
	v.expire("expired")
	v.assertBalance("t", servertest.Balance{Released: 40, Available: 15, Sold: 11, Lapsed: 14})
	v.assertBalance("hall", servertest.Balance{Released: 100, Available: 78, Sold: 22})

	assert.Equal(t, servertest.OK, v.confirm("expired", true))
	v.assertBalance("t", servertest.Balance{Released: 40, Available: 13, Sold: 13, Lapsed: 14})
	assert.Equal(t, servertest.OK, v.giveBack("expired", "r"))
	v.assertBalance("t", servertest.Balance{Released: 40, Available: 15, Sold: 11, Lapsed: 14})

	v.Proxy.SetClock(venueTime(3, 10).Add(-time.Microsecond))
	assert.Equal(t, servertest.OK, v.buy("last", "t", 1))
	v.Proxy.Advance(time.Microsecond)
	assert.Equal(t, "SOLD_OUT", v.buy("late", "t", 1))
	v.assertBalance("t", servertest.Balance{Released: 40, Sold: 12, Lapsed: 28})
}

func TestEditsToAScheduleApplyToFutureReleases(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(dailyEvent, 3, "10:00", 10, true)
	v.Proxy.SetClock(venueTime(1, 11))
	v.apply(dailyEvent, 3, "15:00", 7, true)
	v.Proxy.SetClock(venueTime(1, 16))
	v.sell("first", "t", 2)
	v.awaitAvailability("t", 8, pb.SaleState_SALE_STATE_ON_SALE, venueTime(2, 15))

	v.Proxy.SetClock(venueTime(2, 15))
	v.apply(dailyEvent, 1, "15:00", 7, true)
	v.Proxy.SetClock(venueTime(6, 16))
	v.assertBalance("t", servertest.Balance{Released: 17, Available: 15, Sold: 2})

	v.apply(dailyEvent, 7, "15:00", 5, false)
	v.assertBalance("t", servertest.Balance{Released: 17, Available: 15, Sold: 2})
	v.Proxy.SetClock(venueTime(7, 15))
	assert.Equal(t, servertest.OK, v.giveBack("first", "r"))
	v.assertBalance("t", servertest.Balance{Released: 22, Available: 5, Lapsed: 17})
}
