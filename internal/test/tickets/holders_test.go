package tickets_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestOneEntryADayForEachHolderOverAllAccounts(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(100, 100))
	for round := range 10 {
		holder := fmt.Sprint("@document-", round)
		answers := harness.Rush(6, func(i int) string {
			return c.Either(i).BuyNew(c.NewID(), []string{"sat", "sat", "weekend"}[i%3]+holder)
		})
		assert.Equal(t, map[string]int{harness.OK: 1, "HOLDER_LIMIT": 5}, answers)
	}

	_, err := c.A.Place("twice", "bob", "sun@h weekend@h", func(*pb.ReserveRequest) {})
	assert.Equal(t, map[string]string{"holder_id": "h", "pool_id": "sunday", "limit": "1", "used": "0"}, harness.Info(err).GetMetadata())
}

func TestAHoldCountsForItsHoldersAndGetsSerialsWhenItIsSold(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(5, 5))
	c.A.MustHold("ann", "sat@ann sat@amy")
	for _, ticket := range c.B.Get("ann").GetIssued() {
		assert.Empty(t, ticket.GetSerial())
	}
	assert.Equal(t, "ID_REUSED", c.B.Hold("ann", "ann", "sat@ann sat@cy"))
	assert.Equal(t, "HOLDER_LIMIT", c.B.BuyNew("other", "sat@amy"))

	c.Expire("ann")
	c.B.MustBuy("other", "sat@amy")
	assert.Equal(t, "HOLDER_LIMIT", c.A.Reacquire("ann"))
	ok(t, c.B.ReturnAll("other", "r"))
	ok(t, c.A.Reacquire("ann"))

	serials := c.B.Serials("ann")
	require.Len(t, serials, 2)
	assert.Regexp(t, "^[A-Z2-7]{26}$", serials[0])
	assert.NotEqual(t, serials[0], serials[1])
}

func TestAnOverdueHoldDoesNotKeepItsHolderOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(5, 5))
	c.StopExpiry()
	c.A.MustHold("forgotten", "sat@ann")
	c.Proxy.Advance(harness.PastTheHold)
	c.B.MustBuy("again", "weekend@ann")
}

func TestAWaiterIsJudgedByItsHoldersWhenItIsServed(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(1, 5))
	c.A.MustHold("first", "sat@fay")
	c.B.MustQueue("has-sunday", "weekend@ann")
	c.B.MustQueue("next", "sat@bob")
	c.A.MustBuy("sunday", "sun@ann")

	c.A.MustCancel("first")

	assert.Equal(t, "HOLDER_LIMIT", c.AwaitOutcome("has-sunday"))
	assert.Equal(t, "bob", c.A.Await("next", harness.Held).GetIssued()[0].GetHolderId())
}

func TestAPoolsUserLimitCoversAllItsTickets(t *testing.T) {
	t.Parallel()
	const event = `
pools: [{pool_id: hall, capacity: 50, per_user_limit: %d}]
tickets:
  - {ticket_id: adult, draws: [{pool_id: hall, units: 2}]}
  - {ticket_id: child, draws: [{pool_id: hall, units: 1}]}
  - {ticket_id: shirt, capacity: 9}`
	c := harness.Start(t, fmt.Sprintf(event, 0))
	ok(t, c.A.Buy("before", "ann", "adult=2"))
	c.A.Apply(fmt.Sprintf(event, 3))

	assert.Equal(t, "USER_LIMIT", c.B.Buy("after", "ann", "child=2"), "earlier sales count")
	ok(t, c.B.Buy("after", "ann", "child=1 shirt=5"))
}

func TestWhetherATicketIsIssuedIsFixedWhileItHasOrders(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.OneTicket(5))
	c.A.MustBuy("ann", "t=1")
	for _, settings := range []string{issued(5), "tickets: [{ticket_id: t, capacity: 5, per_holder_limit: 1}]"} {
		_, err := c.B.TryApply(c.B.Event(settings))
		assert.Equal(t, "TICKET_HAS_SALES", harness.Reason(err))
	}
	ok(t, c.A.Transfer("ann", "bob", "t=1"))
	ok(t, c.A.ReturnAll("bob", "r"))

	c.B.Apply(issued(5))
	c.A.MustBuy("cy", "t=1")
	assert.Len(t, c.A.Serials("cy"), 1)
}
