package tickets_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestShrinkingAHoldOffersOnlyTheRestToAWaiter(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(2))
	c.A.MustHold("ann", "t=2")
	c.B.MustQueue("waiter", "t=1")
	deadline := c.A.Get("ann").GetExpireTime().AsTime()

	ok(t, c.A.Amend("ann", "fewer", "", "t=1"))

	c.B.Await("waiter", harness.Held)
	hold := c.B.Get("ann")
	assert.EqualValues(t, 1, hold.GetItems()[0].GetQuantity())
	assert.Zero(t, hold.GetItems()[0].GetReturned())
	assert.Equal(t, deadline, hold.GetExpireTime().AsTime())
	assert.Equal(t, harness.Replayed, c.B.Amend("ann", "fewer", "", "t=1"))
	assert.Equal(t, harness.OK, c.B.Hold("ann", "ann", "t=2"), "the id remembers its first request")
	assert.Equal(t, "ID_REUSED", c.B.Hold("ann", "ann", "t=1"))
	c.A.AssertStock(0, 2, 0)
}

func TestASwapAtTheLimitIsWhole(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "per_user_limit: 1\n"+convention(5, 1))
	c.A.MustBuy("ann", "sat@ann")
	c.A.MustBuy("bob", "sat@bob")
	annHad, bobHad := c.A.Serials("ann"), c.A.Serials("bob")

	ok(t, c.B.Amend("ann", "swap", "sun@ann", "sat@ann"))
	assert.Equal(t, "sun=1", c.A.Has("ann"))
	assert.Equal(t, "SERIAL_REVOKED", c.A.CheckIn(annHad[0], "old", ""))
	ok(t, c.A.CheckIn(c.A.Serials("ann")[0], "new", "sunday"))

	assert.Equal(t, "SOLD_OUT", c.B.Amend("bob", "swap", "sun@bob", "sat@bob"))
	assert.Equal(t, bobHad, c.A.Serials("bob"))
	assert.EqualValues(t, 1, c.A.Get("bob").GetVersion())
	assert.Equal(t, "USER_LIMIT", c.B.Amend("bob", "more", "sat@cy", ""))
}

func TestASwapWithinAFullPoolPassesItsWaiters(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(1, 5))
	c.A.MustBuy("ann", "sat@ann")
	c.B.MustQueue("waiter", "sat@wes")

	ok(t, c.A.Amend("ann", "upgrade", "weekend@ann", "sat@ann"))
	ok(t, c.A.Amend("ann", "rename", "weekend@amy", "weekend@ann"))

	assert.Equal(t, "QUEUED", c.B.Outcome("waiter"))
	c.A.AssertBalance("saturday", harness.Balance{Released: 1, Sold: 1})
	ok(t, c.B.Buy("again", "ann", "sun@ann"))
}

func TestWhatAnAmendmentAddsIsTakenAsANewOrderWouldTakeIt(t *testing.T) {
	t.Parallel()
	const event = "sale_end_time: 2027-03-02T00:00:00Z\ntickets: [{ticket_id: t, capacity: %d, max_per_order: 3}]"
	c := harness.StartAt(t, harness.March(1, 12), fmt.Sprintf(event, 2))
	c.A.MustBuy("ann", "t=2")
	c.B.MustQueue("waiter", "t=1")
	assert.Equal(t, "ORDER_LIMIT", c.A.Amend("ann", "a", "t=2", ""))

	c.A.Pause()
	c.A.Apply(fmt.Sprintf(event, 3))
	assert.Equal(t, "SALE_PAUSED", c.A.Amend("ann", "a", "t=1", ""))
	c.A.Resume()
	assert.Equal(t, "SOLD_OUT", c.B.Amend("ann", "a", "t=1", ""), "the waiter comes first")
	c.A.Await("waiter", harness.Held)
	c.A.MustCancel("waiter")
	ok(t, c.A.Amend("ann", "a", "t=1", ""))
	c.A.AssertStock(0, 0, 3)

	c.Proxy.SetClock(harness.March(3, 0))
	ok(t, c.A.Amend("ann", "b", "", "t=2"))
	assert.Equal(t, "SALE_ENDED", c.A.Amend("ann", "c", "t=1", ""))
	assert.EqualValues(t, 2, c.A.Get("ann").GetItems()[0].GetReturned())
	c.A.AssertStock(2, 0, 1)
}

func TestAnAmendedOrderKeepsEachTicketsDay(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12),
		`tickets: [{ticket_id: t, daily_release: {first_day: 2027-03-01, days: 3, time: "10:00", time_zone: UTC, quantity: 5}}]`)
	c.A.MustBuy("ann", "t=2")
	c.Proxy.SetClock(harness.March(2, 12))
	ok(t, c.B.Amend("ann", "more", "t=1", ""))
	require.Len(t, c.A.Get("ann").GetItems(), 1)

	ok(t, c.A.Transfer("ann", "bob", "t=2"))
	ok(t, c.A.Return("bob", "r", "t=1"))
	c.A.AssertBalance("t", harness.Balance{Released: 10, Available: 5, Sold: 2, Lapsed: 3})
	ok(t, c.A.ReturnAll("ann", "r"))
	c.A.AssertBalance("t", harness.Balance{Released: 10, Available: 5, Sold: 1, Lapsed: 4})
}

func TestStaffSellAfterTheSaleWithAnOverride(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 12), "sale_end_time: 2027-03-02T00:00:00Z\nper_user_limit: 1\n"+harness.OneTicket(3))
	c.A.MustHold("declined", "t=1")
	c.A.MustCancel("declined")
	c.Proxy.SetClock(harness.March(3, 0))
	assert.Equal(t, "SALE_ENDED", c.A.Buy("paid", "declined", "t=1"))

	ok(t, c.B.Override("paid", "declined", "t=2"))

	assert.True(t, c.A.Get("paid").GetOverride())
	assert.Equal(t, "SOLD_OUT", c.B.Override("more", "declined", "t=2"))
	c.A.AssertStock(1, 0, 2)
}

func TestAnOverrideCountsTowardLimitsAndNeverPassesWaiters(t *testing.T) {
	t.Parallel()
	const event = "tickets: [{ticket_id: t, capacity: %d, per_user_limit: 1}]"
	c := harness.Start(t, fmt.Sprintf(event, 2))
	ok(t, c.A.Override("staff", "ann", "t=2"))
	assert.Equal(t, "USER_LIMIT", c.A.Buy("own", "ann", "t=1"))

	c.B.MustQueue("waiter", "t=1")
	c.A.Pause()
	c.A.Apply(fmt.Sprintf(event, 4))
	assert.Equal(t, "SALE_PAUSED", c.B.Override("both", "bob", "t=2"), "one of the two is the waiter's")
	ok(t, c.B.Override("one", "bob", "t=1"))
	c.A.Resume()
	c.A.Await("waiter", harness.Held)
}

func TestAWriteOffIsOfferedToNobody(t *testing.T) {
	t.Parallel()
	const event = "pools: [{pool_id: hall, capacity: 4}]\ntickets: [{ticket_id: t, capacity: %d, draws: [{pool_id: hall, units: 2}]}]"
	c := harness.Start(t, fmt.Sprintf(event, 2))
	c.A.MustBuy("ann", "t=2")
	c.B.MustQueue("waiter", "t=1")

	ok(t, c.A.WriteOff("ann", "broken", "t=1"))

	assert.Equal(t, harness.Replayed, c.B.WriteOff("ann", "broken", "t=1"))
	assert.Equal(t, "ID_REUSED", c.B.Return("ann", "broken", "t=1"))
	assert.Equal(t, "SOLD_OUT", c.B.BuyNew("late", "t=1"))
	assert.Equal(t, "QUEUED", c.B.Outcome("waiter"))
	c.A.AssertBalance("t", harness.Balance{Released: 2, Sold: 1, Lapsed: 1})
	c.A.AssertBalance("hall", harness.Balance{Released: 4, Sold: 2, Lapsed: 2})
	_, err := c.A.TryApply(c.A.Event(fmt.Sprintf(event, 1)))
	assert.Equal(t, "CAPACITY_BELOW_TAKEN", harness.Reason(err))
}

func TestMetadataComesBackAsGiven(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(5))
	given := map[string]string{"票": `'); DROP TABLE stock; -- \ "?" <b>`, "empty": "", "nul": "\x00"}
	_, err := c.A.Place("ann", "ann", "t=1", func(req *pb.ReserveRequest) { req.Metadata = given })
	require.NoError(t, err)
	ok(t, c.B.Buy("ann", "ann", "t=1"))
	order := harness.Order("bob", "t=1", 0)
	order.Metadata = given
	c.B.MustSubmit(order)

	assert.Equal(t, given, c.B.Get("ann").GetMetadata())
	assert.Equal(t, given, c.A.Await("bob", harness.Held).GetMetadata())
}

func TestTicketsWithNoHolderCanLeaveAHoldThatHasNamedOnes(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, issued(10))
	c.A.MustHold("ann", "t@ann")
	ok(t, c.A.Amend("ann", "more", "t=2", ""))
	ok(t, c.A.Amend("ann", "fewer", "", "t=2"))
	assert.Equal(t, "ann", c.A.Get("ann").GetIssued()[0].GetHolderId())
}
