package server_test

import (
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func (v *venue) remainders() (remaining []int64) {
	v.t.Helper()
	for _, row := range v.get().GetStock()[0].GetRows() {
		remaining = append(remaining, row.GetRemaining())
	}
	return remaining
}

func TestReshardingUnderLoadFailsNoPurchase(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply(`
pools: [{pool_id: p, capacity: 1000000, shard_count: 1}]
tickets: [{ticket_id: t, capacity: 1000000, shard_count: 1, draws: [{pool_id: p, units: 1}]}]`)
	var steps []func()
	for _, n := range []int64{64, 4, 1, 64, 4} {
		for _, resource := range []string{"t", "p"} {
			steps = append(steps, func() { require.NoError(t, v.reshard(resource, n)) })
		}
	}
	sold := v.trade("t", steps...)
	for _, resource := range []string{"t", "p"} {
		v.assertBalance(resource, servertest.Balance{Released: 1_000_000, Available: 1_000_000 - sold, Sold: sold})
	}
	assert.Equal(t, 8, v.count("stock"))
}

func TestReshardingTheLastUnitsNeverSellsOutEarly(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("tickets: [{ticket_id: t, capacity: 240, shard_count: 1}]")
	for _, n := range []int64{64, 4, 128, 1, 64, 2} {
		var resharder sync.WaitGroup
		resharder.Go(func() { assert.NoError(t, v.reshard("t", n)) })
		assert.Equal(t, map[string]int{servertest.OK: 20}, v.rush(20, "t", 2))
		resharder.Wait()
	}
	v.assertBalance("t", servertest.Balance{Released: 240, Sold: 240})
}

func TestUnitsFindARowAfterTheirOwnHasGone(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	v.apply("tickets: [{ticket_id: t, capacity: 64, shard_count: 64}]")
	v.hold("expired", "t", 30)
	v.hold("cancelled", "t", 20)

	cancel := v.decided(func() string { return v.cancel("cancelled") })
	buy := v.decided(func() string { return v.buy("u", "t", 14) })
	require.NoError(t, v.reshard("t", 4))
	assert.Equal(t, []int64{4, 4, 3, 3}, v.remainders())
	assert.Equal(t, servertest.OK, buy())
	assert.Equal(t, servertest.OK, cancel())
	v.expire("expired")
	v.assertBalance("t", servertest.Balance{Released: 64, Available: 50, Sold: 14})
	assert.Equal(t, servertest.OK, v.buy("u", "t", 50))
}

func TestRowsCountTakesConflictsAndFallbacks(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	counters := func() (sum [3]int64) {
		for _, row := range v.get().GetStock()[0].GetRows() {
			sum = [3]int64{sum[0] + row.GetTakes(), sum[1] + row.GetConflicts(), sum[2] + row.GetFallbacks()}
		}
		return sum
	}
	v.apply("tickets: [{ticket_id: t, capacity: 10, shard_count: 1}]")
	inFlight := v.decided(func() string { return v.buy("u", "t", 1) })
	require.Equal(t, servertest.OK, v.b.Buy(v.id, "rival", "rival", servertest.Item("t", 1)))
	require.Equal(t, servertest.OK, inFlight())
	v.apply(eventOfCapacity, 8)
	assert.Equal(t, [3]int64{2, 1, 0}, counters(), "a change of capacity keeps them")

	require.NoError(t, v.reshard("t", 3))
	v.sell("wide", "t", 3)
	assert.Equal(t, [3]int64{2, 0, 2}, counters(), "a reshard restarts them, and a fallback counts on each of its rows")

	v.apply(eventOfCapacity, 1000)
	v.exec("UPDATE stock SET takes = 100, conflicts = 50, fallbacks = 0")
	stock := v.get().GetStock()[0]
	assert.EqualValues(t, 16, stock.GetAdvisedShardCount())
	assert.Contains(t, stock.GetAdvice(), "50% of takes met another batch")
}

func TestReshardRefusals(t *testing.T) {
	t.Parallel()
	v := newVenue(t)
	assert.Equal(t, "EVENT_NOT_FOUND", servertest.Reason(v.reshard("t", 2)))
	event := v.event("pools: [{pool_id: p, capacity: 9, shard_count: 1}]\ntickets: [{ticket_id: t, draws: [{pool_id: p, units: 1}]}]")
	for i := range 8 {
		event.Tickets = append(event.Tickets, &pb.Ticket{TicketId: strconv.Itoa(i), Capacity: new(int64(9)), ShardCount: new(int64(1000))})
	}
	_, err := v.try(event)
	require.NoError(t, err)

	assert.Equal(t, "TICKET_NOT_FOUND", servertest.Reason(v.reshard("unknown", 2)))
	require.ErrorContains(t, v.reshard("t", 2), `reshard its pool "p"`)
	for _, n := range []int64{-1, 0, 193, 1025} {
		assert.Equal(t, "shard_count", servertest.Field(v.reshard("p", n)), n)
	}
	require.NoError(t, v.reshard("p", 192))
	assert.Equal(t, 8192, v.count("stock"))
}
