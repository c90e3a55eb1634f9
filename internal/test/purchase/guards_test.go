package purchase_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// A batch is decided with nothing locked. Each test here makes a decision stale before
// it is written, and fails if the guard in its name is taken out of the database.

func TestGuardOfTheReservationKey(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	c.Proxy.Advance(0) // the twins' rows are then identical

	assert.Equal(t, "REPLAYED", c.Overtake(
		func() string { return c.A.BuyNew("twin", "t=2") },
		func() { require.Equal(t, "OK", c.B.BuyNew("twin", "t=2")) },
	))
	assert.Equal(t, "ID_REUSED", c.Overtake(
		func() string { return c.A.BuyNew("shared", "t=2") },
		func() { require.Equal(t, "OK", c.B.BuyNew("shared", "t=3")) },
	))
	assert.Equal(t, "ALREADY_CONFIRMED", c.Overtake(
		func() string { return c.A.Abandon("slow") },
		func() { require.Equal(t, "OK", c.B.BuyNew("slow", "t=1")) },
	))
	c.A.AssertStock(4, 0, 6)
}

func TestGuardOfTheReservationVersion(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	for _, id := range []string{"cancelled", "sold", "twice", "expired"} {
		require.Equal(t, "OK", c.A.Hold(id, id, "t=1"))
	}

	assert.Equal(t, "ALREADY_CANCELLED", c.Overtake(
		func() string { return c.A.Confirm("cancelled") },
		func() { require.Equal(t, "OK", c.B.Cancel("cancelled")) },
	))
	assert.Equal(t, "ALREADY_CONFIRMED", c.Overtake(
		func() string { return c.A.Cancel("sold") },
		func() { require.Equal(t, "OK", c.B.Confirm("sold")) },
	))
	assert.Equal(t, "OK", c.Overtake(
		func() string { return c.A.Cancel("twice") },
		func() { require.Equal(t, "OK", c.B.Cancel("twice")) },
	))
	assert.Equal(t, "HOLD_EXPIRED", c.Overtake(
		func() string { return c.A.Confirm("expired") },
		func() {
			c.Proxy.Advance(harness.PastTheHold)
			c.B.Await("expired", harness.Expired)
		},
	))
	c.A.AssertStock(9, 0, 1)
}

func TestGuardOfTheTicketLimit(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 10, shard_count: 1, per_user_limit: 3}]")
	for _, order := range []struct {
		id       string
		quantity int64
	}{{"no-row-yet", 2}, {"row-exists", 1}} {
		assert.Equal(t, "USER_LIMIT", c.Overtake(
			func() string { return c.A.Buy(order.id, "ann", fmt.Sprint("t=", order.quantity)) },
			func() { require.Equal(t, "OK", c.B.Buy(order.id+"-rival", "ann", fmt.Sprint("t=", order.quantity))) },
		), order.id)
	}
	c.A.AssertStock(7, 0, 3)
}

func TestGuardOfTheEventLimitAcrossTickets(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "per_user_limit: 3\ntickets: [{ticket_id: t, capacity: 10}, {ticket_id: vip, capacity: 10}]")
	for _, id := range []string{"fresh", "after-a-cancel"} {
		assert.Equal(t, "USER_LIMIT", c.Overtake(
			func() string { return c.A.Hold(id, "ann", "t=2") },
			func() { require.Equal(t, "OK", c.B.Hold(id+"-rival", "ann", "vip=2")) },
		), id)
		require.Equal(t, "OK", c.B.Cancel(id+"-rival"))
	}

	assert.Equal(t, "OK", c.Overtake(
		func() string { return c.A.Hold("fits", "ann", "t=1") },
		func() { require.Equal(t, "OK", c.B.Hold("fits-rival", "ann", "vip=2")) },
	))
	c.A.AssertStock(9, 1, 0)
}

func TestGuardOfTheStockColumn(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 3, shard_count: 1}, {ticket_id: drink, capacity: 5}]")
	assert.Equal(t, "SOLD_OUT", c.Overtake(
		func() string { return c.A.Buy("slow", "ann", "drink=1 t=2") },
		func() { require.Equal(t, "OK", c.B.BuyNew("fast", "t=2")) },
	))
	c.A.AssertStock(1, 0, 2)
	assert.Equal(t, harness.Balance{Released: 5, Available: 5}, c.A.Balance("drink"), "it was written before the guard tripped")
	assert.Len(t, stored(c), 1)
}

func TestGuardOfAMissingStockRow(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(1024, 1024))
	reshard := func() { require.NoError(t, c.B.Reshard("t", 1)) }
	assert.Equal(t, "OK", c.Overtake(func() string { return c.A.Hold("order", "ann", "t=2") }, reshard))
	c.A.AssertStock(1022, 2, 0)

	require.NoError(t, c.A.Reshard("t", 1024))
	assert.Equal(t, "OK", c.Overtake(func() string { return c.A.Cancel("order") }, reshard))
	c.A.AssertStock(1024, 0, 0)
}

func TestGuardOfAMissingReservationRow(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	require.Equal(t, "OK", c.A.Hold("order", "ann", "t=1"))
	assert.Equal(t, "EVENT_NOT_FOUND", c.Overtake(func() string { return c.A.Confirm("order") }, c.B.PauseAndDelete))
	assert.Zero(t, c.Count("reservations"))
}

func TestGuardOfTheCreationTime(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	require.Equal(t, "OK", c.A.Hold("order", "ann", "t=1"))
	c.Overtake(func() string { return c.A.Confirm("order") }, func() {
		c.B.PauseAndDelete() // it was a rehearsal, and the real sale reuses its ids
		c.B.Apply(harness.TicketOnRows(10, 1))
		require.Equal(t, "OK", c.B.Hold("order", "bob", "t=3"))
	})
	c.A.AssertStock(7, 0, 3)
}

func TestGuardOfTheFence(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(10, 1))
	assert.Equal(t, "USER_LIMIT", c.Overtake(
		func() string { return c.A.BuyNew("order", "t=2") },
		func() { c.B.Apply("per_user_limit: 1\n" + harness.TicketOnRows(10, 1)) },
	))
	c.A.AssertStock(10, 0, 0)
}

func TestAnEmptiedRowIsNotASellOut(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.TicketOnRows(3, 2)) // only the first row holds 2
	assert.Equal(t, "OK", c.Overtake(
		func() string { return c.A.BuyNew("order", "t=2") },
		func() { c.Exec("UPDATE stock SET remaining = 3 * row_no") },
	))
	c.A.AssertStock(1, 0, 2)
}
