package event_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

func TestSalePeriodsStopNewOrdersOnly(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(`
sale_start_time: 2027-03-01T10:00:00Z
sale_end_time: 2027-03-01T14:00:00Z
tickets:
  - {ticket_id: wide, capacity: 20, sale_start_time: 2027-03-01T09:00:00Z, sale_end_time: 2027-03-01T15:00:00Z}
  - {ticket_id: narrow, capacity: 20, sale_start_time: 2027-03-01T11:00:00Z, sale_end_time: 2027-03-01T12:00:00Z}`)
	awaitAvailability(c, "wide", 20, pb.SaleState_SALE_STATE_NOT_STARTED, time.Time{})

	for _, edge := range []struct {
		hour                  int
		ticket, before, after string
	}{
		{10, "wide", "SALE_NOT_STARTED", "OK"},
		{11, "narrow", "SALE_NOT_STARTED", "OK"},
		{12, "narrow", "OK", "SALE_ENDED"},
		{14, "wide", "OK", "SALE_ENDED"},
	} {
		c.Proxy.SetClock(harness.March(1, edge.hour).Add(-time.Microsecond))
		assert.Equal(t, edge.before, c.A.Buy(c.NewID(), "u", edge.ticket+"=1"), "%+v", edge)
		if edge.hour == 14 {
			c.A.MustHold("paid", "wide=2")
			c.A.MustHold("dropped", "wide=3")
		}
		c.Proxy.Advance(time.Microsecond)
		assert.Equal(t, edge.after, c.A.Buy(c.NewID(), "u", edge.ticket+"=1"), "%+v", edge)
	}

	c.A.MustHold("paid", "wide=2") // a repeat
	assert.Equal(t, "OK", c.A.Confirm("paid"))
	assert.Equal(t, "OK", c.A.Cancel("dropped"))
	assert.Equal(t, "OK", c.A.Return("paid", "r", "wide=1"))
	awaitAvailability(c, "wide", 17, pb.SaleState_SALE_STATE_ENDED, time.Time{})
}

func TestAPauseStopsNewOrdersOnly(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = "tickets: [{ticket_id: t, capacity: 10}]"
	c.B.Apply(event)
	c.A.MustHold("paid", "t=2")
	c.A.MustHold("dropped", "t=3")

	c.B.Pause()
	assert.Equal(t, map[string]int{"SALE_PAUSED": 4}, c.RushBuyers(4, "t=1"))
	assert.Empty(t, c.B.Apply(event).GetChanges(), "a file that doesn't mention the pause keeps it")
	assert.Equal(t, "OK", c.A.Confirm("paid"))
	assert.Equal(t, "OK", c.A.Cancel("dropped"))
	assert.Equal(t, "OK", c.A.Return("paid", "r", "t=1"))
	awaitAvailability(c, "t", 9, pb.SaleState_SALE_STATE_PAUSED, time.Time{})

	c.B.Resume()
	assert.Equal(t, map[string]int{"OK": 9, "SOLD_OUT": 1}, c.RushBuyers(10, "t=1"))
}

func TestABuyerAtTheReleaseInstantNeedsNoTimer(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "", harness.WithoutLog)
	c.B.Apply(dailyEvent(2, "10:00", 10, false))
	// Background releases start from this listing of events.
	c.Proxy.Drop(t, dbtest.Every(tag.CatalogList), dbtest.DropQuery).Await(2)

	for day, before := range []string{"SALE_NOT_STARTED", "SOLD_OUT"} {
		c.Proxy.SetClock(harness.March(1+day, 10).Add(-time.Microsecond))
		assert.Equal(t, map[string]int{before: 2}, c.RushBuyers(2, "t=1"))
		c.Proxy.Advance(time.Microsecond)
		assert.Equal(t, map[string]int{"OK": 10, "SOLD_OUT": 10}, c.RushBuyers(20, "t=1"))
	}
	c.B.AssertBalance("t", harness.Balance{Released: 20, Sold: 20})
}

func TestReleasesFollowTheLocalClockOverItsChange(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "", func(cfg *server.Config) {
		dsn, err := mysql.ParseDSN(cfg.DSN)
		require.NoError(t, err)
		dsn.Params = map[string]string{"time_zone": "'+09:00'"}
		dsn.Loc, err = time.LoadLocation("Pacific/Chatham")
		require.NoError(t, err)
		cfg.DSN = dsn.FormatDSN()
	})
	c.B.Apply(`
tickets:
  - ticket_id: t
    daily_release: {first_day: 2027-03-13, days: 3, time: "15:00", time_zone: America/Chicago, quantity: 10, carry_over: true}`)
	awaitAvailability(c, "t", 0, pb.SaleState_SALE_STATE_NOT_STARTED, harness.March(13, 21))

	for day, release := range []time.Time{harness.March(13, 21), harness.March(14, 20), harness.March(15, 20)} {
		n := int64(day)
		c.Proxy.SetClock(release.Add(-time.Microsecond))
		c.B.AssertBalance("t", harness.Balance{Released: 10 * n, Available: 4 * n, Sold: 6 * n})
		c.Proxy.SetClock(release)
		assert.Equal(t, map[string]int{"OK": 6}, c.RushBuyers(6, "t=1"))
	}
	c.Proxy.SetClock(harness.March(14, 0)) // a failover to a host whose clock is behind
	c.B.AssertBalance("t", harness.Balance{Released: 30, Available: 12, Sold: 18})
	c.Proxy.SetClock(harness.March(30, 0))
	c.B.AssertBalance("t", harness.Balance{Released: 30, Available: 12, Sold: 18})
	assert.Equal(t, 3, c.Count("ledger"))
}

func TestReleasesMissedWhileTheServiceIsDown(t *testing.T) {
	t.Parallel()
	for carryOver, left := range map[bool]int64{true: 27, false: 10} {
		t.Run(fmt.Sprint("carry_over=", carryOver), func(t *testing.T) {
			t.Parallel()
			c := harness.StartAt(t, harness.March(1, 0), "")
			c.B.Apply(dailyEvent(5, "10:00", 10, carryOver))
			c.Proxy.SetClock(harness.March(1, 10))
			c.A.MustBuy("early", "t=3")
			c.A.Stop()
			c.B.Stop()

			c.Proxy.SetClock(harness.March(3, 11))
			c.A, c.B = c.Replica(), c.Replica()
			assert.Equal(t, map[string]int{"OK": int(left), "SOLD_OUT": 30 - int(left)}, c.RushBuyers(30, "t=1"))
			c.B.AssertBalance("t", harness.Balance{Released: 30, Sold: 3 + left, Lapsed: 27 - left})
		})
	}
}

func TestUnitsOfAClosedDayLapse(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(`
hold_ttl: 30h
max_hold_ttl: 30h
pools: [{pool_id: hall, capacity: 100}]
tickets:
  - ticket_id: t
    draws: [{pool_id: hall, units: 2}]
    daily_release: {first_day: 2027-03-01, days: 2, time: "10:00", time_zone: UTC, quantity: 20, per_user_limit: 5}`)
	c.Proxy.SetClock(harness.March(1, 10))
	c.A.MustBuy("returned", "t=5")
	c.A.MustHold("cancelled", "t=1")
	c.A.MustHold("expired", "t=2")
	c.A.MustHold("confirmed", "t=4")
	assert.Equal(t, "USER_LIMIT", c.A.Buy(c.NewID(), "returned", "t=1"))

	c.Proxy.SetClock(harness.March(2, 10))
	c.B.AssertBalance("t", harness.Balance{Released: 40, Available: 20, Held: 7, Sold: 5, Lapsed: 8})
	assert.Equal(t, "OK", c.A.Buy(c.NewID(), "returned", "t=5"), "the limit counts per release")
	assert.Equal(t, "OK", c.A.Return("returned", "r", "t=3"))
	assert.Equal(t, "USER_LIMIT", c.A.Buy(c.NewID(), "returned", "t=1"), "yesterday's return makes no room today")
	assert.Equal(t, "OK", c.A.Cancel("cancelled"))
	assert.Equal(t, "OK", c.A.Confirm("confirmed"))
	c.Expire("expired")
	c.B.AssertBalance("t", harness.Balance{Released: 40, Available: 15, Sold: 11, Lapsed: 14})
	c.B.AssertBalance("hall", harness.Balance{Released: 100, Available: 78, Sold: 22})

	assert.Equal(t, "OK", c.A.Reacquire("expired"))
	c.B.AssertBalance("t", harness.Balance{Released: 40, Available: 13, Sold: 13, Lapsed: 14})
	assert.Equal(t, "OK", c.A.ReturnAll("expired", "r"))
	c.B.AssertBalance("t", harness.Balance{Released: 40, Available: 15, Sold: 11, Lapsed: 14})

	c.Proxy.SetClock(harness.March(3, 10).Add(-time.Microsecond))
	assert.Equal(t, "OK", c.A.Buy(c.NewID(), "last", "t=1"))
	c.Proxy.Advance(time.Microsecond)
	assert.Equal(t, "SOLD_OUT", c.A.Buy(c.NewID(), "late", "t=1"))
	c.B.AssertBalance("t", harness.Balance{Released: 40, Sold: 12, Lapsed: 28})
}

func TestEditsToAScheduleApplyToFutureReleases(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(dailyEvent(3, "10:00", 10, true))
	c.Proxy.SetClock(harness.March(1, 11))
	c.B.Apply(dailyEvent(3, "15:00", 7, true))
	c.Proxy.SetClock(harness.March(1, 16))
	c.A.MustBuy("first", "t=2")
	awaitAvailability(c, "t", 8, pb.SaleState_SALE_STATE_ON_SALE, harness.March(2, 15))

	c.Proxy.SetClock(harness.March(2, 15))
	c.B.Apply(dailyEvent(1, "15:00", 7, true))
	c.Proxy.SetClock(harness.March(6, 16))
	c.B.AssertBalance("t", harness.Balance{Released: 17, Available: 15, Sold: 2})

	c.B.Apply(dailyEvent(7, "15:00", 5, false))
	c.B.AssertBalance("t", harness.Balance{Released: 17, Available: 15, Sold: 2})
	c.Proxy.SetClock(harness.March(7, 15))
	assert.Equal(t, "OK", c.A.ReturnAll("first", "r"))
	c.B.AssertBalance("t", harness.Balance{Released: 22, Available: 5, Lapsed: 17})
}
