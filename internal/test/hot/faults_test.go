package hot_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

func TestHotFaultsUnderLoad(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(c *harness.Cluster, buyers *crowd){
		"kill -9":  func(c *harness.Cluster, _ *crowd) { c.Redis.Kill() },
		"FLUSHALL": func(c *harness.Cluster, _ *crowd) { c.Redis.Do("FLUSHALL") },
		"older snapshot": func(c *harness.Cluster, _ *crowd) {
			c.Redis.Kill()
			require.NoError(c.T, c.Redis.Restart(c.T.Context()))
		},
		"lost replies": func(c *harness.Cluster, buyers *crowd) {
			for _, link := range buyers.links {
				link.lossy.Store(true)
			}
			c.T.Cleanup(func() { assert.Positive(c.T, buyers.links[0].lossyCalls.Load()+buyers.links[1].lossyCalls.Load()) })
		},
		"one replica cut off": func(_ *harness.Cluster, buyers *crowd) { buyers.links[1].cut.Store(true) },
		"out of memory":       func(c *harness.Cluster, _ *crowd) { c.Redis.Do("CONFIG", "SET", "maxmemory", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.NewWithRedis(t)
			a, linkA := linkedReplica(c)
			b, linkB := linkedReplica(c)
			buyers := newCrowd(t, a, b)
			buyers.links = [2]*redisLink{linkA, linkB}
			release := buyers.sendLogged(60)
			c.Redis.Do("SAVE") // with orders that will be in MySQL by the fault
			release()
			buyers.send(30)
			harness.Await(t, "the first sales", func() bool { return buyers.done.Load() >= 75 })

			release = buyers.sendLogged(60)
			buyers.send(30)
			fault(c, buyers)
			release()
			buyers.finish()
		})
	}
}

func TestHotDamage(t *testing.T) {
	t.Parallel()
	wrongType := func(key string) [][]any { return [][]any{{"DEL", key}, {"LPUSH", key, "junk"}} }
	for name, damage := range map[string]func(key func(string) string, id string) [][]any{
		"count too high": func(key func(string) string, _ string) [][]any {
			return [][]any{{"HSET", key("counts"), "left:t", 1_000_000}, {"HSET", key("users"), "t:0", -100}}
		},
		"count too low": func(key func(string) string, _ string) [][]any {
			return [][]any{{"HSET", key("counts"), "left:t", -7, "logged:t", 5000}, {"HSET", key("users"), "t:0", 100}}
		},
		"not numbers": func(key func(string) string, _ string) [][]any {
			return [][]any{
				{"HSET", key("counts"), "left:t", "inf", "logged:t", "1.5", "sequence", "x"},
				{"HSET", key("users"), "t:0", "nan"},
			}
		},
		"wrong types": func(key func(string) string, _ string) (commands [][]any) {
			for _, name := range []string{"counts", "log", "orders", "users", "lease"} {
				commands = append(commands, wrongType(key(name))...)
			}
			return commands
		},
		"endless lease": func(key func(string) string, _ string) [][]any { return [][]any{{"SET", key("lease"), "nobody"}} },
		"lost log":      func(key func(string) string, _ string) [][]any { return [][]any{{"DEL", key("log")}} },
		"damaged entries": func(key func(string) string, id string) [][]any {
			return [][]any{
				{"HSET", key("orders"), id, "{junk", "negative", `{"user":"u","ticket":"t","quantity":-5}`},
				{"HSET", key("orders"), "stray", `{"user":"u","ticket":"gone","quantity":1}`},
				{"ZADD", key("log"), 0, "negative", 0, "stray", 0, "no entry", 0, "\xff"},
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.NewWithRedis(t)
			a, link := linkedReplica(c)
			markHot(a, "capacity: 21, per_user_limit: 2")
			link.stopWrites()
			order := accept(a)
			for _, command := range damage(func(name string) string { return redisKey(c, name) }, order.GetReservationId()) {
				c.Redis.Do(command...)
			}
			link.resumeWrites()
			assert.Equal(t, "HELD", submitAndWait(a, order))
			assert.Equal(t, map[string]int{"CONFIRMED": 2, "USER_LIMIT": 3}, harness.Rush(5, func(i int) string {
				return submitAndWait(a, saleOrder(fmt.Sprint("greedy", i), "0", 1))
			}))
			awaitState(a, accept(a).GetReservationId(), "HELD")
			assert.Equal(t, map[string]int{"CONFIRMED": 17, "SOLD_OUT": 8}, harness.Rush(25, func(i int) string {
				return submitAndWait(a, saleOrder(fmt.Sprint(i), fmt.Sprint("u", i), 1))
			}))
			awaitRedisCount(a, 0)
			assert.NotContains(t, actionsOf(a), pb.AdminAction_ADMIN_ACTION_BREAKER)
		})
	}
}

func TestHotFullRedisIsDrained(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a, link := linkedReplica(c)
	markHot(a, "capacity: 100")
	link.stopWrites()
	order := accept(a)
	c.Redis.Do("CONFIG", "SET", "maxmemory", 1)
	link.resumeWrites()
	awaitState(a, order.GetReservationId(), "HELD")
	assert.Equal(t, "QUEUED", submit(a, holdOrder("next", "next", 1)))
}

const groupPassword = "shared-by-the-nodes"

func startNode(t *testing.T, flags ...string) (_ *harness.Redis, _ *redis.Client, host, port string) {
	t.Helper()
	node := harness.StartRedis(t, localdb.RedisOptions{Password: groupPassword, Flags: flags})
	host, port, err := net.SplitHostPort(node.Addr())
	require.NoError(t, err)
	return node, node.Client, host, port
}

func TestHotSentinelFailover(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	master, _, host, port := startNode(t, "--repl-diskless-sync-delay", "0")
	_, standby, _, _ := startNode(t, "--replicaof", host, port)
	harness.Await(t, "replication", func() bool { return strings.Contains(standby.Info(ctx).Val(), "master_link_status:up") })
	sentinel, control, _, _ := startNode(t, "--sentinel")
	require.NoError(t, control.Do(ctx, "SENTINEL", "MONITOR", "m", host, port, 1).Err())
	require.NoError(t, control.Do(ctx, "SENTINEL", "SET", "m", "auth-pass", groupPassword).Err())
	harness.Await(t, "Sentinel to know the standby", func() bool {
		return strings.Contains(fmt.Sprint(control.Do(ctx, "SENTINEL", "REPLICAS", "m").Val()), "master-link-status:ok")
	})

	url := fmt.Sprintf("redis+sentinel://:%[1]s@%s?master_name=m&password=%[1]s", groupPassword, sentinel.Addr())
	db := harness.New(t)
	buyers := newCrowd(t, db.Replica(harness.WithRedis(url)), db.Replica(harness.WithRedis(url)))
	buyers.send(120)
	harness.Await(t, "the first sales", func() bool { return buyers.done.Load() > 0 })
	buyers.send(30)
	master.Kill()
	require.NoError(t, control.Do(ctx, "SENTINEL", "SET", "m", "down-after-milliseconds", 1000, "failover-timeout", 5000).Err())
	harness.Await(t, "the failover", func() bool { return strings.Contains(standby.Info(ctx).Val(), "role:master") })

	for _, r := range buyers.replicas {
		harness.Await(t, "the new master to accept an order", func() bool {
			id := db.NewID()
			state := submit(r, holdOrder(id, id, 1))
			require.Equal(t, "OK", r.Abandon(id))
			return state == "ACCEPTED"
		})
	}
	buyers.finish()
}

func TestHotCluster(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	var nodes []*redis.Client
	for i, slots := range [][2]int{{0, 5460}, {5461, 10922}, {10923, 16383}} {
		// The default port for the cluster's own traffic may be taken, or above 65535.
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		bus := fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
		require.NoError(t, listener.Close())
		_, node, host, port := startNode(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		require.NoError(t, node.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err())
		require.NoError(t, node.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1]).Err())
		for _, other := range nodes {
			require.NoError(t, other.Do(ctx, "CLUSTER", "MEET", host, port, bus).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		harness.Await(t, "the cluster to form", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}

	// Each replica is told of a different node, so at least one must find the event's.
	db := harness.New(t)
	start := func(node *redis.Client) *harness.Replica {
		return db.Replica(harness.WithRedis("redis+cluster://:" + groupPassword + "@" + node.Options().Addr))
	}
	newCrowd(t, start(nodes[0]), start(nodes[1])).finish()
}

func TestHotOrderOnADamagedReservation(t *testing.T) {
	t.Parallel()
	c := harness.NewWithRedis(t)
	a := c.Replica()
	markHot(a, "capacity: 100")
	require.Equal(t, "OK", a.Buy("o", "u", "t=1"))
	setQuantity := func(n int) {
		c.Exec("UPDATE reservations SET items = ?", fmt.Sprintf(`[{"ticket":"t","quantity":%d}]`, n))
	}
	setQuantity(-1)
	defer setQuantity(1)
	assert.Contains(t, []string{"ACCEPTED", "INTERNAL"}, submit(a, saleOrder("o", "u", 1)))
	awaitRedisCount(a, 90)
}
