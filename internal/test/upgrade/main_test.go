//go:build upgrade

// Package upgrade tests a rolling upgrade from each earlier release, with real binaries.
// The old release fills a database, the checkout migrates it, and a replica of each then
// sells from it at the same time.
package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/release"
)

const checkout = "../../.."

// releases are the commits that the checkout must be able to upgrade from.
var releases = []struct{ name, commit string }{
	{"first", release.First},
}

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

func TestUpgrade(t *testing.T) {
	current := filepath.Join(t.TempDir(), "stockshard")
	require.NoError(t, release.Compile(t.Context(), checkout, current))
	for _, earlier := range releases {
		t.Run(earlier.name, func(t *testing.T) {
			old, err := release.Build(t.Context(), checkout, earlier.commit, t.TempDir())
			require.NoError(t, err)
			testUpgrade(t, old, current)
		})
	}
}

func testUpgrade(t *testing.T, oldBinary, newBinary string) {
	dsn, redisURL := dbtest.New(t), dbtest.NewRedis(t).URL()

	migrate(t, oldBinary, dsn)
	f := fleet{old: startReplica(t, "old", oldBinary, dsn, redisURL)}
	before := fill(t, f.old)

	migrate(t, newBinary, dsn)
	f.new = startReplica(t, "new", newBinary, dsn, redisURL)

	// These two compare with what was read before the migration, so they precede any change.
	t.Run("stored data", func(t *testing.T) { f.testStoredData(t, before) })
	t.Run("feed cursors", func(t *testing.T) { f.testFeedCursors(t, before) })

	t.Run("old ids", f.testOldIDs)
	t.Run("old limits", f.testOldLimits)
	t.Run("old orders", f.testOldOrders)
	t.Run("rush", f.testRush)
	f.bothWays(t, "holds", testHolds)
	f.bothWays(t, "queue", testQueue)
	f.bothWays(t, "edits", testEdits)
	f.bothWays(t, "rate limits", testRateLimits)
	f.bothWays(t, "command line", testCommandLine)
	f.bothWays(t, "crash", testCrash)
	t.Run("new formats are locked", f.testLocked)
	t.Run("audits", f.testAudits)

	migrate(t, newBinary, dsn, "--unlock")
	t.Run("a straggler", f.testStraggler)
}

func migrate(t *testing.T, binary, dsn string, flags ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"migrate"}, flags...)...)
	cmd.Env = []string{"STOCKSHARD_DSN=" + dsn}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
