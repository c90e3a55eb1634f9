package supply_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
)

func TestConcurrentRestocksEachCountOnceAndOutlastAnApply(t *testing.T) {
	t.Parallel()
	shop := slots(5, 10)
	c := start(t, shop)
	answers := harness.Rush(10, func(i int) string {
		return c.Either(i).Adjust(fmt.Sprint("delivery-", i%5), fmt.Sprintf("s%d=%d", i%5, 1+i%5))
	})
	assert.Equal(t, map[string]int{harness.OK: 5, harness.Replayed: 5}, answers)

	assert.Empty(t, c.A.Apply(shop).GetChanges())
	c.B.Apply(slots(5, 20))
	c.A.AwaitAvailable("s0=21 s1=22 s2=23 s3=24 s4=25")
	c.A.AssertBalance("s4", harness.Balance{Released: 25, Available: 25})
	assert.Equal(t, 5, c.Count("history WHERE action = 'ADJUST'"))
}

func TestAnAdjustmentIsAllOrNothing(t *testing.T) {
	t.Parallel()
	c := start(t, slots(2, 10))
	c.A.MustBuy("ann", "s1=4")
	assert.Equal(t, "CAPACITY_BELOW_TAKEN", c.A.Adjust("a", "s0=5 s1=-7"))
	assert.Equal(t, "TICKET_NOT_FOUND", c.A.Adjust("a", "s0=5 s2=1"))
	assert.Equal(t, "INVALID_FIELD", c.A.Adjust("a", "s0=5 s0=1"))
	assert.Equal(t, "INVALID_FIELD", c.A.Adjust("a", "s0=0"))
	ok(t, c.A.Adjust("a", "s0=5 s1=-6"))
	assert.Equal(t, harness.Replayed, c.B.Adjust("a", "s1=-6 s0=5"))
	assert.Equal(t, "ID_REUSED", c.B.Adjust("a", "s0=5"))
	c.B.AwaitAvailable("s0=15 s1=0")
}

func TestARestockGoesToTheWaitersFirst(t *testing.T) {
	t.Parallel()
	c := start(t, harness.OneTicket(0))
	c.A.MustQueue("waiter", "t=2")
	ok(t, c.B.Adjust("delivery", "t=2"))
	assert.Equal(t, "SOLD_OUT", c.A.BuyNew("direct", "t=1"))
	c.A.Await("waiter", harness.Held)
}

func TestATicketThatComesBackStartsWithoutItsAdjustments(t *testing.T) {
	t.Parallel()
	c := start(t, slots(2, 10))
	ok(t, c.A.Adjust("delivery", "s1=5"))
	c.A.Apply(slots(1, 10))
	c.A.Apply(slots(2, 10))
	assert.Equal(t, harness.Replayed, c.B.Adjust("delivery", "s1=5"))
	c.A.AssertBalance("s1", harness.Balance{Released: 10, Available: 10})
}

func TestAdjustmentsDuringASaleLoseNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Plenty)
	var steps []func()
	for i := range 10 {
		steps = append(steps, func() { ok(t, c.Either(i).Adjust(strconv.Itoa(i), fmt.Sprint("t=", 7-i%2*10))) })
	}
	sold := c.Trade(steps...)
	c.A.AssertBalance("t", harness.Balance{Released: 1_000_020, Available: 1_000_020 - sold, Sold: sold})
}

func TestADailyTicketIsNotAdjustedBeforeItsFirstRelease(t *testing.T) {
	t.Parallel()
	c := start(t, `
tickets: [{ticket_id: t, daily_release: {first_day: 2027-03-02, days: 5, time: "00:00", time_zone: UTC, quantity: 10}}]`)
	assert.Equal(t, "INVALID_FIELD", c.A.Adjust("early", "t=3"))
	assert.Equal(t, "SOLD_OUT", c.A.Override("staff", "staff", "t=3"))
}
