package server_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

const lineOpensAtOne = "sale_start_time: 2027-03-01T13:00:00Z, "

// A lineSource is a way for stock to come to a waiter, who needs all of it.
type lineSource struct {
	settings, taken, waiter, direct string
	free                            func(*queueRig)
}

func lineSources() map[string]lineSource {
	cancel := func(q *queueRig) { q.cancel(q.b, "taken") }
	const pooled = `pools: [{pool_id: hall, capacity: 2}], tickets: [
		{ticket_id: t, draws: [{pool_id: hall, units: 1}]}, {ticket_id: pair, capacity: 9, draws: [{pool_id: hall, units: 2}]}]`
	return map[string]lineSource{
		"cancel": {queueOneTicket(1), "t=1", "t=1", "t=1", cancel},
		"pool":   {pooled, "t=2", "pair=1", "t=1", cancel},
		"basket": {"tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}]", "t=1", "t=1 u=1", "u=1", cancel},
		"expiry": {queueOneTicket(1), "t=1", "t=1", "t=1", func(q *queueRig) {
			q.Proxy.Advance(10 * time.Minute)
			q.a.Await("e", "taken", queueExpired)
		}},
		"return": {queueOneTicket(1), "t=1", "t=1", "t=1", func(q *queueRig) {
			_, err := q.b.Confirm(q.ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: "taken"})
			require.NoError(q.t, err)
			_, err = q.b.ReturnTickets(q.ctx, &pb.ReturnTicketsRequest{EventId: "e", ReservationId: "taken", ReturnId: "r", All: true})
			require.NoError(q.t, err)
		}},
		"capacity": {queueOneTicket(1), "t=1", "t=1", "t=1", func(q *queueRig) { q.apply(queueOneTicket(2)) }},
		"opening":  {lineOpensAtOne + queueOneTicket(1), "", "t=1", "t=1", func(q *queueRig) { q.Proxy.Advance(time.Hour) }},
		"daily release": {
			`hold_ttl: 48h, max_hold_ttl: 48h, tickets: [{ticket_id: t,
			daily_release: {first_day: 2027-03-01, days: 2, time: "10:00", time_zone: UTC, quantity: 1}}]`,
			"t=1", "t=1", "t=1", func(q *queueRig) { q.Proxy.Advance(22 * time.Hour) },
		},
	}
}

func (s lineSource) start(t *testing.T) *queueRig {
	t.Helper()
	q := queueSale(t, s.settings)
	if s.taken != "" {
		q.hold("taken", s.taken)
	}
	return q
}

// lineFailTurns makes every turn of the line fail, until the hook is removed.
func lineFailTurns(q *queueRig) {
	q.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.Contains(query, queueTurnSQL) {
			return dbtest.DropQuery
		}
		return dbtest.Forward
	})
}

func TestLineGetsStockFirst(t *testing.T) {
	t.Parallel()
	for name, source := range lineSources() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := source.start(t)
			q.wait("waiter", source.waiter)
			q.wait("next", source.waiter)
			lineFailTurns(q)
			source.free(q)
			for i := range 2 {
				assert.Equal(t, "DATABASE_UNAVAILABLE", q.reserve(q.either(i), "direct", source.direct), "the stock is free, but not for the taking")
			}
			assert.Equal(t, "QUEUED", q.outcome("waiter"))

			q.Proxy.Intercept(nil)
			assert.Equal(t, "HELD", q.result("waiter"))
			assert.Equal(t, "SOLD_OUT", q.reserve(q.b, "direct", source.direct))
			assert.Equal(t, "QUEUED", q.outcome("next"))
		})
	}
}

func TestLineIsServedByTheOrderBehindIt(t *testing.T) {
	t.Parallel()
	for name, source := range lineSources() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			q := source.start(t)
			// The replica that takes the waiter stops, and the others never find the line.
			q.block(1000, queuePollSQL)
			gone := q.Replica()
			q.submit(gone, queueOrder("waiter", source.waiter, queueLongWait))
			gone.Stop()
			source.free(q)
			require.Equal(t, "QUEUED", q.outcome("waiter"))

			assert.Equal(t, "SOLD_OUT", q.reserve(q.b, "direct", source.direct))
			assert.Equal(t, "HELD", q.outcome("waiter"))
		})
	}
}

func TestLineIsNotJumpedByAReacquire(t *testing.T) {
	t.Parallel()
	source := lineSources()["expiry"]
	q := source.start(t)
	q.wait("waiter", "t=1")
	lineFailTurns(q)
	source.free(q)
	reacquire := func(i int) string {
		_, err := q.either(i).Confirm(q.ctx, &pb.ConfirmRequest{EventId: "e", ReservationId: "taken", Reacquire: true})
		return servertest.Reason(err)
	}
	assert.Equal(t, map[string]int{"DATABASE_UNAVAILABLE": 2}, servertest.Rush(2, reacquire))
	q.Proxy.Intercept(nil)
	assert.Equal(t, "SOLD_OUT", reacquire(1))
	assert.Equal(t, "HELD", q.outcome("waiter"))

	// With enough for both, it gets through behind the line.
	q.wait("next", "t=1")
	q.apply(queueOneTicket(3))
	assert.Equal(t, servertest.OK, reacquire(1))
	assert.Equal(t, "HELD", q.outcome("next"))
}

func TestLineLongerThanOneTurn(t *testing.T) {
	t.Parallel()
	for name, strands := range map[string]int{"one strand": 1, "many strands": 70} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const waiters, stock = 1400, 1100
			q := queueSale(t, lineOpensAtOne+fmt.Sprintf("tickets: [{ticket_id: t, capacity: %d}, {ticket_id: extra, capacity: 1000000}]", stock))
			require.Equal(t, map[string]int{servertest.OK: waiters}, queueMany(waiters, func(i int) string {
				return q.try(q.either(i), queueOrder(fmt.Sprint("w", i), fmt.Sprint("t=1 extra=", 1+i%strands), queueLongWait))
			}))
			q.Proxy.Advance(time.Hour)
			assert.Equal(t, map[string]int{"SOLD_OUT": 10, servertest.OK: 10}, servertest.Rush(20, func(i int) string {
				return q.reserve(q.either(i), fmt.Sprint("d", i), []string{"t=1", "extra=1"}[i/10])
			}))
			assert.Equal(t, waiters-stock, q.count("queue"))
			assert.Zero(t, q.count("reservations WHERE state = 'HELD' AND position > (SELECT MIN(position) FROM queue)"), "served ahead of their turn")
		})
	}
}

func TestLineLargeOrderKeepsItsPlace(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(0))
	q.wait("large", "t=5")
	q.wait("small", "t=1")
	q.apply(queueOneTicket(3))
	assert.Equal(t, "HELD", q.result("small"))
	assert.Equal(t, servertest.OK, q.reserve(q.b, "direct", "t=2"))

	q.wait("later", "t=1")
	q.apply(queueOneTicket(8))
	assert.Equal(t, "HELD", q.result("large"))
	assert.Equal(t, "QUEUED", q.outcome("later"))
}

func TestLineLetsDirectOrdersThroughAStreamOfSubmits(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 1000000}, {ticket_id: none, capacity: 0}]")
	q.wait("never", "t=1 none=1")
	var submitters sync.WaitGroup
	done := make(chan struct{})
	for s := range 8 {
		submitters.Go(func() {
			for i := 0; ; i++ {
				select {
				case <-done:
					return
				default:
					q.try(q.either(s), queueOrder(fmt.Sprint("s", s, "-", i), "t=1", time.Duration(i%2)*time.Hour))
				}
			}
		})
	}
	for i := range 30 {
		assert.Equal(t, servertest.OK, q.reserve(q.either(i), fmt.Sprint("d", i), "t=1"))
	}
	close(done)
	submitters.Wait()
	q.awaitCount(1, "queue")
}

func TestLineDrainThatKeepsLosingHoldsNoOrderUp(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 1}, {ticket_id: u, capacity: 1}, {ticket_id: none, capacity: 0}]")
	q.b.Stop()
	q.wait("both", "t=1 none=1") // makes an order for t take its turn in the line

	// Another writer changes the waiter just before each turn that would serve it.
	var losses atomic.Int64
	q.Proxy.Intercept(func(query string) dbtest.Action {
		if strings.Contains(query, "'user-contested','HELD'") {
			_, err := q.DB.ExecContext(q.ctx, "UPDATE reservations SET version = version + 1 WHERE event_id = 'e' AND reservation_id = 'contested'")
			if err == nil {
				losses.Add(1)
			}
		}
		return dbtest.Forward
	})
	q.wait("contested", "u=1")
	require.Eventually(t, func() bool { return losses.Load() > 0 }, servertest.Patience, time.Millisecond)
	before := losses.Load()
	assert.Equal(t, servertest.OK, q.reserve(q.a, "direct", "t=1"))
	assert.Less(t, losses.Load()-before, int64(32), "a batch is tried up to 64 times")
	q.Proxy.Intercept(nil)
	q.a.Await("e", "contested", queueHeld)
}

func TestLineCostsADirectOrderFewQueries(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 3}, {ticket_id: none, capacity: 0}]")
	q.wait("large", "t=4")
	q.wait("other", "none=1")
	queries := func(id string) (n int) {
		var mu sync.Mutex
		q.Proxy.Intercept(func(query string) dbtest.Action {
			mu.Lock()
			defer mu.Unlock()
			if strings.Contains(query, "user-"+id) {
				n++
			}
			return dbtest.Forward
		})
		require.Equal(t, servertest.OK, q.reserve(q.b, id, "t=1"))
		mu.Lock()
		defer mu.Unlock()
		return n
	}
	assert.Equal(t, 2, queries("first"), "a read and a write")
	q.wait("both", "t=1 none=1")
	assert.Equal(t, 3, queries("second"), "and a read of the waiter's other stock")
}

func TestLineWaitRunsOut(t *testing.T) {
	t.Parallel()
	q := queueSale(t, "tickets: [{ticket_id: t, capacity: 0}, {ticket_id: soon, capacity: 1, sale_start_time: 2027-04-01T00:00:00Z}]")
	q.submit(q.a, queueOrder("early", "soon=1", time.Minute))
	assert.Equal(t, queueStart.Add(time.Minute), q.submit(q.a, queueOrder("o", "t=1", time.Minute)).GetExpireTime().AsTime())
	require.Equal(t, map[string]int{servertest.OK: 600}, queueMany(600, func(i int) string { // more than one turn takes
		return q.try(q.either(i), queueOrder(fmt.Sprint("w", i), "t=1", time.Minute))
	}))
	q.wait("patient", "t=1")

	q.Proxy.Advance(time.Minute - time.Microsecond)
	q.settle("marker")
	assert.Equal(t, 603, q.count("queue"))
	q.Proxy.Advance(time.Microsecond)
	q.awaitCount(1, "queue")
	assert.Equal(t, "SOLD_OUT", q.outcome("o"))
	assert.Equal(t, "SALE_NOT_STARTED", q.outcome("early"))
	assert.Equal(t, "QUEUED", q.outcome("patient"))
}

func TestLineTakesAWaiterAtTheInstantOfARelease(t *testing.T) {
	t.Parallel()
	q := queueSale(t, `hold_ttl: 48h, max_hold_ttl: 48h, tickets: [{ticket_id: t,
		daily_release: {first_day: 2027-03-01, days: 3, time: "10:00", time_zone: UTC, quantity: 1, per_user_limit: 2}}]`)
	require.Equal(t, servertest.OK, q.a.Hold("e", "yesterday", "user-today", queueItems("t=1")...))
	q.Proxy.Advance(22 * time.Hour)
	q.wait("today", "t=2")
	q.settle("marker")
	assert.Equal(t, "QUEUED", q.outcome("today"), "yesterday's limit no longer counts")
}

func TestLineSitsOutAPause(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(1))
	q.hold("taken", "t=1")
	q.submit(q.a, queueOrder("hasty", "t=1", time.Minute))
	q.wait("waiter", "t=1")
	q.pause(true)
	q.cancel(q.a, "taken")
	q.wait("new", "t=1")
	assert.Equal(t, "SALE_PAUSED", q.result("new"), "a pause stops new orders")
	q.Proxy.Advance(time.Minute)
	assert.Equal(t, "SALE_PAUSED", q.result("hasty"))
	assert.Equal(t, "QUEUED", q.outcome("waiter"))

	q.pause(false)
	assert.Equal(t, "SOLD_OUT", q.reserve(q.b, "direct", "t=1"))
	assert.Equal(t, "HELD", q.outcome("waiter"))
}

func TestLineEndsWithItsTicket(t *testing.T) {
	t.Parallel()
	const kept = `{ticket_id: t, capacity: 0}, {ticket_id: ends, capacity: 0, sale_end_time: 2027-03-01T13:00:00Z},
		{ticket_id: soon, capacity: 1, sale_start_time: 2027-03-02T00:00:00Z}`
	q := queueSale(t, "tickets: ["+kept+", {ticket_id: dropped, capacity: 0}]")
	for id, basket := range map[string]string{"t": "t=1", "ends": "t=1 ends=1", "never": "ends=1 soon=1", "dropped": "t=1 dropped=1"} {
		q.wait(id, basket)
	}
	q.apply("tickets: [" + kept + "]")
	assert.Equal(t, "TICKET_NOT_FOUND", q.result("dropped"))

	q.Proxy.Advance(time.Hour)
	assert.Equal(t, "SALE_ENDED", q.result("ends"))
	assert.Equal(t, "SALE_NOT_STARTED", q.result("never"), "one ticket has ended before the other starts")
	assert.Equal(t, "QUEUED", q.outcome("t"))
}

func TestLineShufflesOrdersBeforeTheOpening(t *testing.T) {
	t.Parallel()
	for _, shuffle := range []bool{false, true} {
		t.Run(fmt.Sprint(shuffle), func(t *testing.T) {
			t.Parallel()
			const n = 60
			q := queueSale(t, fmt.Sprintf("shuffle_before_opening: %t, ", shuffle)+lineOpensAtOne+queueOneTicket(n/2))
			var ids []string
			for i := range n {
				ids = append(ids, fmt.Sprintf("o%02d", i))
				q.submit(q.either(i), queueOrder(ids[i], "t=1", queueLongWait))
			}
			for i, id := range ids {
				want := int64(i + 1)
				if shuffle {
					want = n // a true place would invite a buyer to draw again
				}
				resp, err := q.b.GetReservation(q.ctx, &pb.GetReservationRequest{EventId: "e", ReservationId: id})
				require.NoError(t, err)
				assert.Equal(t, want, resp.GetPlaceInLine())
			}

			release := q.holdDrain()
			q.Proxy.Advance(time.Hour)
			q.wait("late", "t=1")
			release()
			q.awaitCount(n/2, "reservations WHERE state = 'HELD'")
			winners := q.column("SELECT reservation_id FROM reservations WHERE state = 'HELD' ORDER BY reservation_id")
			assert.Equal(t, !shuffle, slices.Equal(ids[:n/2], winners), "by chance once in 10^17: %v", winners)
			assert.Zero(t, q.count("queue WHERE position > (SELECT position FROM reservations WHERE reservation_id = 'late')"))
		})
	}
}

func TestLineOutlivesADamagedOrder(t *testing.T) {
	t.Parallel()
	q := queueSale(t, queueOneTicket(0))
	for _, id := range []string{"damaged", "first", "second"} {
		q.wait(id, "t=1")
	}
	q.exec("UPDATE reservations SET items = 'oops' WHERE reservation_id = 'damaged'")
	q.apply(queueOneTicket(1))
	assert.Equal(t, "SOLD_OUT", q.reserve(q.b, "direct", "t=1"))
	assert.Equal(t, "HELD", q.outcome("first"))
	q.exec(`UPDATE reservations SET items = '[{"ticket":"t","quantity":1}]' WHERE reservation_id = 'damaged'`)
}
