//go:build unix

package redisclient_test

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/redisclient"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// hang stops a node's process, so that its connections stay open and nothing answers on them.
func hang(t *testing.T, node *harness.Redis) {
	t.Helper()
	pid, err := strconv.Atoi(node.Client.InfoMap(t.Context(), "server").Item("Server", "process_id"))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
}

func TestASentinelHangsWithItsMaster(t *testing.T) {
	t.Parallel()
	master := startNode(t, "--repl-diskless-sync-delay", "0")
	port := portOf(t, master.Addr())
	standby := startNode(t, "--replicaof", "127.0.0.1", port)
	awaitReply(t, standby, "master_link_status:up", "INFO")
	first, second := startSentinel(t, port), startSentinel(t, port)
	awaitReply(t, first, portOf(t, second.Addr()), "SENTINEL", "SENTINELS", "m")
	awaitReply(t, second, "master-link-status:ok", "SENTINEL", "REPLICAS", "m")

	// The URL names only the first sentinel, so that it is the one which the client keeps asking.
	client := open(t, fmt.Sprintf("redis+sentinel://:%[1]s@%s?master_name=m&password=%[1]s", password, first.Addr()),
		redisclient.TLSFiles{})
	awaitWrite(t, client)
	hang(t, master)
	hang(t, first)
	second.Do("SENTINEL", "FAILOVER", "m")
	awaitReply(t, standby, "role:master", "INFO")
	awaitWrite(t, client)
}
