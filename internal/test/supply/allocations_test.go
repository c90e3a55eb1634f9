package supply_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestStockSetAsideInMidSaleWaitsForItsCodesAndThenGoesToTheWaiters(t *testing.T) {
	t.Parallel()
	c := start(t, harness.OneTicket(1000))
	c.A.MustBuy("early", "t=300")
	c.B.Apply(sponsors(1000, 500))
	c.B.AddCodes("sponsors", 1, "ACME", "LATE")
	c.A.AwaitAvailable("t=200")

	assert.Equal(t, map[string]int{"OK": 200, "SOLD_OUT": 50}, c.RushBuyers(250, "t=1"))
	c.A.MustQueue("waiter", "t=400")
	assert.Equal(t, "SOLD_OUT", c.A.BuyWith("ACME", "greedy", "t=501"))
	ok(t, c.A.BuyWith("ACME", "acme", "t=100"))
	assert.Equal(t, "sponsors", c.B.Get("acme").GetAllocationId())
	assert.Equal(t, int64(400), c.A.Audit().GetTickets()[0].GetSetAside())

	c.Proxy.SetClock(harness.March(5, 0))
	assert.Equal(t, "SOLD_OUT", c.B.BuyNew("direct", "t=1"))
	c.A.Await("waiter", harness.Held)
	assert.Equal(t, "CODE_INVALID", c.A.BuyWith("LATE", "late", "t=1"))
	ok(t, c.A.ReturnAll("acme", "r"))
	c.B.AwaitAvailable("t=100")
}

func TestTicketsGoBackWhereTheyCameFrom(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(10, 4))
	c.A.AddCodes("sponsors", 9, "S")
	ok(t, c.A.BuyWith("S", "sold", "t=3"))
	ok(t, c.A.HoldWith("S", "held", "t=1"))
	c.A.MustBuy("public", "t=6")

	ok(t, c.B.Return("sold", "r", "t=1"))
	c.B.MustCancel("held")
	assert.Equal(t, "SOLD_OUT", c.A.BuyNew("other", "t=1"))
	ok(t, c.B.Return("public", "r", "t=1"))
	assert.Equal(t, "SOLD_OUT", c.A.Amend("sold", "more", "t=3", ""), "an order with a code takes no public stock")
	ok(t, c.A.Amend("sold", "more", "t=2", ""))

	ok(t, c.A.Transfer("sold", "guest", "t=1"))
	ok(t, c.A.ReturnAll("guest", "r"))
	c.A.AwaitAvailable("t=1")
	c.A.AssertStock(2, 0, 8)
}

func TestAnAllocationIsResizedOnlyFromFreeStock(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(10, 4))
	c.A.AddCodes("sponsors", 1, "S")
	ok(t, c.A.BuyWith("S", "sponsor", "t=3"))
	c.A.MustBuy("public", "t=4")

	require.ErrorContains(t, refusal(c, sponsors(10, 2)), `has 3 of ticket "t" held and sold`)
	require.ErrorContains(t, refusal(c, sponsors(10, 7)), `needs 4 of ticket "t", which would have only 3 free`)
	c.A.Apply(sponsors(10, 6))
	c.B.AwaitAvailable("t=0")
	assert.Equal(t, []string{"1 allocation (sponsors) will be dropped"}, c.A.Apply(harness.OneTicket(10)).GetWarnings())
	c.B.AwaitAvailable("t=3")
}

func TestAPresaleOpensEarlyForItsTicketsAndSharesTheLimit(t *testing.T) {
	t.Parallel()
	c := start(t, `
sale_start_time: 2027-03-03T00:00:00Z
per_user_limit: 3
tickets: [{ticket_id: t, capacity: 10}, {ticket_id: vip, capacity: 10}]
allocations: [{allocation_id: members, ticket_ids: [t], start_time: 2027-03-02T00:00:00Z}]`)
	c.A.AddCodes("members", 1, "M")
	assert.Equal(t, "SALE_NOT_STARTED", c.A.BuyWith("M", "ann", "t=2"))

	c.Proxy.SetClock(harness.March(2, 0))
	assert.Equal(t, "SALE_NOT_STARTED", c.A.BuyNew("ann", "t=2"))
	assert.Equal(t, "CODE_INVALID", c.A.BuyWith("guess", "ann", "t=2"))
	assert.Equal(t, "CODE_INVALID", c.A.BuyWith("M", "ann", "vip=1"))
	ok(t, c.A.BuyWith("M", "ann", "t=2"))
	assert.Equal(t, "ID_REUSED", c.A.BuyNew("ann", "t=2"))

	c.Proxy.SetClock(harness.March(3, 0))
	assert.Equal(t, "USER_LIMIT", c.A.Buy("again", "ann", "t=2"))
	c.B.AwaitAvailable("t=8")
}

func TestDriftInAllocationsIsRepaired(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(10, 4))
	c.A.AddCodes("sponsors", 1, "S")
	ok(t, c.A.BuyWith("S", "sponsor", "t=3"))
	ok(t, c.A.Adjust("more", "t=5"))

	c.Change("UPDATE stock SET remaining = remaining + 2 WHERE resource_id = 'sponsors/t'")
	c.A.FindAndRepair("ticket t, in allocation sponsors: stock rows hold 3, but 4 set aside - 3 taken leaves 1")
	c.Change("UPDATE code_allowances SET used = 0")
	c.A.FindAndRepair("the allowance for orders counts 0, but reservations add up to 1")
	c.Change("DELETE FROM ledger WHERE kind = 'ADJUST'")
	c.A.FindAndRepair("ticket t: the ledger has 10 released, but the settings give 15")
	assert.Equal(t, "CODE_USED", c.B.BuyWith("S", "second", "t=1"))

	c.Change("UPDATE events SET settings = '{}'")
	c.A.Apply(sponsors(10, 4))
	c.A.AssertStock(12, 0, 3)
	assert.Equal(t, int64(1), c.A.Audit().GetTickets()[0].GetSetAside())
}

func TestDeletingAnEventLeavesNoCodeOrAdjustment(t *testing.T) {
	t.Parallel()
	c := start(t, "event_id: doomed\n"+sponsors(10, 4))
	r := c.A.On("doomed")
	r.AddCodes("sponsors", 1, "S")
	ok(t, r.BuyWith("S", "sponsor", "t=3"))
	ok(t, r.Adjust("more", "t=5"))
	r.PauseAndDelete()
	assert.Equal(t, []string{"history"}, c.TablesWith("doomed"))
}

func TestAnOrderThatStaffPlacedTakesNoMoreSetAsideStockWithoutAnOverride(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(10, 10))
	_, err := c.A.Place("guest", "guest", "t=1", func(req *pb.ReserveRequest) { req.Override, req.AllocationId = true, "sponsors" })
	require.NoError(t, err)
	assert.Equal(t, "CODE_INVALID", c.B.Amend("guest", "more", "t=9", ""))
	assert.Equal(t, int64(9), c.A.Audit().GetTickets()[0].GetSetAside())
}

func TestReacquiringTakesNoSetAsideStockThatTheCodeMayNoLongerBuy(t *testing.T) {
	t.Parallel()
	const settings = `
pools: [{pool_id: room, capacity: 4}]
tickets: [{ticket_id: t, draws: [{pool_id: room}]}, {ticket_id: vip, draws: [{pool_id: room}]}]
allocations: [{allocation_id: sponsors, ticket_ids: [%s], set_aside: [{id: room, quantity: 4}]}]`
	c := start(t, fmt.Sprintf(settings, "t, vip"))
	c.A.AddCodes("sponsors", 1, "S")
	ok(t, c.A.HoldWith("S", "ann", "t=4"))
	c.Expire("ann")
	c.A.Apply(fmt.Sprintf(settings, "vip"))
	assert.Equal(t, "CODE_INVALID", c.A.BuyWith("S", "again", "t=4"))
	assert.Equal(t, "CODE_INVALID", c.A.Reacquire("ann"))
}

func TestMendingTheReleasesCountsNoEarlierSaleAgainstStockThatWasSetAsideLater(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(10, 4))
	c.A.AddCodes("sponsors", 1, "S")
	ok(t, c.A.BuyWith("S", "sponsor", "t=3"))
	c.Proxy.SetClock(harness.March(6, 0))
	reopened := strings.Replace(sponsors(10, 4), "03-05", "03-09", 1)
	c.A.Apply(reopened)
	require.Equal(t, int64(4), c.A.Audit().GetTickets()[0].GetSetAside())

	c.Change("UPDATE events SET releases = '{'")
	c.A.Apply(reopened)
	assert.Empty(t, c.A.Audit().GetProblems())
	assert.Equal(t, "SOLD_OUT", c.A.BuyNew("public", "t=4"))
}
