package queue_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// A queue grows in seconds, so the optimizer's statistics may be from before it began.
func TestQueueIsNotScannedByPurchasesOrPolls(t *testing.T) {
	t.Parallel()
	c := harness.StartAt(t, noon, `tickets:
  - {ticket_id: t, capacity: 100, shard_count: 1}
  - {ticket_id: none, capacity: 0, shard_count: 1}`)
	c.B.Stop()
	c.Exec("ALTER TABLE queue STATS_AUTO_RECALC = 0")
	c.A.MustQueue("waiter", "none=9")
	c.Exec("ANALYZE TABLE queue")

	// Entries alone will do, as no waiter fits.
	c.Exec("CREATE TABLE digits (n INT PRIMARY KEY)")
	c.Exec("INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	// The first 2,000 each wait for a different basket.
	c.Exec(`INSERT INTO queue SELECT 'e', CONCAT('none=', IF(p < 2000, 10 + p, 1 + p DIV 20000)), p + 1, CONCAT('w', p), TRUE FROM (
		SELECT a.n * 10000 + b.n * 1000 + c.n * 100 + d.n * 10 + e.n AS p
		FROM digits a, digits b, digits c, digits d, digits e WHERE a.n < 5) AS ps ORDER BY p`)
	require.Equal(t, 50_001, c.Count("queue"))

	purchases := c.Proxy.Record(t, dbtest.Next(tag.PurchaseRead).With("first"))
	c.A.MustHold("first", "t=1")
	c.Proxy.Record(t, dbtest.Every(tag.QueueFront)).Await(2) // The replica has now found out that the queue is long.
	polls := c.Proxy.Record(t, dbtest.Every(tag.QueueFind))
	queries := map[string]string{"purchase": purchases.Await(1).SQL, "poll": polls.Await(1).SQL}
	for _, statistics := range []string{"stale", "fresh"} {
		for name, query := range queries {
			read := c.RowsRead(query)
			t.Logf("with %s statistics, a %s reads %d rows", statistics, name, read)
			assert.Positive(t, read)
			assert.Less(t, read, 50, query)
		}
		c.Exec("ANALYZE TABLE queue")
	}

	// Whatever the replica remembers of the queue, it sees the queue as it is.
	c.A.MustCancel("waiter")
	c.Exec("TRUNCATE TABLE queue")
	c.A.MustQueue("new", "none=1")
	c.A.Apply("tickets: [{ticket_id: t, capacity: 100}, {ticket_id: none, capacity: 1}]")
	assert.Equal(t, "SOLD_OUT", c.A.Hold("direct", "direct", "none=1"))
	assert.Equal(t, harness.Held, c.A.Get("new").GetState())
}
