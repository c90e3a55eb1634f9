package queue_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const opensAtOne = "sale_start_time: 2027-03-01T13:00:00Z\n"

// A stockSource is a way for stock to come to a waiter, who needs all of it.
type stockSource struct {
	settings, taken, waiter, direct string
	free                            func(*harness.Cluster)
}

func stockSources() map[string]stockSource {
	cancel := func(c *harness.Cluster) { c.B.MustCancel("taken") }
	const pooled = `pools: [{pool_id: hall, capacity: 2}]
tickets: [
		{ticket_id: t, draws: [{pool_id: hall, units: 1}]}, {ticket_id: pair, capacity: 9, draws: [{pool_id: hall, units: 2}]}]`
	return map[string]stockSource{
		"cancel": {harness.OneTicket(1), "t=1", "t=1", "t=1", cancel},
		"pool":   {pooled, "t=2", "pair=1", "t=1", cancel},
		"basket": {"tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}]", "t=1", "t=1 u=1", "u=1", cancel},
		"expiry": {harness.OneTicket(1), "t=1", "t=1", "t=1", func(c *harness.Cluster) {
			c.Proxy.Advance(10 * time.Minute)
			c.A.Await("taken", harness.Expired)
		}},
		"return": {harness.OneTicket(1), "t=1", "t=1", "t=1", func(c *harness.Cluster) {
			require.Equal(c.T, "OK", c.B.Confirm("taken"))
			require.Equal(c.T, "OK", c.B.ReturnAll("taken", "r"))
		}},
		"capacity": {harness.OneTicket(1), "t=1", "t=1", "t=1", func(c *harness.Cluster) { c.A.Apply(harness.OneTicket(2)) }},
		"opening":  {opensAtOne + harness.OneTicket(1), "", "t=1", "t=1", func(c *harness.Cluster) { c.Proxy.Advance(time.Hour) }},
		"daily release": {
			`hold_ttl: 48h
max_hold_ttl: 48h
tickets: [{ticket_id: t,
			daily_release: {first_day: 2027-03-01, days: 2, time: "10:00", time_zone: UTC, quantity: 1}}]`,
			"t=1", "t=1", "t=1", func(c *harness.Cluster) { c.Proxy.Advance(22 * time.Hour) },
		},
	}
}

func (s stockSource) start(t *testing.T) *harness.Cluster {
	t.Helper()
	c := harness.StartAt(t, noon, s.settings)
	if s.taken != "" {
		c.A.MustHold("taken", s.taken)
	}
	return c
}

func TestQueueGetsStockFirst(t *testing.T) {
	t.Parallel()
	for name, source := range stockSources() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := source.start(t)
			c.A.MustQueue("waiter", source.waiter)
			c.A.MustQueue("next", source.waiter)
			serving := c.Proxy.Drop(t, front, dbtest.DropQuery)
			source.free(c)
			for i := range 2 {
				assert.Equal(t, "DATABASE_UNAVAILABLE", c.Either(i).Hold("direct", "direct", source.direct), "the queue comes first")
			}
			assert.Equal(t, "QUEUED", c.B.Outcome("waiter"))

			serving.Release()
			assert.Equal(t, "HELD", c.AwaitOutcome("waiter"))
			assert.Equal(t, "SOLD_OUT", c.B.Hold("direct", "direct", source.direct))
			assert.Equal(t, "QUEUED", c.B.Outcome("next"))
		})
	}
}

func TestQueueIsServedByTheOrderBehindIt(t *testing.T) {
	t.Parallel()
	for name, source := range stockSources() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := source.start(t)
			// The replica that takes the waiter stops, and the others never find the queue.
			c.Proxy.Hold(t, dbtest.Every(tag.QueueFind))
			gone := c.Replica()
			gone.MustSubmit(harness.Order("waiter", source.waiter, harness.LongWait))
			gone.Stop()
			source.free(c)
			require.Equal(t, "QUEUED", c.B.Outcome("waiter"))

			assert.Equal(t, "SOLD_OUT", c.B.Hold("direct", "direct", source.direct))
			assert.Equal(t, "HELD", c.B.Outcome("waiter"))
		})
	}
}

func TestQueueIsNotJumpedByAReacquire(t *testing.T) {
	t.Parallel()
	source := stockSources()["expiry"]
	c := source.start(t)
	c.A.MustQueue("waiter", "t=1")
	serving := c.Proxy.Drop(t, front, dbtest.DropQuery)
	source.free(c)
	reacquire := func(i int) string { return c.Either(i).Reacquire("taken") }
	assert.Equal(t, map[string]int{"DATABASE_UNAVAILABLE": 2}, harness.Rush(2, reacquire))
	serving.Release()
	assert.Equal(t, "SOLD_OUT", reacquire(1))
	assert.Equal(t, "HELD", c.B.Outcome("waiter"))

	// With enough for both, it gets through behind the queue.
	c.A.MustQueue("next", "t=1")
	c.A.Apply(harness.OneTicket(3))
	assert.Equal(t, "OK", reacquire(1))
	assert.Equal(t, "HELD", c.B.Outcome("next"))
}

func TestQueueLongerThanOneBatch(t *testing.T) {
	t.Parallel()
	for name, subqueues := range map[string]int{"one subqueue": 1, "many subqueues": 70} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const waiters, stock = 1400, 1100
			tickets := fmt.Sprintf("tickets: [{ticket_id: t, capacity: %d}, {ticket_id: extra, capacity: 1000000}]", stock)
			c := harness.StartAt(t, noon, opensAtOne+tickets)
			require.Equal(t, map[string]int{"OK": waiters}, harness.RushGently(waiters, func(i int) string {
				return c.Either(i).Submit(harness.Order(fmt.Sprint("w", i), fmt.Sprint("t=1 extra=", 1+i%subqueues), harness.LongWait))
			}))
			c.Proxy.Advance(time.Hour)
			assert.Equal(t, map[string]int{"SOLD_OUT": 10, "OK": 10}, harness.Rush(20, func(i int) string {
				return c.Either(i).Hold(fmt.Sprint("d", i), fmt.Sprint("d", i), []string{"t=1", "extra=1"}[i/10])
			}))
			assert.Equal(t, waiters-stock, c.Count("queue"))
			assert.Zero(t, c.Count("reservations WHERE state = 'HELD' AND position > (SELECT MIN(position) FROM queue)"), "out of order")
		})
	}
}

func TestQueueLargeOrderKeepsItsPlace(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(0))
	c.A.MustQueue("large", "t=5")
	c.A.MustQueue("small", "t=1")
	c.A.Apply(harness.OneTicket(3))
	assert.Equal(t, "HELD", c.AwaitOutcome("small"))
	assert.Equal(t, "OK", c.B.Hold("direct", "direct", "t=2"))

	c.A.MustQueue("later", "t=1")
	c.A.Apply(harness.OneTicket(8))
	assert.Equal(t, "HELD", c.AwaitOutcome("large"))
	assert.Equal(t, "QUEUED", c.B.Outcome("later"))
}

func TestQueueLetsDirectOrdersThroughAStreamOfSubmits(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "tickets: [{ticket_id: t, capacity: 1000000}, {ticket_id: none, capacity: 0}]")
	c.A.MustQueue("never", "t=1 none=1")
	var submitters sync.WaitGroup
	done := make(chan struct{})
	for s := range 8 {
		submitters.Go(func() {
			for i := 0; ; i++ {
				select {
				case <-done:
					return
				default:
					c.Either(s).Submit(harness.Order(fmt.Sprint("s", s, "-", i), "t=1", time.Duration(i%2)*time.Hour))
				}
			}
		})
	}
	for i := range 30 {
		assert.Equal(t, "OK", c.Either(i).Hold(fmt.Sprint("d", i), fmt.Sprint("d", i), "t=1"))
	}
	close(done)
	submitters.Wait()
	c.AwaitCount(1, "queue")
}

func TestQueueBatchThatKeepsLosingHoldsNoOrderUp(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}, {ticket_id: none, capacity: 0}]")
	c.B.Stop()
	c.A.MustQueue("both", "t=1 none=1") // makes an order for t go through the queue

	// Another writer changes the waiter just before each batch that would serve it.
	var losses atomic.Int64
	rival := c.Proxy.Before(t, dbtest.Every(tag.PurchaseWrite).With("contested", "HELD"), func() {
		const change = "UPDATE reservations SET version = version + 1 WHERE event_id = 'e' AND reservation_id = 'contested'"
		if _, err := c.DB.ExecContext(t.Context(), change); err == nil {
			losses.Add(1)
		}
	})
	c.A.MustQueue("contested", "u=1")
	require.Eventually(t, func() bool { return losses.Load() > 0 }, harness.Patience, time.Millisecond)
	before := losses.Load()
	assert.Equal(t, "OK", c.A.Hold("direct", "direct", "t=1"))
	assert.Less(t, losses.Load()-before, int64(32), "a batch is tried up to 64 times")
	rival.Release()
	c.A.Await("contested", harness.Held)
}

func TestQueueCostsADirectOrderFewQueries(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, "tickets: [{ticket_id: t, capacity: 3}, {ticket_id: none, capacity: 0}]")
	c.A.MustQueue("other", "none=1")
	queries := func(id string) int {
		sent := c.Proxy.Record(t, dbtest.Every().With(id))
		require.Equal(t, "OK", c.B.Hold(id, id, "t=1"))
		return sent.Count()
	}
	assert.Equal(t, 2, queries("first"), "a read and a write")
	c.A.MustQueue("both", "t=1 none=1")
	assert.Equal(t, 3, queries("second"), "and a read of the queue")

	c.A.MustCancel("both")
	c.AwaitCount(0, "waited_for WHERE ticket_id = 't'")
	assert.Equal(t, 2, queries("third"), "nobody waits for the ticket any more")
	assert.Equal(t, []string{"none"}, c.Column("SELECT ticket_id FROM waited_for"))
}

func TestQueueWaitRunsOut(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, `tickets:
  - {ticket_id: t, capacity: 0}
  - {ticket_id: soon, capacity: 1, sale_start_time: 2027-04-01T00:00:00Z}`)
	c.A.MustSubmit(harness.Order("early", "soon=1", time.Minute))
	assert.Equal(t, noon.Add(time.Minute), c.A.MustSubmit(harness.Order("o", "t=1", time.Minute)).GetExpireTime().AsTime())
	require.Equal(t, map[string]int{"OK": 600}, harness.RushGently(600, func(i int) string { // more than one batch takes
		return c.Either(i).Submit(harness.Order(fmt.Sprint("w", i), "t=1", time.Minute))
	}))
	c.A.MustQueue("patient", "t=1")

	c.Proxy.Advance(time.Minute - time.Microsecond)
	settle(c, "marker")
	assert.Equal(t, 603, c.Count("queue"))
	c.Proxy.Advance(time.Microsecond)
	c.AwaitCount(1, "queue")
	assert.Equal(t, "SOLD_OUT", c.B.Outcome("o"))
	assert.Equal(t, "SALE_NOT_STARTED", c.B.Outcome("early"))
	assert.Equal(t, "QUEUED", c.B.Outcome("patient"))
}

func TestQueueTakesAWaiterAtTheInstantOfARelease(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, `hold_ttl: 48h
max_hold_ttl: 48h
tickets: [{ticket_id: t,
		daily_release: {first_day: 2027-03-01, days: 3, time: "10:00", time_zone: UTC, quantity: 1, per_user_limit: 2}}]`)
	require.Equal(t, "OK", c.A.Hold("yesterday", "today", "t=1"))
	c.Proxy.Advance(22 * time.Hour)
	c.A.MustQueue("today", "t=2")
	settle(c, "marker")
	assert.Equal(t, "QUEUED", c.B.Outcome("today"), "yesterday's limit no longer counts")
}

func TestQueueSitsOutAPause(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(1))
	c.A.MustHold("taken", "t=1")
	c.A.MustSubmit(harness.Order("hasty", "t=1", time.Minute))
	c.A.MustQueue("waiter", "t=1")
	c.A.Pause()
	c.A.MustCancel("taken")
	c.A.MustQueue("new", "t=1")
	assert.Equal(t, "SALE_PAUSED", c.AwaitOutcome("new"), "a pause stops new orders")
	c.Proxy.Advance(time.Minute)
	assert.Equal(t, "SALE_PAUSED", c.AwaitOutcome("hasty"))
	assert.Equal(t, "QUEUED", c.B.Outcome("waiter"))

	c.A.Resume()
	assert.Equal(t, "SOLD_OUT", c.B.Hold("direct", "direct", "t=1"))
	assert.Equal(t, "HELD", c.B.Outcome("waiter"))
}

func TestQueueEndsWithItsTicket(t *testing.T) {
	t.Parallel()
	const kept = `{ticket_id: t, capacity: 0}, {ticket_id: ends, capacity: 0, sale_end_time: 2027-03-01T13:00:00Z},
		{ticket_id: soon, capacity: 1, sale_start_time: 2027-03-02T00:00:00Z}`
	c := harness.StartAt(t, noon, "tickets: ["+kept+", {ticket_id: dropped, capacity: 0}]")
	for id, basket := range map[string]string{"t": "t=1", "ends": "t=1 ends=1", "never": "ends=1 soon=1", "dropped": "t=1 dropped=1"} {
		c.A.MustQueue(id, basket)
	}
	c.A.Apply("tickets: [" + kept + "]")
	assert.Equal(t, "TICKET_NOT_FOUND", c.AwaitOutcome("dropped"))

	c.Proxy.Advance(time.Hour)
	assert.Equal(t, "SALE_ENDED", c.AwaitOutcome("ends"))
	assert.Equal(t, "SALE_NOT_STARTED", c.AwaitOutcome("never"), "one ticket has ended before the other starts")
	assert.Equal(t, "QUEUED", c.B.Outcome("t"))
}

func TestQueueShufflesOrdersBeforeTheOpening(t *testing.T) {
	t.Parallel()
	for _, shuffle := range []bool{false, true} {
		t.Run(fmt.Sprint(shuffle), func(t *testing.T) {
			t.Parallel()
			const n = 60
			c := harness.StartAt(t, noon, fmt.Sprintf("shuffle_before_opening: %t\n", shuffle)+opensAtOne+harness.OneTicket(n/2))
			var ids []string
			for i := range n {
				ids = append(ids, fmt.Sprintf("o%02d", i))
				c.Either(i).MustSubmit(harness.Order(ids[i], "t=1", harness.LongWait))
			}
			for i, id := range ids {
				want := int64(i + 1)
				if shuffle {
					want = n // a true place would invite a buyer to draw again
				}
				resp, err := c.B.Stock.GetReservation(t.Context(), &pb.GetReservationRequest{EventId: "e", ReservationId: id})
				require.NoError(t, err)
				assert.Equal(t, want, resp.GetPlaceInLine())
			}

			serving := c.Proxy.Hold(t, front)
			c.Proxy.Advance(time.Hour)
			c.A.MustQueue("late", "t=1")
			serving.Release()
			c.AwaitCount(n/2, "reservations WHERE state = 'HELD'")
			winners := c.Column("SELECT reservation_id FROM reservations WHERE state = 'HELD' ORDER BY reservation_id")
			assert.Equal(t, !shuffle, slices.Equal(ids[:n/2], winners), "by chance once in 10^17: %v", winners)
			assert.Zero(t, c.Count("queue WHERE position > (SELECT position FROM reservations WHERE reservation_id = 'late')"))
		})
	}
}

func TestQueueOutlivesADamagedOrder(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, harness.OneTicket(0))
	for _, id := range []string{"damaged", "first", "second"} {
		c.A.MustQueue(id, "t=1")
	}
	c.Exec("UPDATE reservations SET items = 'oops' WHERE reservation_id = 'damaged'")
	c.A.Apply(harness.OneTicket(1))
	assert.Equal(t, "SOLD_OUT", c.B.Hold("direct", "direct", "t=1"))
	assert.Equal(t, "HELD", c.B.Outcome("first"))
	c.Exec(`UPDATE reservations SET items = '[{"ticket":"t","quantity":1}]' WHERE reservation_id = 'damaged'`)
}

// A replica of the first release neither marks its entries as listed, nor lists their tickets.
func TestAWaiterThatIsNotListedKeepsItsPlace(t *testing.T) {
	t.Parallel()
	const settings = "tickets: [{ticket_id: t, capacity: 0}, {ticket_id: u, capacity: 0}]"
	c := harness.StartAt(t, noon, settings)
	c.A.MustQueue("first", "t=1")
	c.A.MustQueue("second", "u=1")
	background := c.Proxy.Drop(t, dbtest.Every(tag.QueueFind, tag.QueueList), dbtest.DropQuery)
	c.Change("UPDATE queue SET listed = FALSE")
	c.Change("DELETE FROM waited_for")
	c.Change("UPDATE stock SET remaining = 1 WHERE resource_id = 't' AND row_no = 0") // This wakes no replica.

	assert.Equal(t, "SOLD_OUT", c.B.Hold("direct", "direct", "t=1"))
	assert.Equal(t, harness.Held, c.A.Get("first").GetState())
	c.A.MustCancel("first")
	c.Change("UPDATE stock SET remaining = 0")

	background.Release()
	c.AwaitCount(1, "queue WHERE listed")
	assert.Equal(t, []string{"u"}, c.Column("SELECT ticket_id FROM waited_for"))
}
