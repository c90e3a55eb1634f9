//go:build unix

// Package failover_test runs replicas on a real primary and standby, and fails over between them.
package failover_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/stockshard/stockshard/internal/test/harness"
	"github.com/stockshard/stockshard/internal/test/standby"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestFailovers shares one pair of servers, which take seconds to start, so its parts run in turn.
func TestFailovers(t *testing.T) {
	pair, err := standby.Start(t.Context(), t.TempDir(), nil, "--innodb-file-per-table=OFF")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, pair.Close()) })

	for i, part := range []struct {
		name string
		run  func(*harness.Cluster, *standby.Pair)
	}{
		{"doctor checks replication", testDoctor},
		{"health follows whether a commit can end", testStalledCommits},
		{"a standby is refused", testStandbyIsRefused},
		{"a batch that has no read commits nothing on a demoted primary", testWriteFirstOnDemotedPrimary},
		{"a planned switchover", testSwitchover},
		{"a primary that vanishes", testVanishedPrimary},
		{"a failover that loses orders", testLossyFailover},
	} {
		t.Run(part.name, func(t *testing.T) {
			require.NoError(t, pair.Rejoin(t.Context()))
			c := harness.NewOn(t, pair.DSN(fmt.Sprint("sale", i)))
			c.DB.SetMaxIdleConns(0) // The test's own statements must follow the primary too.
			c.A, c.B = c.Replica(harness.WithoutLog), c.Replica(harness.WithoutLog)
			part.run(c, pair)
		})
	}
}

// settled repeats a call for as long as its outcome is unknown, as a client does.
func settled(t *testing.T, call func() string) (answer string) {
	t.Helper()
	harness.Await(t, "an answer", func() bool {
		answer = call()
		return answer != "DATABASE_UNAVAILABLE"
	})
	return answer
}
