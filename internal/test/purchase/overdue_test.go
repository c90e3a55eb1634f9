package purchase_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// The search for overdue holds is stopped in these tests, as if it had a long way to go before it reached theirs.

func TestAnOverdueHoldCausesNoRefusal(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, `pools: [{pool_id: box, capacity: 1}]
tickets:
  - {ticket_id: t, capacity: 100, per_user_limit: 1}
  - {ticket_id: vip, capacity: 1}
  - {ticket_id: queued, capacity: 1}
  - {ticket_id: left, draws: [{pool_id: box, units: 1}]}
  - {ticket_id: right, draws: [{pool_id: box, units: 1}]}`, harness.WithoutLog)
	c.StopExpiry()
	for i := range 10 {
		c.A.MustHold(fmt.Sprint("crowd-", i), "t=1")
	}
	for _, ticket := range []string{"vip", "queued", "left"} {
		c.A.MustHold(ticket, ticket+"=1")
	}
	require.Equal(t, "SOLD_OUT", c.B.BuyNew("early", "vip=1"))
	c.Proxy.Advance(harness.PastTheHold)

	assert.Equal(t, "OK", c.B.BuyNew("stock", "vip=1"))
	assert.Equal(t, "OK", c.B.BuyNew("pool", "right=1"))
	assert.Equal(t, "OK", c.B.Buy("limit", "crowd-3", "t=1"))
	c.B.MustSubmit(harness.Order("submitted", "queued=1", 0))
	c.B.Await("submitted", harness.Held)

	assert.Equal(t, "SOLD_OUT", c.B.BuyNew("late", "vip=1"))
	assert.Equal(t, 9, c.Count("reservations WHERE state = 'HELD' AND reservation_id LIKE 'crowd-%'"), "they were in nobody's way")
}

func TestAnOverdueHoldGoesToTheWaiterFirst(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(1), harness.WithoutLog)
	c.StopExpiry()
	c.A.MustHold("overdue", "t=1")
	c.A.MustQueue("waiter", "t=1")
	c.Proxy.Advance(harness.PastTheHold)

	assert.Equal(t, "SOLD_OUT", c.B.BuyNew("direct", "t=1"))
	assert.Equal(t, harness.Held, c.A.Get("waiter").GetState())
}

func TestAnOverdueHoldThatIsDamagedDelaysNoRefusal(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(1), harness.WithoutLog)
	c.StopExpiry()
	c.A.MustHold("damaged", "t=1")
	c.Change(`UPDATE reservations SET items = CONCAT(items, '!')`)
	c.Proxy.Advance(harness.PastTheHold)

	assert.Equal(t, "SOLD_OUT", c.B.BuyNew("direct", "t=1"))
	c.Change(`UPDATE reservations SET items = TRIM(TRAILING '!' FROM items)`)
}

func TestOverdueHoldsOfAnotherEventAreNotScanned(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(1), harness.WithoutLog)
	c.StopExpiry()
	other := c.A.On("other")
	other.Apply(harness.OneTicket(100))
	for range 100 {
		other.MustHold(c.NewID(), "t=1")
	}
	reads := c.Proxy.Record(t, dbtest.Next(tag.PurchaseRead).With("last"))
	c.A.MustHold("last", "t=1")
	c.Change("UPDATE reservations SET deadline = deadline - INTERVAL 1 DAY")

	assert.Less(t, c.RowsRead(reads.Await(1).SQL), 40)
	assert.Equal(t, "OK", c.B.BuyNew("direct", "t=1"), "they must not hide this event's overdue hold")
}
