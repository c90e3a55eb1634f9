package store

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/shard"
)

func withDSN(t *testing.T, dsn string, change func(*mysql.Config)) string {
	t.Helper()
	cfg, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	change(cfg)
	return cfg.FormatDSN()
}

func migrated(t *testing.T) string {
	t.Helper()
	dsn := dbtest.New(t)
	_, _, err := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
	require.NoError(t, err)
	return dsn
}

func openStore(t *testing.T, dsn string) (*Store, error) {
	t.Helper()
	s, err := Open(t.Context(), connect.Source{DSN: dsn}, MinConnections, slog.New(slog.DiscardHandler))
	if err == nil {
		t.Cleanup(func() { assert.NoError(t, s.Close()) })
	}
	return s, err
}

func TestARefusedLoginNamesTheServerAndNotThePassword(t *testing.T) {
	t.Parallel()
	var addr string
	dsn := withDSN(t, dbtest.New(t), func(cfg *mysql.Config) { addr, cfg.Passwd = cfg.Addr, "mistyped" })
	_, openErr := openStore(t, dsn)
	_, _, migrateErr := schema.Migrate(t.Context(), connect.Source{DSN: dsn})
	for _, err := range []error{openErr, migrateErr} {
		require.ErrorContains(t, err, addr)
		require.ErrorContains(t, err, "Access denied")
		assert.NotContains(t, err.Error(), "mistyped")
	}
}

func TestOptionsThatWouldBreakTheGuaranteesAreOverridden(t *testing.T) {
	t.Parallel()
	plain := migrated(t)
	isolation := "transaction_isolation"
	var version string
	require.NoError(t, dbtest.Open(t, plain).QueryRowContext(t.Context(), "SELECT VERSION()").Scan(&version))
	if strings.Contains(version, "MariaDB") {
		isolation = "tx_isolation"
	}
	base, _, _ := strings.Cut(plain, "?")
	s, err := openStore(t, base+"?"+strings.Join([]string{
		"clientFoundRows=true", "multiStatements=false", "interpolateParams=false", "columnsWithAlias=true", "rejectReadOnly=false",
		"parseTime=false", "loc=Asia%2FTokyo", "timeTruncate=1h", "charset=gbk", "collation=gbk_chinese_ci",
		"autocommit=0", "time_zone='%2B09:00'", "sql_mode='ANSI,NO_UNSIGNED_SUBTRACTION'", isolation + "='READ-UNCOMMITTED'",
		"innodb_lock_wait_timeout=500", "SQL_SELECT_LIMIT=1", "timestamp=1000", "completion_type=1", "unique_checks=0",
		"check_constraint_checks=0", "net_write_timeout=77",
	}, "&"))
	require.NoError(t, err)

	for setting, want := range map[string]string{
		"autocommit": "1", isolation: "READ-COMMITTED", "sql_mode": "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION",
		"character_set_client": "utf8mb4", "innodb_lock_wait_timeout": "1", "completion_type": "NO_CHAIN", "unique_checks": "1",
		"net_write_timeout": "77", // harmless, so it is kept
	} {
		var got string
		require.NoError(t, s.write.DB.QueryRowContext(t.Context(), "SELECT @@"+setting).Scan(&got))
		assert.Equal(t, want, got, setting)
	}

	capacity := int64(4)
	draft, err := s.Apply(t.Context(), &event.Declaration{ID: "show", Settings: event.Settings{
		Tickets: []event.Ticket{{ID: "seat", Capacity: &capacity, ShardCount: 2, PerUserLimit: 1}},
	}}, "test", false)
	require.NoError(t, err)
	e := event.NewEvent(draft.Record)
	order := func(id string) []sale.Command {
		return []sale.Command{&sale.Reserve{ID: id, User: "ann", Items: sale.Basket{{Ticket: "seat", Quantity: 1}}}}
	}
	snapshots, err := s.Read(t.Context(), sale.QueryFor(e, order("first")))
	require.NoError(t, err)
	snapshot := snapshots[0]
	assert.Equal(t, shard.Split(4, 2), snapshot.Stock["seat"])
	assert.WithinDuration(t, time.Now(), snapshot.Now, time.Hour)

	commit := func(id string) error {
		decision := sale.Decide(e, snapshot, order(id))
		return s.Commit(t.Context(), &Part{Event: e, Snapshot: snapshot, Writes: &decision.Writes})
	}
	require.NoError(t, commit("first"))
	require.ErrorIs(t, commit("over-the-limit"), ErrConflict)
	stored, err := s.Reservation(t.Context(), "show", "first")
	require.NoError(t, err)
	assert.Equal(t, snapshot.Now, stored.CreateTime)
}
