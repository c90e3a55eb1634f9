package purchase_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// After a few new buyers, a batch skips its read and sends COMMIT with its writes. Nobody may notice.

const twoEach = "tickets: [{ticket_id: t, capacity: 1000, shard_count: 1, per_user_limit: 2}]"

// Each case makes one assumption wrong while the write is on its way, and fails if that assumption's guard is taken out.
func TestWriteFirstGuards(t *testing.T) {
	t.Parallel()
	later := time.Now().Add(48 * time.Hour).UTC()
	sellOut := func(c *harness.Cluster) { c.B.Apply(harness.TicketOnRows(int(c.B.Balance("t").Held), 1)) }
	// A waiter for more than there is stays queued, and no replica hears of stock that comes back by hand.
	waiterFits := func(unlist ...string) func(*harness.Cluster) {
		return func(c *harness.Cluster) {
			c.Proxy.Drop(c.T, dbtest.Every(tag.QueueFind, tag.QueueList), dbtest.DropQuery)
			left := c.B.Balance("t").Available
			c.Change("UPDATE stock SET remaining = 0")
			served := c.Proxy.Record(c.T, dbtest.Every(tag.QueueFront))
			c.B.MustQueue("waiter", fmt.Sprint("t=", left))
			served.Await(1)
			for _, statement := range unlist {
				c.Change(statement)
			}
			c.Change("UPDATE stock SET remaining = ?", left)
		}
	}
	for name, tc := range map[string]struct {
		settings string
		rival    func(*harness.Cluster)
		want     string
	}{
		"a repeat":         {twoEach, func(c *harness.Cluster) { c.B.MustBuy("order", "t=1") }, "REPLAYED"},
		"a reused id":      {twoEach, func(c *harness.Cluster) { c.B.MustBuy("order", "t=2") }, "ID_REUSED"},
		"an abandoned id":  {twoEach, func(c *harness.Cluster) { c.B.Abandon("order") }, "ALREADY_CANCELLED"},
		"the user's limit": {twoEach, func(c *harness.Cluster) { c.B.Buy("earlier", "order", "t=2") }, "USER_LIMIT"},
		"no stock":         {harness.TicketOnRows(1000, 1), sellOut, "SOLD_OUT"},
		"a pause":          {twoEach, func(c *harness.Cluster) { c.B.Pause() }, "SALE_PAUSED"},
		"no stock row":     {twoEach, func(c *harness.Cluster) { c.B.PauseAndDelete() }, "EVENT_NOT_FOUND"},
		"the sale's end": {
			"sale_end_time: " + later.Format(time.RFC3339) + "\n" + twoEach,
			func(c *harness.Cluster) { c.Proxy.SetClock(later.Add(time.Second)) }, "SALE_ENDED",
		},
		"a clock that was set back": {
			"sale_start_time: 2020-01-01T00:00:00Z\n" + twoEach,
			func(c *harness.Cluster) { c.Proxy.SetClock(time.Date(2019, 1, 1, 0, 0, 0, 0, time.UTC)) }, "SALE_NOT_STARTED",
		},
		"a waiter": {harness.TicketOnRows(1000, 1), waiterFits(), "SOLD_OUT"},
		"an unlisted waiter": {
			harness.TicketOnRows(1000, 1), waiterFits("UPDATE queue SET listed = 0", "DELETE FROM waited_for"), "SOLD_OUT",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, tc.settings, harness.WithoutLog)
			c.A.UntilWritesFirst()
			finish := c.HoldCall(dbtest.Next(tag.PurchaseWriteFirst), func() string { return c.A.BuyNew("order", "t=1") })
			tc.rival(c)
			assert.Equal(t, tc.want, finish())
		})
	}
}

func TestWriteFirstTakesOneRoundTrip(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, twoEach)
	c.A.MustHold("first", "t=1")
	held := c.A.UntilWritesFirst()
	sent := c.Proxy.Record(t, dbtest.Every(tag.PurchaseRead, tag.PurchaseWrite, tag.Purchase.Commit()))

	assert.Equal(t, "OK", c.A.Hold("second", "first", "t=1"), "a returning buyer within the limit needs no read")
	require.Equal(t, 1, sent.Count())
	assert.True(t, sent.Statements()[0].Commits())
	c.A.AssertStock(998-held, 2+held, 0)
}

func TestWriteFirstIsLeftToRulesThatHaveAGuard(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, "per_user_limit: 5\n"+twoEach)
	writesFirst := c.Proxy.Record(t, dbtest.Every(tag.PurchaseWriteFirst))
	c.A.On("other").Apply(twoEach)
	c.A.On("other").UntilWritesFirst()
	before := writesFirst.Count()
	for range 10 {
		c.A.MustHold(c.NewID(), "t=1")
	}
	assert.Equal(t, before, writesFirst.Count(), "a limit over all tickets needs a read")
}

func TestWriteFirstLeavesAnUnknownOutcomeToTheRetry(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, twoEach, harness.WithoutLog)
	for action, retry := range map[dbtest.Action]string{dbtest.DropReply: "REPLAYED", dbtest.DropQuery: "OK"} {
		c.A.UntilWritesFirst()
		c.Proxy.Drop(t, dbtest.Next(tag.PurchaseWriteFirst), action)
		assert.Equal(t, "DATABASE_UNAVAILABLE", c.A.BuyNew(retry, "t=1"))
		assert.Equal(t, retry, c.A.BuyNew(retry, "t=1"))
	}
	assert.EqualValues(t, 2, c.A.Balance("t").Sold)
}

func TestWriteFirstLetsRepeatsBeAnsweredWhileWritesFail(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, twoEach, harness.WithoutLog)
	c.A.MustBuy("early", "t=1")
	c.A.UntilWritesFirst()
	c.Proxy.Drop(t, dbtest.Every(tag.PurchaseWrite), dbtest.DropQuery)
	for range 20 {
		require.Equal(t, "DATABASE_UNAVAILABLE", c.A.BuyNew(c.NewID(), "t=1"))
	}
	assert.Equal(t, "REPLAYED", c.A.BuyNew("early", "t=1"))
}
