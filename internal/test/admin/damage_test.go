package admin_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const festival = `
pools: [{pool_id: hall, capacity: 30}]
tickets:
  - {ticket_id: t, capacity: 10, draws: [{pool_id: hall, units: 2}]}
  - {ticket_id: lapsing, daily_release: {first_day: 2027-03-01, days: 9, time: "00:00", time_zone: UTC, quantity: 5}}
  - {ticket_id: kept, daily_release: {first_day: 2027-03-01, days: 9, time: "00:00", time_zone: UTC, quantity: 5, carry_over: true}}`

var damages = map[string]string{
	"settings that aren't JSON": "settings = 'junk'",
	"impossible settings":       `settings = REPLACE(settings, '"capacity":10', '"capacity":-10')`,
	"releases that aren't JSON": "releases = '{'",
	"impossible releases":       `releases = '{"kept":{"day":7,"released":-1}}'`,
	"settings and releases":     "settings = '', releases = ''",
}

// startFestival sells on three days. On the first a release sells out, and so closes with no line in the ledger.
func startFestival(t *testing.T) *harness.Cluster {
	t.Helper()
	c := harness.StartAt(t, harness.March(1, 1), festival, harness.WithoutLog)
	c.A.MustBuy("day 1", "t=4 lapsing=5 kept=1")
	c.Proxy.SetClock(harness.March(2, 1))
	c.A.MustBuy("day 2", "lapsing=2")
	c.Proxy.SetClock(harness.March(3, 1))
	c.A.MustBuy("day 3", "lapsing=1 kept=3")
	return c
}

func TestApplyMendsADamagedEvent(t *testing.T) {
	t.Parallel()
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startFestival(t)
			before := c.A.Audit()
			c.Change("UPDATE events SET " + damage)
			require.Contains(t, strings.Join(c.A.Audit().GetProblems(), ""), "apply its event file to mend it")

			assert.Contains(t, c.B.Apply(festival).GetChanges()[0], "mend event e")
			assert.Equal(t, before.String(), c.A.Audit().String())
			if strings.HasPrefix(damage, "settings") {
				assert.Equal(t, "SALE_PAUSED", c.A.Buy("early", "ann", "t=1"), "it may have been paused before")
				c.B.Resume()
			}
			assert.Equal(t, "SOLD_OUT", c.A.Buy("too many", "ann", "lapsing=5"))
			c.A.MustBuy("the rest", "t=6 lapsing=4 kept=11")
			require.Equal(t, "OK", c.A.Return("day 1", "r", "lapsing=1"))
			assert.Equal(t, "SOLD_OUT", c.A.Buy("one more", "ann", "lapsing=1"), "a ticket of a closed day lapses")
		})
	}
}

func TestMendingKeepsWhatIsSold(t *testing.T) {
	t.Parallel()
	c := startFestival(t)
	c.Change("UPDATE events SET settings = 'junk'")
	for _, tc := range []struct{ old, new, want string }{
		{"capacity: 10", "capacity: 3", "CAPACITY_BELOW_TAKEN"},
		{"capacity: 30", "capacity: 7", "CAPACITY_BELOW_TAKEN"},
		{"units: 2", "units: 1", "TICKET_HAS_SALES"},
		{"ticket_id: kept", "ticket_id: other", "TICKET_HAS_SALES"},
		{"capacity: 10", `daily_release: {first_day: 2027-03-01, days: 1, time: "00:00", time_zone: UTC, quantity: 5}`, "TICKET_HAS_SALES"},
	} {
		_, err := c.B.TryApply(c.B.Event(strings.Replace(festival, tc.old, tc.new, 1)))
		assert.Equal(t, tc.want, harness.Reason(err), tc.new)
	}
	c.B.Apply(strings.Replace(festival, "capacity: 10", "capacity: 5", 1))
	c.A.AssertStock(1, 0, 4)
}

func TestMendingCountsATicketThatLapsesMeanwhileOnce(t *testing.T) {
	t.Parallel()
	c := startFestival(t)
	c.Change("UPDATE events SET settings = 'junk'")
	mended := c.HoldCall(dbtest.Next(tag.Edit).With(sale.QueueScope), func() string {
		_, err := c.B.TryApply(c.B.Event(festival))
		return harness.Reason(err)
	})
	// A still has the event in its cache, and this return needs none of the stock rows that the edit has locked.
	returned := c.Decided(func() string { return c.A.Return("day 1", "r", "lapsing=1") })
	written := harness.Go(returned)
	require.Equal(t, "OK", mended())
	require.Equal(t, "OK", harness.Receive(t, written))
	assert.Empty(t, c.A.Audit().GetProblems())
}

func TestADamagedEventIsListedAndCanBeDeleted(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 1), "", harness.WithoutLog)
	c.A.On("a").Apply(harness.Plenty)
	c.A.On("z").Apply(harness.Plenty)
	for name, damage := range damages {
		c.A.Apply(festival)
		c.A.MustBuy("o", "t=1")
		c.Change("UPDATE events SET " + damage + " WHERE event_id = 'e'")
		var listed []string
		for req := (&pb.ListEventsRequest{PageSize: 1}); len(listed) == 0 || req.GetPageToken() != ""; {
			page, err := c.B.Admin.ListEvents(t.Context(), req)
			require.NoError(t, err, name)
			for _, e := range page.GetEvents() {
				listed = append(listed, e.GetEventId())
			}
			for _, e := range page.GetDamagedEvents() {
				listed = append(listed, "damaged "+e.GetEventId())
				assert.Contains(t, e.GetProblem(), "can't be read", name)
			}
			req.PageToken = page.GetNextPageToken()
		}
		assert.Equal(t, []string{"a", "damaged e", "z"}, listed, name)
		assert.Equal(t, "INTERNAL", harness.Reason(c.B.Reshard("t", 2)), "no other edit may write over the damage")
		require.Equal(t, "OK", c.A.Delete(), name)
		assert.Zero(t, c.Count("reservations"), name)
	}
}

func TestBackgroundWorkPassesOverADamagedEvent(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 1), festival, harness.WithoutLog)
	other := c.A.On("other")
	other.Apply(festival)
	for _, r := range []*harness.Replica{c.A, other} {
		r.MustHold("held", "t=10")
		r.MustQueue("waiting", "t=1")
	}
	c.A.Stop()
	c.B.Stop()
	c.Change("UPDATE events SET settings = 'junk' WHERE event_id = 'e'")
	c.Proxy.SetClock(harness.March(2, 1))

	fresh := c.Replica(harness.WithoutLog, harness.WithHTTP)
	fresh.On("other").Await("held", harness.Expired)
	fresh.On("other").Await("waiting", harness.Held)
	c.AwaitCount(2, "ledger WHERE event_id = 'other' AND kind = 'RELEASE' AND period = 20270302")
	fresh.AwaitMetric(9, "stock_remaining", "other", "t")

	fresh.Apply("paused: false" + festival)
	fresh.Await("waiting", harness.Held)
}
