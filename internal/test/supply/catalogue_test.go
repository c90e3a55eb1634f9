package supply_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// slots declares the tickets s0, s1 and so on.
func slots(n, capacity int) string {
	var text strings.Builder
	text.WriteString("tickets:\n")
	for i := range n {
		fmt.Fprintf(&text, "  - {ticket_id: s%d, capacity: %d}\n", i, capacity)
	}
	return text.String()
}

func TestSmallSlotsTakeOneRowEachAndNeverBlockGrowth(t *testing.T) {
	t.Parallel()
	c := start(t, slots(512, 30))
	c.A.MustBuy("ann", "s511=2")
	for _, n := range []int{540, 180 * 32} {
		c.B.Apply(slots(n, 30))
		assert.Equal(t, n, c.Count("stock"))
	}
	c.A.MustBuy("bob", "s5759=30")
	c.A.AwaitAvailable("s511=28 s5759=0 s3000=30")
}

func TestTheLargestEventSellsTheLargestBasket(t *testing.T) {
	t.Parallel()
	c := start(t, slots(20_000, 1))
	require.ErrorContains(t, refusal(c, slots(20_001, 1)), "come to 20001; the most is 20000")
	var lines []string
	for i := range 101 {
		lines = append(lines, fmt.Sprintf("s%d=1", i*199))
	}
	assert.Equal(t, "INVALID_FIELD", c.A.BuyNew("ann", strings.Join(lines, " ")))
	basket := strings.Join(lines[:100], " ")
	c.A.MustBuy("ann", basket)
	assert.Equal(t, harness.Replayed, c.B.BuyNew("ann", basket))
	assert.Len(t, c.B.Get("ann").GetItems(), 100)

	c.A.MustQueue("waiter", "s199=1")
	ok(t, c.B.ReturnAll("ann", "r"))
	c.A.Await("waiter", harness.Held)
	c.A.AwaitAvailable("s0=1 s199=0 s19999=1")
}
