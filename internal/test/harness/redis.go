package harness

import (
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// A Redis is a server of the test's own, and a client that reaches it directly.
type Redis struct {
	*localdb.Redis
	Client *redis.Client

	t *testing.T
}

// NewWithRedis is [New] with a Redis for its replicas.
func NewWithRedis(t *testing.T) *Cluster {
	t.Helper()
	c := New(t)
	c.Redis = StartRedis(t, localdb.RedisOptions{})
	return c
}

// StartRedis starts a Redis, which is killed when the test ends.
func StartRedis(t *testing.T, options localdb.RedisOptions) *Redis {
	t.Helper()
	r := &Redis{Redis: dbtest.StartRedis(t, options), t: t}
	clientOptions, err := redis.ParseURL(r.URL())
	require.NoError(t, err)
	clientOptions.ReadTimeout = Patience
	r.Client = redis.NewClient(clientOptions)
	t.Cleanup(func() { r.Client.Close() })
	return r
}

// Do runs a command.
func (r *Redis) Do(command ...any) {
	r.t.Helper()
	require.NoError(r.t, r.Client.Do(r.t.Context(), command...).Err())
}
