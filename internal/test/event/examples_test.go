package event_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func applyExample(c *harness.Cluster, name string) {
	c.T.Helper()
	text, err := os.ReadFile("../../../examples/events/" + name + ".yaml")
	require.NoError(c.T, err)
	c.EventID = c.B.Apply(string(text)).GetEvent().GetEventId()
	assert.Empty(c.T, c.A.Apply(string(text)).GetChanges())
}

func TestTheConcertExampleSells(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	applyExample(c, "concert")
	assert.Equal(t, "ORDER_LIMIT", c.A.Buy(c.NewID(), "u", "general=4"))
	assert.Equal(t, "OK", c.A.Buy(c.NewID(), "u", "general=3"))
	assert.Equal(t, "USER_LIMIT", c.A.Buy(c.NewID(), "u", "general=2"))
	c.B.AssertBalance("general", harness.Balance{Released: 10000, Available: 9997, Sold: 3})
}

func TestTheConventionExampleSells(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	applyExample(c, "convention")
	assert.Equal(t, "OK", c.A.Buy(c.NewID(), "u", "weekend-vip=1"))
	assert.Equal(t, "USER_LIMIT", c.A.Buy(c.NewID(), "u", "weekend-vip=1"))
	assert.Equal(t, "OK", c.A.Buy("days", "u", "sat=2 sun=1"))
	assert.Equal(t, "USER_LIMIT", c.A.Buy(c.NewID(), "u", "sun=1"))
	c.B.AssertBalance("weekend-vip", harness.Balance{Released: 2000, Available: 1999, Sold: 1})
	c.B.AssertBalance("saturday", harness.Balance{Released: 30000, Available: 29997, Sold: 3})
	c.B.AssertBalance("sunday", harness.Balance{Released: 30000, Available: 29998, Sold: 2})
}

func TestTheGiveawayExampleRunsForTenDays(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, harness.March(1, 0), "")
	applyExample(c, "giveaway")
	assert.Equal(t, "SALE_NOT_STARTED", c.A.Buy(c.NewID(), "regular", "entry=1"))

	var released, sold int64
	// Quiet days leave stock for the busy ones, which sell out.
	for i, buyers := range []int{400, 100, 600, 20, 0, 300, 750, 350, 50, 900} {
		c.Proxy.SetClock(harness.March(1+i, 2)) // 10:00 in Shanghai
		released += 1000
		if reason := c.A.Buy(c.NewID(), "regular", "entry=1"); i < 3 {
			assert.Equal(t, "OK", reason)
			sold++
		} else {
			assert.Equal(t, "USER_LIMIT", reason, "the limit covers all days")
		}
		winners := min(buyers, int(released-sold)/3)
		answers := c.RushBuyers(buyers, "entry=3")
		assert.Equal(t, winners, answers["OK"], "day %d", 1+i)
		assert.Equal(t, buyers-winners, answers["SOLD_OUT"], "day %d", 1+i)
		sold += 3 * int64(winners)
		c.B.AssertBalance("entry", harness.Balance{Released: released, Available: released - sold, Sold: sold})
	}
	for ; sold < released; sold++ {
		require.Equal(t, "OK", c.A.Buy(c.NewID(), c.NewID(), "entry=1"))
	}
	awaitAvailability(c, "entry", 0, pb.SaleState_SALE_STATE_SOLD_OUT, time.Time{})

	c.Proxy.SetClock(harness.March(10, 16))
	assert.Equal(t, "SALE_ENDED", c.A.Buy(c.NewID(), "late", "entry=1"))
	c.Proxy.SetClock(harness.March(12, 0))
	c.B.AssertBalance("entry", harness.Balance{Released: 10000, Sold: 10000})
}
