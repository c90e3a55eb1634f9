package supply_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func waves(releases string) string {
	return "tickets: [{ticket_id: t, capacity: 2, per_user_limit: 2, releases: [" + releases + "]}]"
}

const secondWave = "{time: 2027-03-02T00:00:00Z, quantity: 3}"

func TestASecondWaveKeepsTheLimitAndServesTheWaiterFirst(t *testing.T) {
	t.Parallel()
	c := start(t, waves(secondWave))
	c.A.MustBuy("ann", "t=2")
	c.A.MustQueue("waiter", "t=2")
	c.Proxy.SetClock(harness.March(2, 0).Add(-time.Microsecond))
	assert.Equal(t, "SOLD_OUT", c.B.BuyNew("early", "t=1"))

	c.Proxy.SetClock(harness.March(2, 0))
	assert.Equal(t, map[string]int{"OK": 1, "SOLD_OUT": 39}, c.RushBuyers(40, "t=1"))
	assert.Equal(t, "USER_LIMIT", c.B.Buy("again", "ann", "t=1"))
	assert.Equal(t, "HELD", c.A.Outcome("waiter"))
	c.A.AssertBalance("t", harness.Balance{Released: 5, Held: 2, Sold: 3})
	assert.Equal(t, 1, c.Count("ledger WHERE kind = 'RELEASE'"))
}

func TestAWaveServesTheWaitersWithNoOtherCall(t *testing.T) {
	t.Parallel()
	c := start(t, waves(secondWave))
	c.A.MustBuy("ann", "t=2")
	c.A.MustQueue("waiter", "t=2")
	c.Proxy.SetClock(harness.March(2, 0))
	c.AwaitCount(1, "reservations WHERE state = 'HELD'")
}

func TestAPastWaveNeverChanges(t *testing.T) {
	t.Parallel()
	c := start(t, waves("{time: 2027-03-09T00:00:00Z, quantity: 30}"))
	c.A.Apply(waves(secondWave))
	c.Proxy.SetClock(harness.March(3, 0))

	require.ErrorContains(t, refusal(c, waves("")), "must keep the release of 3 at 2027-03-02T00:00:00Z")
	require.ErrorContains(t, refusal(c, waves(secondWave+", {time: 2027-03-02T12:00:00Z, quantity: 1}")), "releases[1].time is in the past")
	assert.Empty(t, c.B.Apply(waves(secondWave)).GetChanges())
	c.A.AwaitAvailable("t=5")
}
