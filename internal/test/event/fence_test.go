package event_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestAPurchaseInFlightObeysAChangeThatOvertakesIt(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = "pools: [{pool_id: p, capacity: 10}]\ntickets: [{ticket_id: stays, capacity: 1}, %s]\n%s"
	const own, drawing = "{ticket_id: t, capacity: 10}", "{ticket_id: t, draws: [{pool_id: p, units: 1}]}"
	for i, tc := range []struct {
		before, after, settings string
		want                    string
		poolSold                int64
	}{
		{before: own, want: "TICKET_NOT_FOUND"},
		{before: drawing, want: "TICKET_NOT_FOUND"},
		{before: own, after: "{ticket_id: t, capacity: 1}", want: "SOLD_OUT"},
		{before: own, after: "{ticket_id: t, capacity: 10, per_user_limit: 1}", want: "USER_LIMIT"},
		{before: own, after: "{ticket_id: t, capacity: 10, max_per_order: 1}", want: "ORDER_LIMIT"},
		{before: drawing, after: drawing, settings: "per_user_limit: 1", want: "USER_LIMIT"},
		{before: own, after: own, settings: "paused: true", want: "SALE_PAUSED"},
		{before: own, after: own, settings: "sale_end_time: 2027-03-01T00:00:00Z", want: "SALE_ENDED"},
		{before: own, after: drawing, want: "OK", poolSold: 2},
		{before: drawing, after: own, want: "OK"},
		{before: drawing, after: "{ticket_id: t, draws: [{pool_id: p, units: 4}]}", want: "OK", poolSold: 8},
		{
			before: own, want: "SALE_NOT_STARTED",
			after: "{ticket_id: t, daily_release: {first_day: 2027-03-02, days: 1, time: '00:00', time_zone: UTC, quantity: 9}}",
		},
	} {
		c.EventID = fmt.Sprint("e", i)
		// One row holds the whole order, so that only the fence can stop its write.
		c.B.Apply(fmt.Sprintf(event, strings.Replace(tc.before, "capacity", "shard_count: 1, capacity", 1), ""))
		inFlight := c.Decided(func() string { return c.A.Buy(c.NewID(), "u", "t=2") })
		c.B.Apply(fmt.Sprintf(event, tc.after, tc.settings))
		assert.Equal(t, tc.want, inFlight(), "%+v", tc)
		c.B.AssertBalance("p", harness.Balance{Released: 10, Available: 10 - tc.poolSold, Sold: tc.poolSold})
	}
}

func TestAChangeCountsAPurchaseThatIsCommitting(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = "pools: [{pool_id: p, capacity: %d}]\ntickets: [{ticket_id: stays, capacity: 1}, %s]"
	for i, tc := range []struct {
		pool         int
		ticket, want string
	}{
		{10, "", "TICKET_HAS_SALES"},
		{10, "{ticket_id: t, draws: [{pool_id: p, units: 2}]}", "TICKET_HAS_SALES"},
		{10, "{ticket_id: t, draws: [{pool_id: p, units: 1}], capacity: 2}", "CAPACITY_BELOW_TAKEN"},
		{2, "{ticket_id: t, draws: [{pool_id: p, units: 1}]}", "CAPACITY_BELOW_TAKEN"},
	} {
		c.EventID = fmt.Sprint("e", i)
		c.B.Apply(fmt.Sprintf(event, 10, "{ticket_id: t, draws: [{pool_id: p, units: 1}]}"))
		change := c.B.Event(fmt.Sprintf(event, tc.pool, tc.ticket))

		purchase := c.HoldCall(dbtest.Next(tag.Purchase.Commit()), func() string { return c.A.Buy(c.NewID(), "u", "t=3") })
		// The change has passed its preview, which could not see the purchase.
		apply := c.HoldCall(dbtest.Next(tag.EditLockStock), func() string {
			_, err := c.B.TryApply(change)
			return harness.Reason(err)
		})
		answers := harness.Rush(2, func(i int) string { return []func() string{apply, purchase}[i]() })
		assert.Equal(t, map[string]int{"OK": 1, tc.want: 1}, answers, "%+v", tc)
		c.B.AssertBalance("p", harness.Balance{Released: 10, Available: 7, Sold: 3})
	}
}

func TestCallsInFlightOverARelease(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(dailyEvent(2, "00:00", 10, false))
	c.A.MustBuy("returned", "t=3")

	giveBack := c.Decided(func() string { return c.A.ReturnAll("returned", "r") })
	buy := c.Decided(func() string { return c.A.Buy("o", "u", "t=2") })
	c.Proxy.SetClock(harness.March(2, 0))
	c.B.AssertBalance("t", harness.Balance{Released: 20, Available: 10, Sold: 3, Lapsed: 7})

	assert.Equal(t, "OK", giveBack())
	assert.Equal(t, "OK", buy())
	c.B.AssertBalance("t", harness.Balance{Released: 20, Available: 8, Sold: 2, Lapsed: 10})
}

func TestACancelInFlightCreditsACapacityAddedMeanwhile(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = "pools: [{pool_id: p, capacity: 10}]\ntickets: [{ticket_id: t, draws: [{pool_id: p, units: 1}], %s}]"
	c.B.Apply(fmt.Sprintf(event, ""))
	c.A.MustHold("o", "t=3")
	inFlight := c.Decided(func() string { return c.A.Cancel("o") })
	c.B.Apply(fmt.Sprintf(event, "capacity: 5"))
	assert.Equal(t, "OK", inFlight())
	c.B.AssertBalance("t", harness.Balance{Released: 5, Available: 5})
}

func TestSettingsChangeUnderLoad(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	const event = `
per_user_limit: %d
pools: [{pool_id: p, capacity: %d}]
tickets: [{ticket_id: t, draws: [{pool_id: p, units: 2}], %s}]`
	c.B.Apply(fmt.Sprintf(event, 0, 1_000_000, ""))
	var steps []func()
	for i := range 8 {
		steps = append(steps, func() { c.B.Apply(fmt.Sprintf(event, 3*(i%3), 2_000_000-i, []string{"", "capacity: 500000"}[i%2])) })
	}
	sold := c.Trade(steps...)
	c.B.AssertBalance("t", harness.Balance{Released: 500_000, Available: 500_000 - sold, Sold: sold})
	c.B.AssertBalance("p", harness.Balance{Released: 1_999_993, Available: 1_999_993 - 2*sold, Sold: 2 * sold})
}
