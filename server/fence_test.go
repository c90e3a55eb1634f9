package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/servertest"
)

func TestAPurchaseInFlightObeysAChangeThatOvertakesIt(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = "pools: [{pool_id: p, capacity: 10}]\ntickets: [{ticket_id: stays, capacity: 1}, %s]\n%s"
	const own, drawing = "{ticket_id: t, capacity: 10}", "{ticket_id: t, draws: [{pool_id: p, units: 1}]}"
	for i, c := range []struct {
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
		{before: own, after: drawing, want: servertest.OK, poolSold: 2},
		{before: drawing, after: own, want: servertest.OK},
		{before: drawing, after: "{ticket_id: t, draws: [{pool_id: p, units: 4}]}", want: servertest.OK, poolSold: 8},
		{
			before: own, want: "SALE_NOT_STARTED",
			after: "{ticket_id: t, daily_release: {first_day: 2027-03-02, days: 1, time: '00:00', time_zone: UTC, quantity: 9}}",
		},
	} {
		v.id = fmt.Sprint("e", i)
		// One row holds the whole order, so that only the fence can stop its write.
		v.apply(event, strings.Replace(c.before, "capacity", "shard_count: 1, capacity", 1), "")
		inFlight := v.decided(func() string { return v.buy("u", "t", 2) })
		v.apply(event, c.after, c.settings)
		assert.Equal(t, c.want, inFlight(), "%+v", c)
		v.assertBalance("p", servertest.Balance{Released: 10, Available: 10 - c.poolSold, Sold: c.poolSold})
	}
}

func TestAChangeCountsAPurchaseThatIsCommitting(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = "pools: [{pool_id: p, capacity: %d}]\ntickets: [{ticket_id: stays, capacity: 1}, %s]"
	for i, c := range []struct {
		pool         int
		ticket, want string
	}{
		{10, "", "TICKET_HAS_SALES"},
		{10, "{ticket_id: t, draws: [{pool_id: p, units: 2}]}", "TICKET_HAS_SALES"},
		{10, "{ticket_id: t, draws: [{pool_id: p, units: 1}], capacity: 2}", "CAPACITY_BELOW_TAKEN"},
		{2, "{ticket_id: t, draws: [{pool_id: p, units: 1}]}", "CAPACITY_BELOW_TAKEN"},
	} {
		v.id = fmt.Sprint("e", i)
		v.apply(event, 10, "{ticket_id: t, draws: [{pool_id: p, units: 1}]}")
		change := v.event(event, c.pool, c.ticket)

		purchase := v.snare("^COMMIT$").during(func() string { return v.buy("u", "t", 3) })
		// The change has passed its rehearsal, which could not see the purchase.
		apply := v.snare("FROM stock .* FOR UPDATE").during(func() string {
			_, err := v.try(change)
			return servertest.Reason(err)
		})
		answers := servertest.Rush(2, func(i int) string { return []func() string{apply, purchase}[i]() })
		assert.Equal(t, map[string]int{servertest.OK: 1, c.want: 1}, answers, "%+v", c)
		v.assertBalance("p", servertest.Balance{Released: 10, Available: 7, Sold: 3})
	}
}

func TestCallsInFlightOverARelease(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(dailyEvent, 2, "00:00", 10, false)
	v.sell("returned", "t", 3)

	giveBack := v.decided(func() string { return v.giveBack("returned", "r") })
	buy := v.decided(func() string { return v.a.Buy(v.id, "o", "u", servertest.Item("t", 2)) })
	v.Proxy.SetClock(venueTime(2, 0))
	v.assertBalance("t", servertest.Balance{Released: 20, Available: 10, Sold: 3, Lapsed: 7})

	assert.Equal(t, servertest.OK, giveBack())
	assert.Equal(t, servertest.OK, buy())
	v.assertBalance("t", servertest.Balance{Released: 20, Available: 8, Sold: 2, Lapsed: 10})
}

func TestACancelInFlightCreditsACapacityAddedMeanwhile(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = "pools: [{pool_id: p, capacity: 10}]\ntickets: [{ticket_id: t, draws: [{pool_id: p, units: 1}], %s}]"
	v.apply(event, "")
	v.hold("o", "t", 3)
	inFlight := v.decided(func() string { return v.cancel("o") })
	v.apply(event, "capacity: 5")
	assert.Equal(t, servertest.OK, inFlight())
	v.assertBalance("t", servertest.Balance{Released: 5, Available: 5})
}

func TestSettingsChangeUnderLoad(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	const event = `
per_user_limit: %d
pools: [{pool_id: p, capacity: %d}]
tickets: [{ticket_id: t, draws: [{pool_id: p, units: 2}], %s}]`
	v.apply(event, 0, 1_000_000, "")
	var steps []func()
	for i := range 8 {
		steps = append(steps, func() { v.apply(event, 3*(i%3), 2_000_000-i, []string{"", "capacity: 500000"}[i%2]) })
	}
	sold := v.trade("t", steps...)
	v.assertBalance("t", servertest.Balance{Released: 500_000, Available: 500_000 - sold, Sold: sold})
	v.assertBalance("p", servertest.Balance{Released: 1_999_993, Available: 1_999_993 - 2*sold, Sold: 2 * sold})
}
