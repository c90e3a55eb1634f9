//go:build unix

package main

import (
	"encoding/json"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/rehearse"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// launch has each kind of stock, and is not on sale.
const launch = `
event_id: launch
paused: true
sale_start_time: 2099-01-01T00:00:00Z
pools:
  - {pool_id: day, capacity: 40, per_holder_limit: 1, releases: [{time: 2099-02-01T00:00:00Z, quantity: 21}]}
tickets:
  - {ticket_id: named, draws: [{pool_id: day}], max_per_order: 1}
  - {ticket_id: seat, seat_rows: [{name: A, first: 1, last: 9}, {name: B, first: 1, last: 11}]}
  - {ticket_id: gift, daily_release: {first_day: 2099-01-02, days: 3, time: "10:00", time_zone: UTC, quantity: 19}}
allocations: [{allocation_id: press, set_aside: [{id: day, quantity: 5}]}]`

func TestARehearsalSellsOutAScratchCopyAndLeavesTheEventAlone(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	sh = sh.reading(launch)
	sh.ok("apply -")
	before := sh.ok("status") + sh.ok("history launch") + sh.ok("audit launch")

	var result struct {
		SoldOut bool `json:"sold_out"`
		Orders  rehearse.Counts
		Stock   []json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(sh.ok("rehearse - --buyers 8 --abandon 50 --json")), &result))
	assert.True(t, result.SoldOut)
	assert.Equal(t, int64(61+20+19), result.Orders.Tickets)
	assert.Positive(t, result.Orders.Abandoned)

	assert.Regexp(t, `(?s)before it sold out.*Orders: +[1-5] paid.*holds a second.*Latency`,
		sh.ok("rehearse - --orders 5 --abandon 0 --buyers 1"))
	assert.Equal(t, before, sh.ok("status")+sh.ok("history launch")+sh.ok("audit launch"))
}

func TestAnInterruptedRehearsalCleansUp(t *testing.T) {
	t.Parallel()
	sh, _ := newService(t, dbtest.New(t))
	rehearsal := sh.reading("{event_id: e, tickets: [{ticket_id: t, capacity: 1000000}]}").start("rehearse - --buyers 1")
	rehearsal.await(`[1-9]\d* paid`)
	assert.Equal(t, exitFailure, rehearsal.stop(syscall.SIGTERM), rehearsal.output())
	assert.Contains(t, sh.ok("status"), "No events")

	assert.Contains(t, sh.fails(exitUsage, "rehearse - --buyers 0"), "--buyers")
	assert.Contains(t, sh.reading("event_id: e\ntickets:\n  - {ticket_id: t, capacity: -1}").fails(exitFailure, "rehearse -"), "stdin:3")
}
