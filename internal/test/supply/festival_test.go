package supply_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// buyDays sends a crowd in which each wants one ticket in their own name.
func buyDays(c *harness.Cluster, buyers int, ticket string) map[string]int {
	return harness.Rush(buyers, func(i int) string {
		id := c.NewID()
		return c.Either(i).BuyNew(id, ticket+"@"+id)
	})
}

func TestTheFestivalExampleFromPresaleToSettlement(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../../examples/events/festival.yaml")
	require.NoError(t, err)
	c := start(t, "")
	applied := c.A.Apply(string(text))
	require.Empty(t, applied.GetWarnings())
	c.EventID = applied.GetEvent().GetEventId()
	c.A.AddCodes("members", 1, "ANN-1")
	c.A.AddCodes("sponsors", 1, "ACME")

	c.Proxy.SetClock(harness.March(1, 12)) // The presale opens.
	assert.Equal(t, "SALE_NOT_STARTED", c.B.BuyNew("ann", "sat@ann"))
	ok(t, c.B.BuyWith("ann-1", "ann", "sat@ann sat@al sun@al sat@amy"))

	c.Proxy.SetClock(harness.March(3, 12)) // The first wave leaves the sponsors' places.
	assert.Equal(t, map[string]int{"OK": 177, "SOLD_OUT": 23}, buyDays(c, 200, "sat"))
	ok(t, c.A.BuyWith("ACME", "acme", "weekend@boss weekend@guest"))
	c.A.MustQueue("wes", "sat@wes")

	c.Proxy.SetClock(harness.March(10, 12)) // The second wave serves the waiter first.
	assert.Equal(t, map[string]int{"OK": 99, "SOLD_OUT": 21}, buyDays(c, 120, "sat"))
	ok(t, c.A.Confirm("wes"))
	assert.Equal(t, "USER_LIMIT", c.B.Buy("more", "ann", "sun@ann"))

	c.A.MustQueue("val", "sat@val") // She gets the place that a swap frees.
	ok(t, c.B.Amend("ann", "swap", "sun@amy", "sat@amy"))
	c.A.Await("val", harness.Held)
	ok(t, c.A.Confirm("val"))

	c.Proxy.SetClock(harness.March(15, 12)) // The sponsors' unsold places go on sale.
	assert.Equal(t, map[string]int{"OK": 18, "SOLD_OUT": 2}, buyDays(c, 20, "sat"))

	c.Proxy.SetClock(harness.March(20, 9)) // The gates open.
	pass := c.A.Serials("acme")[0]
	ok(t, c.A.CheckIn(pass, "gate-1", "saturday"))
	assert.Equal(t, "ALREADY_CHECKED_IN", c.B.CheckIn(pass, "gate-2", "saturday"))
	ok(t, c.B.CheckIn(pass, "gate-3", "sunday"))

	assert.Equal(t, []string{
		"2027-03-01 sat +3 -0", "2027-03-01 sun +1 -0", "2027-03-03 sat +177 -0", "2027-03-03 weekend +2 -0",
		"2027-03-10 sat +101 -1", "2027-03-10 sun +1 -0", "2027-03-15 sat +18 -0",
	}, c.A.Settlement("UTC"))
	c.A.AssertBalance("saturday", harness.Balance{Released: 300, Sold: 300})
	c.A.AssertBalance("sunday", harness.Balance{Released: 300, Available: 296, Sold: 4})
}
