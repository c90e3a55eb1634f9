package server_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"

	"github.com/stockshard/stockshard/internal/test/harness"
)

// These tests count exactly, so they lengthen the wait for Redis, which no setting can do.
// The other tests of rate limits are in internal/test/access.

// limitedFleet returns two replicas that share a Redis, and both know the limits.
func limitedFleet(t *testing.T, limits ...string) ([]*harness.Replica, *harness.Redis) {
	t.Helper()
	c := harness.NewWithRedis(t)
	replicas := make([]*harness.Replica, 2)
	for i := range replicas {
		replicas[i] = c.Replica()
		replicas[i].Server.SetFleetPatience(harness.Patience) // a busy machine mustn't pass for a slow Redis
		for _, limit := range limits {
			replicas[i].SetRateLimit(t.Context(), limit)
		}
	}
	return replicas, c.Redis
}

// callsAllowed makes n calls at once for a user, spread over the replicas.
func callsAllowed(t *testing.T, user string, n int, replicas ...*harness.Replica) int {
	t.Helper()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "stockshard-user-bin", user)
	return harness.Rush(n, func(i int) string { return fmt.Sprint(replicas[i%len(replicas)].IsRateLimited(ctx)) })["false"]
}

func TestFleetLimitsAreShared(t *testing.T) {
	t.Parallel()
	replicas, _ := limitedFleet(t,
		`limit_id: "buyers" fleet: true per_user: true burst: 3`+harness.OncePerHour,
		`limit_id: "total" fleet: true burst: 10`+harness.OncePerHour)
	replicas[0].Apply(harness.OneTicket(1000))
	assert.Equal(t, map[string]int{"OK": 3, "RATE_LIMITED": 97},
		harness.Rush(100, func(i int) string { return replicas[i%2].Hold(fmt.Sprint("ann", i), "ann", "t=1") }))
	assert.Equal(t, map[string]int{"OK": 7, "RATE_LIMITED": 33},
		harness.Rush(40, func(i int) string { return replicas[i%2].Hold(fmt.Sprint(i), fmt.Sprint(i), "t=1") }))
	assert.Equal(t, int64(10), replicas[1].Balance("t").Held)
}

func TestARefusalCountsNeitherInTheFleetNorLocally(t *testing.T) {
	t.Parallel()
	replicas, _ := limitedFleet(t,
		`limit_id: "buyers" fleet: true per_user: true burst: 3`+harness.OncePerHour,
		`limit_id: "own" burst: 4`+harness.OncePerHour)
	assert.Equal(t, 3, callsAllowed(t, "ann", 50, replicas[0]))
	assert.Equal(t, 1, callsAllowed(t, "bob", 50, replicas[0]), "her refusals left the replica's count alone")
	assert.Equal(t, 2, callsAllowed(t, "bob", 50, replicas[1]), "and his the fleet's")
}

func TestFleetLimitsFallBackToEachReplica(t *testing.T) {
	t.Parallel()
	replicas, redis := limitedFleet(t, `limit_id: "buyers" fleet: true per_user: true burst: 3`+harness.OncePerHour)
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
	}, harness.Patience, 20*time.Millisecond)
}
