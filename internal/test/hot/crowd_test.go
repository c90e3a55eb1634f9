package hot_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// In a crowd, 120 users each try three orders for 200 tickets, with a limit of two.
const (
	crowdTicket                = "capacity: 200, shard_count: 4, per_user_limit: 2"
	crowdCapacity, crowdOrders = 200, 360
	userLimit, ordersPerUser   = 2, 3
)

type crowd struct {
	t        *testing.T
	replicas [2]*harness.Replica
	links    [2]*redisLink // nil if the replicas reach Redis directly
	results  [crowdOrders]string
	sent     int
	done     atomic.Int64
	running  sync.WaitGroup
}

func newCrowd(t *testing.T, a, b *harness.Replica) *crowd {
	t.Helper()
	c := &crowd{t: t, replicas: [2]*harness.Replica{a, b}}
	t.Cleanup(c.running.Wait)
	markHot(a, crowdTicket)
	c.proveRedis()
	return c
}

// proveRedis has each replica's Redis accept an order, and gives the stock back.
func (c *crowd) proveRedis() {
	c.t.Helper()
	for _, r := range c.replicas {
		id := accept(r).GetReservationId()
		awaitState(r, id, "HELD")
		r.MustCancel(id)
	}
}

func (c *crowd) send(n int) {
	for range n {
		i := c.sent
		c.sent++
		c.running.Go(func() {
			c.results[i] = submitAndWait(c.replicas[i%2], saleOrder(fmt.Sprint(i), fmt.Sprint(i/ordersPerUser), 1))
			c.done.Add(1)
		})
	}
}

// sendLogged adds buyers, and returns once Redis holds orders that MySQL doesn't. No
// order is written to MySQL until release.
func (c *crowd) sendLogged(n int) (release func()) {
	c.t.Helper()
	for _, link := range c.links {
		link.stopWrites()
	}
	c.send(n)
	harness.Await(c.t, "orders in the log", func() bool {
		return stockOf(c.replicas[0]).GetHotShare().GetRedis().GetLogged() > 0 || c.done.Load() == int64(c.sent)
	})
	return func() {
		for _, link := range c.links {
			link.resumeWrites()
		}
	}
}

// finish sends the rest, and checks what the buyers were told against an audit.
func (c *crowd) finish() {
	c.t.Helper()
	c.send(crowdOrders - c.sent)
	c.running.Wait()
	sold, byUser := 0, make(map[int]int)
	for i, result := range c.results {
		require.Contains(c.t, []string{"CONFIRMED", "SOLD_OUT", "USER_LIMIT"}, result, "order %d", i)
		if result == "CONFIRMED" {
			sold++
			byUser[i/ordersPerUser]++
			assert.LessOrEqual(c.t, byUser[i/ordersPerUser], userLimit)
		}
	}
	assert.Equal(c.t, crowdCapacity, sold)
	assert.Equal(c.t, harness.Balance{Released: crowdCapacity, Sold: crowdCapacity}, c.replicas[0].Balance("t"))
}
