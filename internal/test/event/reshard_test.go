package event_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func remainders(c *harness.Cluster) (remaining []int64) {
	c.T.Helper()
	for _, row := range c.A.GetEvent().GetStock()[0].GetRows() {
		remaining = append(remaining, row.GetRemaining())
	}
	return remaining
}

func TestReshardingUnderLoadFailsNoPurchase(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply(`
pools: [{pool_id: p, capacity: 1000000, shard_count: 1}]
tickets: [{ticket_id: t, capacity: 1000000, shard_count: 1, draws: [{pool_id: p, units: 1}]}]`)
	var steps []func()
	for _, n := range []int64{64, 4, 1, 64, 4} {
		for _, resource := range []string{"t", "p"} {
			steps = append(steps, func() { require.NoError(t, c.B.Reshard(resource, n)) })
		}
	}
	sold := c.Trade(steps...)
	for _, resource := range []string{"t", "p"} {
		c.B.AssertBalance(resource, harness.Balance{Released: 1_000_000, Available: 1_000_000 - sold, Sold: sold})
	}
	assert.Equal(t, 8, c.Count("stock"))
}

func TestReshardingTheLastUnitsNeverSellsOutEarly(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("tickets: [{ticket_id: t, capacity: 240, shard_count: 1}]")
	for _, n := range []int64{64, 4, 128, 1, 64, 2} {
		var resharder sync.WaitGroup
		resharder.Go(func() { assert.NoError(t, c.B.Reshard("t", n)) })
		assert.Equal(t, map[string]int{"OK": 20}, c.RushBuyers(20, "t=2"))
		resharder.Wait()
	}
	c.B.AssertBalance("t", harness.Balance{Released: 240, Sold: 240})
}

func TestUnitsFindARowAfterTheirOwnHasGone(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	c.B.Apply("tickets: [{ticket_id: t, capacity: 64, shard_count: 64}]")
	c.A.MustHold("expired", "t=30")
	c.A.MustHold("cancelled", "t=20")

	cancel := c.Decided(func() string { return c.A.Cancel("cancelled") })
	buy := c.Decided(func() string { return c.A.Buy(c.NewID(), "u", "t=14") })
	require.NoError(t, c.B.Reshard("t", 4))
	assert.Equal(t, []int64{4, 4, 3, 3}, remainders(c))
	assert.Equal(t, "OK", buy())
	assert.Equal(t, "OK", cancel())
	c.Expire("expired")
	c.B.AssertBalance("t", harness.Balance{Released: 64, Available: 50, Sold: 14})
	assert.Equal(t, "OK", c.A.Buy(c.NewID(), "u", "t=50"))
}

func TestRowsCountTakesConflictsAndFallbacks(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	counters := func() (sum [3]int64) {
		for _, row := range c.A.GetEvent().GetStock()[0].GetRows() {
			sum = [3]int64{sum[0] + row.GetTakes(), sum[1] + row.GetConflicts(), sum[2] + row.GetFallbacks()}
		}
		return sum
	}
	c.B.Apply("tickets: [{ticket_id: t, capacity: 10, shard_count: 1}]")
	inFlight := c.Decided(func() string { return c.A.Buy(c.NewID(), "u", "t=1") })
	require.Equal(t, "OK", c.B.Buy("rival", "rival", "t=1"))
	require.Equal(t, "OK", inFlight())
	c.B.Apply(harness.OneTicket(8))
	assert.Equal(t, [3]int64{2, 1, 0}, counters(), "a change of capacity keeps them")

	require.NoError(t, c.B.Reshard("t", 3))
	c.A.MustBuy("wide", "t=3")
	assert.Equal(t, [3]int64{2, 0, 2}, counters(), "a reshard restarts them, and a fallback counts on each of its rows")

	c.B.Apply(harness.OneTicket(1000))
	c.Change("UPDATE stock SET takes = 100, conflicts = 50, fallbacks = 0")
	stock := c.A.GetEvent().GetStock()[0]
	assert.EqualValues(t, 16, stock.GetAdvisedShardCount())
	assert.Contains(t, stock.GetAdvice(), "50% of takes met another batch")
}

func TestReshardRefusals(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	assert.Equal(t, "EVENT_NOT_FOUND", harness.Reason(c.B.Reshard("t", 2)))
	event := c.B.Event("pools: [{pool_id: p, capacity: 9, shard_count: 1}]\ntickets: [{ticket_id: t, draws: [{pool_id: p, units: 1}]}]")
	for i := range 65 {
		event.Tickets = append(event.Tickets, &pb.Ticket{TicketId: strconv.Itoa(i), Capacity: new(int64(9)), ShardCount: new(int64(1000))})
	}
	_, err := c.B.TryApply(event)
	require.NoError(t, err)

	assert.Equal(t, "TICKET_NOT_FOUND", harness.Reason(c.B.Reshard("unknown", 2)))
	require.ErrorContains(t, c.B.Reshard("t", 2), `reshard its pool "p"`)
	for _, n := range []int64{-1, 0, 537, 1025} {
		assert.Equal(t, "shard_count", harness.Field(c.B.Reshard("p", n)), n)
	}
	require.NoError(t, c.B.Reshard("p", 536))
	assert.Equal(t, 65_536, c.Count("stock"))
}
