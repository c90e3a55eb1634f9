//go:build shipping

package shipping

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

func testNode(t *testing.T, repository, binary string) {
	t.Helper()
	dir := t.TempDir()
	for _, folder := range []string{"proto", "examples/node"} { // all that it may need
		require.NoError(t, os.CopyFS(filepath.Join(dir, folder), os.DirFS(filepath.Join(repository, folder))))
	}
	node := newShell(t, filepath.Join(dir, "examples/node"))
	lock, err := os.ReadFile(filepath.Join(node.dir, "package-lock.json"))
	require.NoError(t, err)
	require.NotContains(t, string(lock), `"resolved"`, "the lockfile must work with any registry")
	node.ok("npm", "ci --ignore-scripts --no-audit --no-fund --no-update-notifier")

	proxy := dbtest.NewProxy(t, dbtest.New(t))
	sh := serve(t, binary, proxy.DSN())
	sh.apply(binary, "{event_id: gig, tickets: [{ticket_id: seat, capacity: 7, per_user_limit: 3}]}")
	node = node.with(sh.env...)
	buy := func(code int, order string) string {
		t.Helper()
		stdout, stderr := node.exits(code, "node", "buy.js gig "+order)
		return stdout + stderr
	}

	assert.Equal(t, "o1 is CONFIRMED", buy(0, "o1 ann seat 2"))
	assert.Equal(t, "o1 is CONFIRMED", buy(0, "o1 ann seat 2"))
	assert.Equal(t, "USER_LIMIT: at most 3 each", buy(1, "o2 ann seat 2"))
	assert.Contains(t, buy(1, "o2 ann sofa"), "TICKET_NOT_FOUND: ")
	sh.ok(binary, "reserve gig dead cy seat")
	sh.ok(binary, "cancel gig dead")
	assert.Contains(t, buy(1, "dead cy seat"), "CANCELLED")
	assert.Equal(t, int64(2), sh.sold(binary))

	// The service config repeats a call whose answer is lost.
	commits := proxy.Record(t, dbtest.Every(tag.Purchase.Commit()))
	proxy.Drop(t, dbtest.Next(tag.Purchase.Commit()), dbtest.DropReply)
	assert.Equal(t, "o3 is CONFIRMED", buy(0, "o3 bob seat 2"))
	assert.Greater(t, commits.Count(), 1)
	assert.Equal(t, int64(4), sh.sold(binary))

	// Once it has no attempts left, the caller does.
	outage := proxy.Drop(t, dbtest.Every(tag.Purchase.Commit()), dbtest.DropQuery)
	assert.Contains(t, buy(3, "o4 cy seat 2"), "The outcome is unknown")
	outage.Release()
	assert.Equal(t, "o4 is CONFIRMED", buy(0, "o4 cy seat 2"))
	assert.Equal(t, int64(6), sh.sold(binary))

	assert.Equal(t, "SOLD_OUT: only 1 left", buy(1, "o5 dee seat 2"))
}
