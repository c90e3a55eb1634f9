package hot_test

import (
	"bytes"
	"os"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// A redisLink is one replica's way to Redis, which a test can break.
type redisLink struct {
	t *testing.T

	cut           atomic.Bool // no request reaches Redis
	lossy         atomic.Bool // every second reply about an order is lost
	lossyCalls    atomic.Int64
	writesStopped atomic.Bool
	refusedLeases atomic.Int64
}

// linkedReplica starts a replica that reaches the cluster's Redis through a link.
func linkedReplica(c *harness.Cluster) (*harness.Replica, *redisLink) {
	c.T.Helper()
	l := &redisLink{t: c.T}
	lease, accept, ack := scriptHash(c.T, "read_log"), scriptHash(c.T, "accept"), scriptHash(c.T, "ack")
	proxy := dbtest.NewRedisProxy(c.T, c.Redis.Redis, func(request []byte) dbtest.RedisAction {
		switch {
		case l.cut.Load():
			return dbtest.RedisSwallow
		case l.writesStopped.Load() && bytes.Contains(request, lease):
			l.refusedLeases.Add(1)
			return dbtest.RedisAnswerNil // as if another replica had the lease
		case l.lossy.Load() && (bytes.Contains(request, accept) || bytes.Contains(request, ack)) && l.lossyCalls.Add(1)%2 == 1:
			return dbtest.RedisDropReply
		}
		return dbtest.RedisForward
	})
	return c.Replica(harness.WithRedis(proxy.URL())), l
}

// stopWrites keeps the replica from writing accepted orders to MySQL, until resumeWrites.
func (l *redisLink) stopWrites() {
	l.t.Helper()
	before := l.refusedLeases.Load()
	l.writesStopped.Store(true)
	harness.Await(l.t, "the replica to be refused its lease", func() bool { return l.refusedLeases.Load() > before })
}

func (l *redisLink) resumeWrites() { l.writesStopped.Store(false) }

// scriptHash returns the hash by which a request names a script.
func scriptHash(t *testing.T, name string) []byte {
	t.Helper()
	var source []byte
	for _, file := range []string{"prelude", name} {
		text, err := os.ReadFile("../../hot/lua/" + file + ".lua")
		require.NoError(t, err)
		source = append(source, text...)
	}
	return []byte(redis.NewScript(string(source)).Hash())
}
