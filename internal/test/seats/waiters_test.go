package seats_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// startWithAWaitingPair sells and B-1 of hall(4, 2), each to an order named after the seat, and queues "pair"
// for two together. Replica B never polls for queues, so the seats that it frees stay free until an order meets the waiter.
func startWithAWaitingPair(t *testing.T, settings string) *harness.Cluster {
	t.Helper()
	c := harness.Start(t, settings)
	c.Proxy.Drop(t, dbtest.Every(tag.QueueFind), dbtest.DropQuery)
	c.A.MustBuy("A-2", "t:A-2")
	c.A.MustBuy("A-4", "t:A-4")
	c.A.MustBuy("B-1", "t:B-1")
	c.A.MustQueue("pair", "t=2")
	assert.Equal(t, "NO_ADJACENT_SEATS", c.A.BuyNew("direct", "t=2"))
	return c
}

func TestAMoveToAnotherSeatDoesNotPassAWaiter(t *testing.T) {
	t.Parallel()
	c := startWithAWaitingPair(t, hall(4, 2))
	ok(t, c.B.ReturnAll("A-4", "r"))
	assert.Equal(t, "SEAT_TAKEN", c.B.Amend("B-1", "move", "t:A-4", "t:B-1"))
	assert.Equal(t, "A-3 A-4", seatsOf(c, "pair"))
}

func TestAnOrderWithACodeDoesNotPassAWaiterAfterAConflict(t *testing.T) {
	t.Parallel()
	c := startWithAWaitingPair(t, hall(4, 2)+"\nallocations: [{allocation_id: a, set_aside: [{id: t, quantity: 1}]}]")
	c.A.AddCodes("a", 1, "S", "LEAKED")
	ok(t, c.B.ReturnAll("A-4", "r"))
	assert.Equal(t, "SEAT_TAKEN", c.Overtake(
		func() string { return c.B.BuyWith("S", "sponsor", "t:A-4") },
		func() { c.B.RevokeCodes("LEAKED") }, // Any conflict makes the next attempt skip the queue.
	))
	assert.Equal(t, "A-3 A-4", seatsOf(c, "pair"))
}

func TestAnOverrideInAPauseLeavesAWaiterItsOnlySeatsTogether(t *testing.T) {
	t.Parallel()
	c := startWithAWaitingPair(t, hall(4, 2))
	c.A.Pause()
	ok(t, c.B.ReturnAll("A-4", "r"))
	assert.Equal(t, "SALE_PAUSED", c.B.Override("staff", "staff", "t:A-4"))
}

func TestAWaiterIsSeatedWheneverADirectOrderWithItsLinesCouldBe(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, `
pools:
  - {pool_id: aisle, seat_rows: [{name: A, first: 1, last: 1}, {name: A, first: 2, last: 2}]}
  - {pool_id: bench, seat_rows: [{name: A, first: 1, last: 2}]}
tickets:
  - {ticket_id: adult, draws: [{pool_id: aisle}, {pool_id: bench}]}
  - {ticket_id: child, draws: [{pool_id: bench}, {pool_id: aisle}]}`)
	c.A.MustQueue("waiter", "child=1 adult=1")
	assert.NotEqual(t, harness.OK, c.B.BuyNew("later", "child=1 adult=1"))
}

func TestAnOverrideInAPauseLeavesSeatsTogetherForWaitersOfEveryBasket(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, `
pools: [{pool_id: hall, seat_rows: [{name: A, first: 1, last: 2}, {name: B, first: 1, last: 2}, {name: C, first: 1, last: 1}]}]
tickets: [{ticket_id: adult, draws: [{pool_id: hall}]}, {ticket_id: child, draws: [{pool_id: hall}]}]`)
	c.A.MustBuy("all", "adult=5~")
	c.A.MustQueue("adults", "adult=2")
	c.A.MustQueue("children", "child=2")
	c.A.Pause()
	ok(t, c.A.ReturnAll("all", "r"))
	assert.Equal(t, "SALE_PAUSED", c.B.Override("staff", "staff", "adult:A-1"))
	ok(t, c.B.Override("staff", "staff", "adult:C-1"))
}

func TestAnOverrideTakesSetAsideSeatsThatNoWaiterCouldHave(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, hall(4)+"\nallocations: [{allocation_id: a, set_aside: [{id: t, quantity: 4}]}]")
	c.A.MustQueue("public", "t=4")
	c.A.Pause()
	_, err := c.B.Place("guest", "guest", "t=1", func(req *pb.ReserveRequest) { req.Override, req.AllocationId = true, "a" })
	require.NoError(t, err)
}

func TestAnOverrideIgnoresAWaiterWhoseTicketIsGone(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 1}, {ticket_id: gone, capacity: 0}]")
	c.Proxy.Drop(t, dbtest.Every(tag.QueueFind), dbtest.DropQuery)
	c.A.MustQueue("waiter", "gone=1")
	c.A.Apply("tickets: [{ticket_id: t, capacity: 1}]")
	ok(t, c.B.Override("staff", "staff", "t=1"))
}
