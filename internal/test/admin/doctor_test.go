package admin_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
	pb "github.com/stockshard/stockshard/proto/stockshard/v1"
	"github.com/stockshard/stockshard/server"
)

// TestDoctor changes users and global settings, so it has a server to itself.
func TestDoctor(t *testing.T) {
	t.Parallel()
	mysqld, err := localdb.Start(t.Context(), localdb.Options{Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() {
		mysqld.Kill()
		assert.NoError(t, mysqld.Stop())
	})
	rootDSN := mysqld.DSN("sale")
	_, _, err = schema.Migrate(t.Context(), connect.Source{DSN: rootDSN})
	require.NoError(t, err)
	root := dbtest.Open(t, rootDSN)
	exec := func(t *testing.T, statement string) {
		t.Helper()
		_, err := root.ExecContext(context.WithoutCancel(t.Context()), statement)
		require.NoError(t, err)
	}
	newUser := func(t *testing.T, name string, grants ...string) (dsn string) {
		t.Helper()
		exec(t, "CREATE USER "+name+" IDENTIFIED BY 'secret'")
		for _, grant := range grants {
			exec(t, "GRANT "+grant+" TO "+name)
		}
		return name + ":secret@tcp(" + mysqld.Addr() + ")/sale"
	}
	set := func(t *testing.T, name, value, normal string) {
		t.Helper()
		exec(t, "SET GLOBAL "+name+" = "+value)
		t.Cleanup(func() { exec(t, "SET GLOBAL "+name+" = "+normal) })
	}
	leastDSN := newUser(t, "least", "SELECT, INSERT, UPDATE, DELETE ON sale.*")

	t.Run("the least grants run a whole sale", func(t *testing.T) {
		c := harness.StartAt(t, harness.March(1, 0), "", func(cfg *server.Config) { cfg.DSN = leastDSN })
		resp, err := c.A.Admin.CheckDatabase(t.Context(), &pb.CheckDatabaseRequest{})
		require.NoError(t, err)
		require.NotEmpty(t, resp.GetChecks())
		for _, check := range resp.GetChecks() {
			assert.Equal(t, check.GetName() != noStandby, check.GetResult() == pb.CheckResult_CHECK_RESULT_OK, check)
		}
		c.B.Apply(harness.OneTicket(5))
		c.A.MustBuy("o", "t=2")
		assert.Equal(t, "OK", c.A.ReturnAll("o", "r"))
		require.NoError(t, c.B.Reshard("t", 2))
		c.B.AssertBalance("t", harness.Balance{Released: 5, Available: 5})
		c.B.Pause()
		assert.Equal(t, "OK", c.B.Delete())
	})

	t.Run("grants", func(t *testing.T) {
		assert.Equal(t, []string{"excess grants: warning"}, diagnosis(t, rootDSN).faults)

		got := diagnosis(t, newUser(t, "partial", "SELECT, INSERT, UPDATE ON sale.*",
			"DELETE ON sale.events", "DELETE ON sale.reservations", "DELETE ON sale.allowances", "DELETE ON sale.ticket_returns",
			"DELETE ON sale.queue", "DELETE ON sale.changes", "DELETE ON sale.feeds", "DELETE ON sale.waited_for",
			"DELETE ON sale.holder_allowances", "DELETE ON sale.amendments", "DELETE ON sale.serials", "DELETE ON sale.check_ins",
			"DELETE ON sale.access_codes", "DELETE ON sale.code_allowances", "DELETE ON sale.adjustments",
			"DELETE ON sale.seats", "DELETE ON sale.consumers"))
		assert.Equal(t, []string{"grants: failure"}, got.faults)
		assert.Equal(t, "lacks DELETE on stock, DELETE on ledger", got.found["grants"])

		assert.Equal(t, []string{"schema: failure"}, diagnosis(t, newUser(t, "blind", "SELECT ON sale.events")).faults)
	})

	for _, tc := range []struct {
		name, value, normal, result string
		refusesToServe              bool
	}{
		{"innodb_flush_log_at_trx_commit", "2", "1", "failure", false},
		{"innodb_flush_log_at_trx_commit", "0", "1", "failure", false},
		{"sync_binlog", "1000", "1", "failure", false},
		{"read_only", "ON", "OFF", "failure", false},
		{"binlog_format", "STATEMENT", "ROW", "failure", true},
		{"max_connections", "60", "1000", "warning", false},
		{"max_allowed_packet", "1048576", "DEFAULT", "warning", false},
		{"innodb_deadlock_detect", "OFF", "ON", "warning", false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			set(t, tc.name, tc.value, tc.normal)
			assert.Equal(t, []string{tc.name + ": " + tc.result}, diagnosis(t, leastDSN).faults)

			var log strings.Builder
			logger := slog.New(slog.NewTextHandler(&log, nil))
			s, err := server.Start(t.Context(), server.Config{DSN: leastDSN, Listen: "127.0.0.1:0", Logger: logger})
			if tc.refusesToServe {
				require.ErrorContains(t, err, "binlog_format is STATEMENT; set binlog_format=ROW")
				return
			}
			require.NoError(t, err)
			require.NoError(t, s.Stop(t.Context()))
			assert.Equal(t, tc.result == "failure", strings.Contains(log.String(), "setting="+tc.name), "the log is %s", &log)
		})
	}

	t.Run("no schema", func(t *testing.T) {
		exec(t, "CREATE DATABASE bare")
		got := diagnosis(t, mysqld.DSN("bare"))
		assert.Equal(t, []string{"schema: failure"}, got.faults)
		assert.Equal(t, "missing", got.found["schema"])
	})
}

// noStandby names the check that warns of this server, which has none. The failover tests cover it.
const noStandby = "semi-sync"

type findings struct {
	faults []string
	found  map[string]string
}

func diagnosis(t *testing.T, dsn string) findings {
	t.Helper()
	checks, err := schema.Diagnose(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	severity := map[schema.CheckResult]string{schema.CheckWarning: ": warning", schema.CheckFailure: ": failure"}
	f := findings{found: make(map[string]string)}
	for _, c := range checks {
		f.found[c.Name] = c.Found
		if c.Result != schema.CheckOK && c.Name != noStandby {
			assert.NotEmpty(t, c.Advice, c.Name)
			f.faults = append(f.faults, c.Name+severity[c.Result])
		}
	}
	return f
}
