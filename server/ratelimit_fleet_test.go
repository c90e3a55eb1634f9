package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/servertest"
	"github.com/stockshard/stockshard/server"
)

// limitedFleet returns two replicas that share a Redis, and both know the limits.
func limitedFleet(t *testing.T, limits ...string) ([]*servertest.Replica, *localdb.Redis) {
	t.Helper()
	c, redis := servertest.New(t), dbtest.NewRedis(t)
	replicas := make([]*servertest.Replica, 2)
	for i := range replicas {
		replicas[i] = c.Replica(func(cfg *server.Config) { cfg.Redis = redis.URL() })
		replicas[i].Server.SetFleetPatience(servertest.Patience) // a busy machine mustn't pass for a slow Redis
		for _, limit := range limits {
			setLimit(t, replicas[i], limit)
		}
	}
	return replicas, redis
}

// callsAllowed makes n calls at once for a user, spread over the replicas.
func callsAllowed(t *testing.T, user string, n int, replicas ...*servertest.Replica) int {
	t.Helper()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "stockshard-user-bin", user)
	return servertest.Rush(n, func(i int) string { return fmt.Sprint(isRateLimited(ctx, replicas[i%len(replicas)])) })["false"]
}

func TestFleetLimitsAreShared(t *testing.T) {
	t.Parallel()
	replicas, _ := limitedFleet(t,
		`limit_id: "buyers" fleet: true per_user: true burst: 3`+oncePerHour,
		`limit_id: "total" fleet: true burst: 10`+oncePerHour)
	replicas[0].Apply(limitedEvent)
	one := servertest.Item("a", 1)
	assert.Equal(t, map[string]int{servertest.OK: 3, "RATE_LIMITED": 97},
		servertest.Rush(100, func(i int) string { return replicas[i%2].Hold("gig", fmt.Sprint("ann", i), "ann", one) }))
	assert.Equal(t, map[string]int{servertest.OK: 7, "RATE_LIMITED": 33},
		servertest.Rush(40, func(i int) string { return replicas[i%2].Hold("gig", fmt.Sprint(i), fmt.Sprint(i), one) }))
	assert.Equal(t, int64(10), replicas[1].Balance("gig", "a").Held)
}

func TestARefusalCountsNeitherInTheFleetNorLocally(t *testing.T) {
	t.Parallel()
	replicas, _ := limitedFleet(t,
		`limit_id: "buyers" fleet: true per_user: true burst: 3`+oncePerHour,
		`limit_id: "own" burst: 4`+oncePerHour)
	assert.Equal(t, 3, callsAllowed(t, "ann", 50, replicas[0]))
	assert.Equal(t, 1, callsAllowed(t, "bob", 50, replicas[0]), "her refusals left the replica's count alone")
	assert.Equal(t, 2, callsAllowed(t, "bob", 50, replicas[1]), "and his the fleet's")
}

func TestFleetLimitsFallBackToEachReplica(t *testing.T) {
	t.Parallel()
	replicas, redis := limitedFleet(t, `limit_id: "buyers" fleet: true per_user: true burst: 3`+oncePerHour)
	assert.Equal(t, 3, callsAllowed(t, "ann", 20, replicas[0]))
	assert.Zero(t, callsAllowed(t, "ann", 20, replicas[1]))

	redis.Kill()
	assert.Zero(t, callsAllowed(t, "ann", 20, replicas[0]), "it remembers what it allowed")
	assert.Equal(t, 6, callsAllowed(t, "bob", 40, replicas...))

	require.NoError(t, redis.Restart(t.Context()))
	users := 0
	require.Eventually(t, func() bool {
		users++
		return callsAllowed(t, fmt.Sprint(users), 20, replicas...) == 3
	}, servertest.Patience, 20*time.Millisecond)
}

func TestAFleetLimitHoldsWithoutRedis(t *testing.T) {
	t.Parallel()
	r := servertest.New(t).Replica()
	assert.True(t, setLimit(t, r, `limit_id: "all" fleet: true burst: 3`+oncePerHour).GetFleet())
	assert.Equal(t, 3, callsAllowed(t, "ann", 20, r))
}
