package tickets_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// Each test here makes a decision stale before it is written, and fails if the guard in its name is taken out.

func TestGuardOfTheHolderLimit(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 100, per_holder_limit: 1}]")
	c.A.MustBuy("giver", "t@gil")
	for holder, call := range map[string]func(string) string{
		"bought": func(holder string) string { return c.A.BuyNew("order", "t@"+holder) },
		"added":  func(holder string) string { return c.A.Amend("giver", "more", "t@"+holder, "") },
		"given":  func(holder string) string { return c.A.Transfer("giver", "gift", "t@"+holder) },
	} {
		assert.Equal(t, "HOLDER_LIMIT", c.Overtake(
			func() string { return call(holder) },
			func() { c.B.MustBuy(holder, "t@"+holder) },
		), holder)
	}
}

func TestGuardOfTheHolderLimitWithoutARead(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "tickets: [{ticket_id: t, capacity: 10000}, {ticket_id: named, capacity: 10000, per_holder_limit: 1}]")
	c.B.MustBuy("first", "named@ann")
	c.A.MustBuy("warm", "named@bob")
	for range 8 {
		c.A.MustHold(c.NewID(), "t=1")
	}
	assert.Equal(t, "HOLDER_LIMIT", c.A.BuyNew("second", "named@ann"))
}

func TestGuardOfThePoolLimitsAcrossTickets(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, strings.Replace(convention(100, 100), "per_holder_limit: 1}", "per_holder_limit: 1, per_user_limit: 1}", 1))
	assert.Equal(t, "HOLDER_LIMIT", c.Overtake(
		func() string { return c.A.BuyNew("slow", "sat@ann") },
		func() { c.B.MustBuy("fast", "weekend@ann") },
	))
	assert.Equal(t, "USER_LIMIT", c.Overtake(
		func() string { return c.A.Buy("slow", "bob", "sat@bo") },
		func() { c.B.MustBuy("bob", "weekend@bea") },
	))
}

func TestGuardOfTheVersionGivesASerialOneFate(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, issued(10))
	c.A.MustBuy("ann", "t=4")
	s := c.A.Serials("ann")
	assert.Equal(t, "ALREADY_CHECKED_IN", c.Overtake(
		func() string { return c.A.CheckIn(s[0], "slow", "") },
		func() { ok(t, c.B.CheckIn(s[0], "fast", "")) },
	))
	assert.Equal(t, "SERIAL_REVOKED", c.Overtake(
		func() string { return c.A.CheckIn(s[1], "slow", "") },
		func() { ok(t, c.B.Transfer("ann", "bob", "t/"+s[1])) },
	))
	assert.Equal(t, "ALREADY_CHECKED_IN", c.Overtake(
		func() string { return c.A.Transfer("ann", "cy", "t/"+s[2]) },
		func() { ok(t, c.B.CheckIn(s[2], "first", "")) },
	))
	assert.Equal(t, "SERIAL_REVOKED", c.Overtake(
		func() string { return c.A.Transfer("ann", "cy", "t/"+s[3]) },
		func() { ok(t, c.B.Transfer("ann", "dee", "t/"+s[3])) },
	))
	c.A.AssertStock(6, 0, 4)
}

func TestGuardOfTheCheckInKey(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, issued(10))
	c.A.MustBuy("ann", "t=1")
	c.A.MustBuy("bob", "t=1")
	ann, bob := c.A.Serials("ann")[0], c.A.Serials("bob")[0]
	assert.Equal(t, "ID_REUSED", c.Overtake(
		func() string { return c.A.CheckIn(ann, "scan", "") },
		func() { ok(t, c.B.CheckIn(bob, "scan", "")) },
	))
}

func TestGuardOfTheStockKeepsASwapWhole(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, convention(1, 1))
	c.A.MustBuy("ann", "sat@ann")
	assert.Equal(t, "SOLD_OUT", c.Overtake(
		func() string { return c.A.Amend("ann", "swap", "sun@ann", "sat@ann") },
		func() {
			assert.Equal(t, "SOLD_OUT", c.B.BuyNew("snatch", "sat@bob"))
			c.B.MustBuy("bob", "sun@bob")
		},
	))
	assert.Equal(t, "sat=1", c.B.Has("ann"))
}

func TestGuardOfTheFenceWithoutAStockRow(t *testing.T) {
	t.Parallel()
	const event = `
pools: [{pool_id: hall, capacity: 10}]
tickets:
  - {ticket_id: t, per_user_limit: %[1]d, draws: [{pool_id: hall, units: 1}]}
  - {ticket_id: u, per_user_limit: %[1]d, draws: [{pool_id: hall, units: 1}]}`
	c := harness.Start(t, fmt.Sprintf(event, 0))
	c.A.MustBuy("ann", "t=5")
	ok(t, c.A.Transfer("ann", "first", "t=1")) // This upgrades the event.
	for name, call := range map[string]func() string{
		"transfer": func() string { return c.A.Transfer("ann", "bob", "t=2") },
		"swap":     func() string { return c.A.Amend("ann", "swap", "u=2", "t=2") },
	} {
		c.A.Apply(fmt.Sprintf(event, 0))
		assert.Equal(t, "USER_LIMIT", c.Overtake(call, func() { c.B.Apply(fmt.Sprintf(event, 1)) }), name)
	}
}
