package queue_test

import (
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// noon is where each test's clock stands at first.
var noon = harness.March(1, 12)

// front matches the read with which a replica begins to serve the queue.
var front = dbtest.Every(tag.QueueFront)

// settle returns once every order that is now in the queue has been considered. It sends an
// order that can never be served, and waits for its rejection.
func settle(c *harness.Cluster, marker string) {
	c.T.Helper()
	c.A.MustSubmit(harness.Order(marker, "t=10000", 0))
	c.AwaitOutcome(marker)
}
