//go:build unix

package failover_test

import (
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	"github.com/stockshard/stockshard/internal/test/standby"
	"github.com/stockshard/stockshard/server"
)

// replicationFaults returns doctor's findings about replication that are not OK, by the end of their names.
func replicationFaults(c *harness.Cluster) map[string]schema.CheckResult {
	c.T.Helper()
	checks, err := schema.Diagnose(c.T.Context(), connect.Source{DSN: c.DSN})
	require.NoError(c.T, err)
	faults := make(map[string]schema.CheckResult)
	for _, check := range checks {
		if strings.Contains(check.Name, "semi") && check.Result != schema.CheckOK {
			faults[semiSyncPrefix.ReplaceAllString(check.Name, "")] = check.Result
		}
	}
	return faults
}

var semiSyncPrefix = regexp.MustCompile(`rpl_semi_sync_(source|master)_`)

// setSemiSync sets a variable of the primary's, under whichever name its server has for it.
func setSemiSync(c *harness.Cluster, suffix, value string) {
	c.T.Helper()
	var name string
	query := "SHOW GLOBAL VARIABLES WHERE variable_name IN ('rpl_semi_sync_source_%[1]s', 'rpl_semi_sync_master_%[1]s')"
	require.NoError(c.T, c.DB.QueryRowContext(c.T.Context(), fmt.Sprintf(query, suffix)).Scan(&name, new(string)))
	c.Exec("SET GLOBAL " + name + " = " + value)
}

func testDoctor(c *harness.Cluster, pair *standby.Pair) {
	t := c.T
	assert.Empty(t, replicationFaults(c))

	setSemiSync(c, "wait_point", "AFTER_COMMIT")
	assert.Equal(t, map[string]schema.CheckResult{"wait_point": schema.CheckFailure}, replicationFaults(c))
	var log strings.Builder
	c.Replica(func(cfg *server.Config) { cfg.Logger = slog.New(slog.NewTextHandler(&log, nil)) }).Stop()
	assert.Regexp(t, "not safe for a real sale.*wait_point found=AFTER_COMMIT.*set it to AFTER_SYNC", log.String())
	setSemiSync(c, "wait_point", "AFTER_SYNC")

	setSemiSync(c, "timeout", "100")
	assert.Equal(t, map[string]schema.CheckResult{"timeout": schema.CheckWarning}, replicationFaults(c))
	follower := dbtest.Open(t, pair.Standby().DSN(""))
	_, err := follower.ExecContext(t.Context(), "STOP REPLICA")
	require.NoError(t, err)
	c.A.Apply(harness.Plenty) // Its commit waits in vain.
	want := map[string]schema.CheckResult{
		"timeout": schema.CheckWarning, "semi-sync": schema.CheckFailure, "semi-sync standbys": schema.CheckFailure,
	}
	harness.Await(t, "the standby to be missed", func() bool { return maps.Equal(want, replicationFaults(c)) })

	_, err = follower.ExecContext(t.Context(), "START REPLICA")
	require.NoError(t, err)
	require.NoError(t, pair.Disconnect(t.Context()))
	assert.Equal(t, map[string]schema.CheckResult{"semi-sync": schema.CheckWarning}, replicationFaults(c))
}

func testStalledCommits(c *harness.Cluster, pair *standby.Pair) {
	t := c.T
	c.A.Apply(harness.Plenty)
	pid := pair.Standby().Pid()
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	thaw := sync.OnceFunc(func() { assert.NoError(t, syscall.Kill(pid, syscall.SIGCONT)) })
	defer thaw()

	order := harness.Go(func() string { return c.A.Buy("o", "ann", "t=1") })
	c.A.AwaitHealth("NOT_SERVING")
	assert.Equal(t, "RESERVATION_NOT_FOUND", c.A.LookUp("o"), "reads still work, and show nothing that the standby lacks")
	thaw()
	c.A.AwaitHealth("SERVING")
	harness.Receive(t, order)
	assert.Equal(t, "OK", c.A.Buy("o", "ann", "t=1"))
	c.A.AssertStock(1_000_000-1, 0, 1)
	assert.Equal(t, 1, c.Count("feeds"), "the health check leaves no row behind")
}
