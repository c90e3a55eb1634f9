package supply_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// Each test here makes a decision stale before it is written, and fails if the guard in its name is taken out.

func TestGuardOfACodesUses(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(100, 50))
	c.A.AddCodes("sponsors", 1, "S")
	assert.Equal(t, "CODE_USED", c.Overtake(
		func() string { return c.A.BuyWith("S", "slow", "t=1") },
		func() { ok(t, c.B.BuyWith("S", "fast", "t=1")) },
	))
}

func TestGuardOfTheFenceAgainstARevokedCode(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(100, 50))
	c.A.AddCodes("sponsors", 1, "S")
	assert.Equal(t, "CODE_INVALID", c.Overtake(func() string { return c.A.BuyWith("S", "slow", "t=1") }, func() { c.B.RevokeCodes("S") }))
}

func TestGuardOfTheStockThatIsSetAside(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(100, 2))
	c.A.AddCodes("sponsors", 9, "S")
	assert.Equal(t, "SOLD_OUT", c.Overtake(
		func() string { return c.A.BuyWith("S", "slow", "t=2") },
		func() { ok(t, c.B.BuyWith("S", "fast", "t=1")) },
	))
	assert.Equal(t, "SOLD_OUT", c.Overtake(func() string { return c.A.BuyNew("public", "t=1") }, func() { c.B.Apply(sponsors(100, 100)) }))
}

func TestGuardOfTheFenceSendsAReturnToThePublicAfterAnAllocationHasGone(t *testing.T) {
	t.Parallel()
	c := start(t, sponsors(10, 10))
	c.A.AddCodes("sponsors", 1, "S")
	ok(t, c.A.BuyWith("S", "sponsor", "t=10"))
	ok(t, c.Overtake(func() string { return c.A.ReturnAll("sponsor", "r") }, func() { c.B.Apply(harness.OneTicket(10)) }))
	c.A.MustBuy("public", "t=10")
}

func TestGuardOfTheStockAgainstAnAdjustment(t *testing.T) {
	t.Parallel()
	c := start(t, harness.OneTicket(10))
	ok(t, c.B.Adjust("first", "t=1"))
	assert.Equal(t, "SOLD_OUT", c.Overtake(func() string {
		return c.A.BuyNew("slow", "t=5")
	}, func() {
		ok(t, c.B.Adjust("lost", "t=-7"))
	}))
}
