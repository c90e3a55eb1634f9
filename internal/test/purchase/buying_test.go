package purchase_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestTheLastTicketsSellAcrossRows(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(2, 2))
	got := harness.Rush(20, func(i int) string { return c.Either(i).BuyNew(fmt.Sprint(i), "t=2") })
	assert.Equal(t, map[string]int{"OK": 1, "SOLD_OUT": 19}, got)
	c.A.AssertStock(0, 0, 2)
}

func TestItemsForOneTicketAreSummed(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 4))
	assert.Equal(t, "SOLD_OUT", c.A.Hold("order", "ann", "t=6 t=6"))
	c.A.AssertStock(10, 0, 0)

	require.Equal(t, "OK", c.A.Hold("order", "ann", "t=6 t=4"), "a refusal doesn't use up the id")
	assert.Len(t, c.B.Get("order").GetItems(), 1)
	c.A.AssertStock(0, 10, 0)
}

func TestABasketTakesEveryItemOrNone(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 10, per_user_limit: 2}, {ticket_id: vip, capacity: 1}]")
	_, err := c.A.Stock.Reserve(t.Context(), &pb.ReserveRequest{
		EventId: "e", ReservationId: "order", UserId: "ann", Items: harness.Items("t=2 vip=2"),
	})
	require.Equal(t, "SOLD_OUT", harness.Reason(err))
	assert.Equal(t, map[string]string{"ticket_id": "vip", "available": "1"}, harness.Info(err).GetMetadata())
	assert.Empty(t, stored(c))
	c.A.AssertStock(10, 0, 0)
	assert.Equal(t, "OK", c.B.Hold("order", "ann", "t=2 vip=1"), "her allowance is untouched")
}

func TestAnOrderThatIsTooLargeNeverBeatsOneThatFits(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(2, 2))
	for round := range 20 {
		got := harness.Rush(2, func(i int) string {
			id, quantity := fmt.Sprint(round, "-", i), int64(3-i)
			return fmt.Sprint(quantity, " ", c.Either(i*round).Hold(id, id, fmt.Sprint("t=", quantity)))
		})
		require.Equal(t, map[string]int{"3 SOLD_OUT": 1, "2 OK": 1}, got)
		require.Equal(t, "OK", c.A.Cancel(fmt.Sprint(round, "-", 1)))
	}
}

func TestOrdersOverALimitUseUpNoStock(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 10, per_user_limit: 1}]")
	got := harness.Rush(100, func(i int) string { return c.Either(i).Buy(fmt.Sprint("tout-", i), "tout", "t=1") })
	assert.Equal(t, map[string]int{"OK": 1, "USER_LIMIT": 99}, got)

	got = harness.Rush(9, func(i int) string { return c.Either(i).BuyNew(fmt.Sprint(i), "t=1") })
	assert.Equal(t, map[string]int{"OK": 9}, got)
	c.A.AssertStock(0, 0, 10)
}

func TestALimitHoldsAcrossReplicasAndCanBeReached(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"ticket": "tickets: [{ticket_id: t, capacity: 100, per_user_limit: 3}]",
		"event":  "per_user_limit: 3\n" + harness.TicketOnRows(100, 16),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, settings)
			got := harness.Rush(10, func(i int) string { return c.Either(i).Hold(fmt.Sprint(i), "ann", "t=2") })
			assert.Equal(t, map[string]int{"OK": 1, "USER_LIMIT": 9}, got)
			assert.Equal(t, "OK", c.A.Hold("third", "ann", "t=1"))
			assert.Equal(t, "USER_LIMIT", c.B.Hold("fourth", "ann", "t=1"))
			c.A.AssertStock(97, 3, 0)
		})
	}
}

func TestTheBuyerOfTheLastTicketCanRepeatTheCall(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 1, per_user_limit: 1}]")
	req := &pb.ReserveRequest{EventId: "e", ReservationId: "last", UserId: "ann", Items: harness.Items("t=1")}
	first, err := c.A.Stock.Reserve(t.Context(), req)
	require.NoError(t, err)
	assert.False(t, first.GetReplayed())

	again, err := c.B.Stock.Reserve(t.Context(), req)
	require.NoError(t, err)
	assert.True(t, again.GetReplayed())
	assertSameOrder(t, first.GetReservation(), again.GetReservation())
	assertSameOrder(t, first.GetReservation(), c.B.Get("last"))
	c.A.AssertStock(0, 1, 0)
}

// If a twin's order and the stock that it took were read at different instants, the
// second of a pair would be told SOLD_OUT.
func TestDuplicatesOnTwoReplicasAgreeAtTheSellOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(3, 2))
	for round := range 40 {
		var replies [8][2]string
		id := func(order int) string { return fmt.Sprint(round, "-", order) }
		harness.Rush(2*len(replies), func(i int) string {
			replies[i/2][i%2] = c.Either(i).Hold(id(i/2), id(i/2), "t=1")
			return ""
		})
		c.A.AssertStock(0, 3, 0)
		winners := 0
		for order, pair := range replies {
			require.Equal(t, pair[0], pair[1], "order %s", id(order))
			if pair[0] != "SOLD_OUT" {
				winners++
				require.Equal(t, "OK", c.A.Cancel(id(order)))
			}
		}
		require.Equal(t, 3, winners)
	}
}

func TestBasketsInOppositeOrderDoNotDeadlock(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 1000, shard_count: 500}, {ticket_id: vip, capacity: 1000, shard_count: 500}]")
	got := harness.Rush(20, func(i int) string {
		basket := "t=5 vip=5" // each row holds 2
		if i%4 < 2 {
			basket = "vip=5 t=5"
		}
		for n := range 10 {
			if reason := c.Either(i).Buy(fmt.Sprint(i, "-", n), fmt.Sprint(i), basket); reason != "OK" {
				return reason
			}
		}
		return "OK"
	})
	assert.Equal(t, map[string]int{"OK": 20}, got)
	c.A.AssertStock(0, 0, 1000)
	c.A.AssertBalance("vip", harness.Balance{Released: 1000, Sold: 1000})
}

func TestExactlyTheCapacitySellsOnAnyNumberOfRows(t *testing.T) {
	t.Parallel()
	for _, rows := range []int{7, 100, 1024} {
		t.Run(fmt.Sprint(rows), func(t *testing.T) {
			t.Parallel()
			rushForAThousand(harness.Start(t, harness.TicketOnRows(1000, rows)), 1500)
		})
	}
}

// It isn't parallel, because it would starve the tests beside it.
func TestTwentyThousandBuyersRushAThousandTickets(t *testing.T) {
	rushForAThousand(harness.Start(t, harness.TicketOnRows(1000, 16)), 20_000)
}

func rushForAThousand(c *harness.Cluster, buyers int) {
	var acknowledged atomic.Int64
	got := harness.Rush(buyers, func(i int) string {
		quantity := int64(1 + i%3)
		reason := c.Either(i).BuyNew(fmt.Sprint(i), fmt.Sprint("t=", quantity))
		if reason == "OK" {
			acknowledged.Add(quantity)
		}
		return reason
	})
	winners := len(stored(c))
	assert.Equal(c.T, map[string]int{"OK": winners, "SOLD_OUT": buyers - winners}, got)
	assert.EqualValues(c.T, 1000, acknowledged.Load())
	c.A.AssertStock(0, 0, 1000)
}
