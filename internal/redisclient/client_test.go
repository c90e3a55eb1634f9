package redisclient_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/redisclient"
	"github.com/stockshard/stockshard/internal/test/harness"
)

const password = "shared-by-the-nodes"

func startNode(t *testing.T, flags ...string) *harness.Redis {
	t.Helper()
	return harness.StartRedis(t, localdb.RedisOptions{Password: password, Flags: flags})
}

// startSentinel returns a sentinel that monitors the master on a port under the name "m".
func startSentinel(t *testing.T, masterPort string, flags ...string) *harness.Redis {
	t.Helper()
	sentinel := startNode(t, append([]string{"--sentinel"}, flags...)...)
	sentinel.Do("SENTINEL", "MONITOR", "m", "127.0.0.1", masterPort, 2)
	sentinel.Do("SENTINEL", "SET", "m", "auth-pass", password)
	return sentinel
}

func portOf(t *testing.T, addr string) string {
	t.Helper()
	_, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	return port
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return portOf(t, listener.Addr().String())
}

// awaitReply repeats a command until its reply has a piece of text.
func awaitReply(t *testing.T, node *harness.Redis, text string, command ...any) {
	t.Helper()
	harness.Await(t, text, func() bool { return strings.Contains(fmt.Sprint(node.Client.Do(t.Context(), command...).Val()), text) })
}

func open(t *testing.T, url string, files redisclient.TLSFiles) *redisclient.Client {
	t.Helper()
	client, err := redisclient.Open(url, files, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func write(ctx context.Context, client *redisclient.Client) error {
	return client.Call(ctx, func(ctx context.Context, r redis.Cmdable) error { return r.Incr(ctx, "writes").Err() })
}

func awaitWrite(t *testing.T, client *redisclient.Client) {
	t.Helper()
	harness.Await(t, "a write to succeed", func() bool { return write(t.Context(), client) == nil })
}
