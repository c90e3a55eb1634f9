package server_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	st "github.com/stockshard/stockshard/internal/test/servertest"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
)

// In a crowd, 120 users each try three orders for 200 tickets, with a limit of two.
const (
	hotCrowdTicket           = "capacity: 200, shard_count: 4, per_user_limit: 2"
	hotCapacity, hotOrders   = 200, 360
	hotLimit, hotOrdersAUser = 2, 3
)

type hotCrowd struct {
	t        *testing.T
	replicas [2]*hotReplica
	results  [hotOrders]string
	sent     int
	done     atomic.Int64
	buyers   sync.WaitGroup
}

func hotNewCrowd(t *testing.T, a, b *hotReplica) *hotCrowd {
	t.Helper()
	c := &hotCrowd{t: t, replicas: [2]*hotReplica{a, b}}
	t.Cleanup(c.buyers.Wait)
	a.heat(hotCrowdTicket)
	c.proveRedis()
	return c
}

// proveRedis has each replica's Redis accept an order, and gives the stock back.
func (c *hotCrowd) proveRedis() {
	c.t.Helper()
	for _, h := range c.replicas {
		id := h.accept().GetReservationId()
		h.awaitState(id, "HELD")
		_, err := h.Cancel(c.t.Context(), &pb.CancelRequest{EventId: "e", ReservationId: id})
		require.NoError(c.t, err)
	}
}

func (c *hotCrowd) send(n int) {
	for range n {
		i := c.sent
		c.sent++
		c.buyers.Go(func() {
			c.results[i] = c.replicas[i%2].buy(hotSale(fmt.Sprint(i), fmt.Sprint(i/hotOrdersAUser), 1))
			c.done.Add(1)
		})
	}
}

// sendLogged adds buyers, and returns once Redis holds orders that MySQL doesn't. No
// order lands until release.
func (c *hotCrowd) sendLogged(n int) (release func()) {
	c.t.Helper()
	for _, h := range c.replicas {
		h.hold()
	}
	c.send(n)
	hotAwait(c.t, "orders in the log", func() bool {
		return c.replicas[0].stock().GetHotShare().GetRedis().GetLogged() > 0 || c.done.Load() == int64(c.sent)
	})
	return func() {
		for _, h := range c.replicas {
			h.held.Store(false)
		}
	}
}

// finish sends the rest, and checks what the buyers were told against the books.
func (c *hotCrowd) finish() {
	c.t.Helper()
	c.send(hotOrders - c.sent)
	c.buyers.Wait()
	sold, byUser := 0, make(map[int]int)
	for i, result := range c.results {
		require.Contains(c.t, []string{"CONFIRMED", "SOLD_OUT", "USER_LIMIT"}, result, "order %d", i)
		if result == "CONFIRMED" {
			sold++
			byUser[i/hotOrdersAUser]++
			assert.LessOrEqual(c.t, byUser[i/hotOrdersAUser], hotLimit)
		}
	}
	assert.Equal(c.t, hotCapacity, sold)
	assert.Equal(c.t, st.Balance{Released: hotCapacity, Sold: hotCapacity}, c.replicas[0].Balance("e", "t"))
}

func TestHotFaultsUnderLoad(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(r *hotRig, c *hotCrowd){
		"kill -9":  func(r *hotRig, _ *hotCrowd) { r.server.Kill() },
		"FLUSHALL": func(r *hotRig, _ *hotCrowd) { r.do("FLUSHALL") },
		"older snapshot": func(r *hotRig, _ *hotCrowd) {
			r.server.Kill()
			require.NoError(r.t, r.server.Restart(r.t.Context()))
		},
		"lost replies": func(r *hotRig, c *hotCrowd) {
			for _, h := range c.replicas {
				h.lossy.Store(true)
			}
			r.t.Cleanup(func() { assert.Positive(r.t, c.replicas[0].calls.Load()+c.replicas[1].calls.Load()) })
		},
		"one replica cut off": func(_ *hotRig, c *hotCrowd) { c.replicas[1].cut.Store(true) },
		"out of memory":       func(r *hotRig, _ *hotCrowd) { r.do("CONFIG", "SET", "maxmemory", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := hotNewRig(t)
			c := hotNewCrowd(t, r.replica(), r.replica())
			release := c.sendLogged(60)
			r.do("SAVE") // with orders that will have landed by the fault
			release()
			c.send(30)
			hotAwait(t, "the first sales", func() bool { return c.done.Load() >= 75 })

			release = c.sendLogged(60)
			c.send(30)
			fault(r, c)
			release()
			c.finish()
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
			return [][]any{{"HSET", key("counts"), "left:t", "inf", "logged:t", "1.5", "sequence", "x"}, {"HSET", key("users"), "t:0", "nan"}}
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
				{"HSET", key("orders"), id, "{junk", "negative", `{"user":"u","ticket":"t","quantity":-5}`, "stray", `{"user":"u","ticket":"gone","quantity":1}`},
				{"ZADD", key("log"), 0, "negative", 0, "stray", 0, "no entry", 0, "\xff"},
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := hotNewRig(t)
			a := r.replica()
			a.heat("capacity: 21, per_user_limit: 2")
			a.hold()
			order := a.accept()
			for _, command := range damage(r.key, order.GetReservationId()) {
				r.do(command...)
			}
			a.held.Store(false)
			assert.Equal(t, "HELD", a.buy(order))
			assert.Equal(t, map[string]int{"CONFIRMED": 2, "USER_LIMIT": 3}, st.Rush(5, func(i int) string {
				return a.buy(hotSale(fmt.Sprint("greedy", i), "0", 1))
			}))
			a.awaitState(a.accept().GetReservationId(), "HELD")
			assert.Equal(t, map[string]int{"CONFIRMED": 17, "SOLD_OUT": 8}, st.Rush(25, func(i int) string {
				return a.buy(hotSale(fmt.Sprint(i), fmt.Sprint("u", i), 1))
			}))
			a.awaitCount(0)
			assert.NotContains(t, a.history(), pb.AdminAction_ADMIN_ACTION_BREAKER)
		})
	}
}

func TestHotFullRedisIsDrained(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a := r.replica()
	a.heat("capacity: 100")
	a.hold()
	order := a.accept()
	r.do("CONFIG", "SET", "maxmemory", 1)
	a.held.Store(false)
	a.awaitState(order.GetReservationId(), "HELD")
	assert.Equal(t, "QUEUED", a.submit(hotOrder("next", "next", 1)))
}

func TestHotBreaker(t *testing.T) {
	t.Parallel()
	for name, set := range map[string]func(r *hotRig, a *hotReplica, broken bool){
		"unreachable": func(_ *hotRig, a *hotReplica, broken bool) { a.cut.Store(broken) },
		"refusing writes": func(r *hotRig, _ *hotReplica, broken bool) {
			r.do("CONFIG", "SET", "min-replicas-to-write", broken)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := hotNewRig(t)
			a := r.replica()
			a.heat("capacity: 100, shard_count: 4")
			set(r, a, true)
			assert.Equal(t, "QUEUED", a.submit(hotSale("o", "u", 20)))
			a.awaitState("o", "CONFIRMED")
			hotAwait(t, "the mark to go off", func() bool { return a.stock().GetHotShare() == nil })
			assert.Equal(t, [2]int64{80, 0}, a.split())
			assert.Contains(t, a.history(), pb.AdminAction_ADMIN_ACTION_BREAKER)

			set(r, a, false)
			a.heat("capacity: 100")
			a.awaitCount(72)
			a.awaitState(a.accept().GetReservationId(), "HELD")
		})
	}
}

const hotGroupPassword = "shared-by-the-nodes"

func hotNode(t *testing.T, flags ...string) (_ *localdb.Redis, _ *redis.Client, host, port string) {
	t.Helper()
	node := dbtest.StartRedis(t, localdb.RedisOptions{Password: hotGroupPassword, Flags: flags})
	host, port, err := net.SplitHostPort(node.Addr())
	require.NoError(t, err)
	return node, hotClient(t, node), host, port
}

func TestHotSentinelFailover(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	master, _, host, port := hotNode(t, "--repl-diskless-sync-delay", "0")
	_, standby, _, _ := hotNode(t, "--replicaof", host, port)
	hotAwait(t, "replication", func() bool { return strings.Contains(standby.Info(ctx).Val(), "master_link_status:up") })
	sentinel, control, _, _ := hotNode(t, "--sentinel")
	require.NoError(t, control.Do(ctx, "SENTINEL", "MONITOR", "m", host, port, 1).Err())
	require.NoError(t, control.Do(ctx, "SENTINEL", "SET", "m", "auth-pass", hotGroupPassword).Err())
	hotAwait(t, "Sentinel to know the standby", func() bool {
		return strings.Contains(fmt.Sprint(control.Do(ctx, "SENTINEL", "REPLICAS", "m").Val()), "master-link-status:ok")
	})

	url := fmt.Sprintf("redis+sentinel://:%[1]s@%s?master_name=m&password=%[1]s", hotGroupPassword, sentinel.Addr())
	db := st.New(t)
	c := hotNewCrowd(t, hotStart(t, db, url), hotStart(t, db, url))
	c.send(120)
	hotAwait(t, "the first sales", func() bool { return c.done.Load() > 0 })
	c.send(30)
	master.Kill()
	require.NoError(t, control.Do(ctx, "SENTINEL", "SET", "m", "down-after-milliseconds", 1000, "failover-timeout", 5000).Err())
	hotAwait(t, "the failover", func() bool { return strings.Contains(standby.Info(ctx).Val(), "role:master") })

	// The breaker may have turned the mark off meanwhile, and may until both have reconnected.
	for i, h := range c.replicas {
		hotAwait(t, "the new master to accept an order", func() bool {
			h.heat(hotCrowdTicket)
			id := fmt.Sprint("probe-", i, "-", h.ids.Add(1))
			state := h.submit(hotOrder(id, id, 1))
			_, err := h.Cancel(ctx, &pb.CancelRequest{EventId: "e", ReservationId: id, AllowMissing: true})
			require.NoError(t, err)
			return state == "ACCEPTED"
		})
	}
	c.finish()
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
		_, node, host, port := hotNode(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		require.NoError(t, node.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err())
		require.NoError(t, node.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1]).Err())
		for _, other := range nodes {
			require.NoError(t, other.Do(ctx, "CLUSTER", "MEET", host, port, bus).Err())
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		hotAwait(t, "the cluster to form", func() bool { return strings.Contains(node.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}

	// Each replica is told of a different node, so at least one must find the event's.
	db := st.New(t)
	start := func(node *redis.Client) *hotReplica {
		return hotStart(t, db, "redis+cluster://:"+hotGroupPassword+"@"+node.Options().Addr)
	}
	hotNewCrowd(t, start(nodes[0]), start(nodes[1])).finish()
}

func TestHotOrderOnADamagedReservation(t *testing.T) {
	t.Parallel()
	r := hotNewRig(t)
	a := r.replica()
	a.heat("capacity: 100")
	require.Equal(t, st.OK, a.Buy("e", "o", "u", st.Item("t", 1)))
	setQuantity := func(n int) {
		_, err := r.DB.ExecContext(t.Context(), "UPDATE reservations SET items = ?", fmt.Sprintf(`[{"ticket":"t","quantity":%d}]`, n))
		require.NoError(t, err)
	}
	setQuantity(-1)
	defer setQuantity(1)
	assert.Contains(t, []string{"ACCEPTED", "INTERNAL"}, a.submit(hotSale("o", "u", 1)))
	a.awaitCount(90)
}
