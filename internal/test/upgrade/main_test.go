//go:build upgrade

// Package upgrade tests a rolling upgrade from each earlier release, with real binaries.
// The old release fills a database, the checkout migrates it, and a replica of each then
// sells from it at the same time.
package upgrade

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

const checkout = "../../.."

// releases are the commits that the checkout must be able to upgrade from.
var releases = []struct{ name, commit string }{
	{"first", "fb32ceb9c0ad5cbd2f3236395082f2dc32866bbb"},
}

func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }

func TestUpgrade(t *testing.T) {
	current := build(t, checkout)
	for _, release := range releases {
		t.Run(release.name, func(t *testing.T) {
			testUpgrade(t, build(t, export(t, release.commit)), current)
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
	t.Run("audits", f.testAudits)
}

// export writes a commit's files to a new folder.
func export(t *testing.T, commit string) (dir string) {
	t.Helper()
	var complaints bytes.Buffer
	git := exec.CommandContext(t.Context(), "git", "-C", checkout, "archive", "--format=zip", commit)
	git.Stderr = &complaints
	archive, err := git.Output()
	if err != nil {
		t.Fatalf("This test builds commit %s from the repository's history, and git can't export it: %v\n%s"+
			"Run it in a full clone. In a shallow one, first run: git fetch --unshallow", commit, err, &complaints)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, files))
	return dir
}

// build compiles the source in dir. It adds no compiler flag to the user's GOFLAGS, so
// the dependencies come from the build cache.
func build(t *testing.T, dir string) (binary string) {
	t.Helper()
	binary = filepath.Join(t.TempDir(), "stockshard")
	output, err := exec.CommandContext(t.Context(), "go", "-C", dir, "build", "-o", binary, "./cmd/stockshard").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return binary
}

func migrate(t *testing.T, binary, dsn string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, "migrate")
	cmd.Env = []string{"STOCKSHARD_DSN=" + dsn}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}
