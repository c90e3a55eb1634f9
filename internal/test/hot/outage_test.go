package hot_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// longOutage is longer than Redis may be down before the marks go off.
const longOutage = 2 * time.Minute

func isMarked(r *harness.Replica) bool { return r.GetEvent().GetEvent().GetTickets()[0].GetHot() }

func TestRedisFailsForAllReplicas(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]func(c *harness.Cluster, link *redisLink, broken bool){
		"unreachable": func(_ *harness.Cluster, link *redisLink, broken bool) { link.cut.Store(broken) },
		"refusing writes": func(c *harness.Cluster, _ *redisLink, broken bool) {
			c.Redis.Do("CONFIG", "SET", "min-replicas-to-write", broken)
		},
	} {
		start := func(t *testing.T) (*harness.Cluster, *harness.Replica, *redisLink) {
			t.Helper()
			c := harness.NewWithRedis(t)
			c.Proxy.SetClock(harness.March(1, 0))
			a, link := linkedReplica(c)
			markHot(a, "capacity: 100, shard_count: 4")
			set(c, link, true)
			assert.Equal(t, "QUEUED", submit(a, saleOrder("o", "u", 20)))
			awaitState(a, "o", "CONFIRMED")
			harness.Await(t, "the share to close", func() bool { return stockOf(a).GetHotShare() == nil })
			assert.Equal(t, [2]int64{80, 0}, split(a))
			return c, a, link
		}
		t.Run(name+" briefly", func(t *testing.T) {
			t.Parallel()
			c, a, link := start(t)
			set(c, link, false)
			awaitRedisCount(a, 72)
			awaitState(a, accept(a).GetReservationId(), "HELD")
		})
		t.Run(name+" for long", func(t *testing.T) {
			t.Parallel()
			c, a, link := start(t)
			c.Proxy.Advance(longOutage)
			harness.Await(t, "the mark to go off", func() bool { return !isMarked(a) })
			assert.Contains(t, actionsOf(a), pb.AdminAction_ADMIN_ACTION_BREAKER)

			set(c, link, false)
			markHot(a, "capacity: 100")
			awaitRedisCount(a, 72)
		})
	}
}

func TestOneReplicaLosesRedis(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	c.Proxy.SetClock(harness.March(1, 0))
	healthy, healthyLink := linkedReplica(c)
	cutOff, link := linkedReplica(c)
	markHot(healthy, "capacity: 100")
	link.cut.Store(true)
	settled := []pb.AdminAction{
		pb.AdminAction_ADMIN_ACTION_APPLY,
		pb.AdminAction_ADMIN_ACTION_SHARE, // The share is opened,
		pb.AdminAction_ADMIN_ACTION_SHARE, // closed by the replica that is cut off,
		pb.AdminAction_ADMIN_ACTION_SHARE, // and opened again by the other.
	}
	harness.Await(t, "the share to be opened again", func() bool {
		require.True(t, isMarked(healthy))
		return slices.Equal(actionsOf(healthy), settled)
	})
	awaitState(cutOff, accept(healthy).GetReservationId(), "HELD")
	assert.Equal(t, "QUEUED", submit(cutOff, saleOrder("o", "u", 1)))

	// The healthy replica is kept from calibrating, so any read of the shares is the other's.
	healthyLink.stopWrites()
	checks := c.Proxy.Record(t, dbtest.Every(tag.HotShares))
	c.Proxy.Advance(longOutage)
	checks.Await(2)
	assert.Equal(t, settled, actionsOf(healthy))
}
