// Package dbtest gives each test a real database of its own, and a proxy that
// controls the database's clock, and holds, drops or records statements by their tags.
//
// A package that uses it declares:
//
//	func TestMain(m *testing.M) { os.Exit(dbtest.Main(m)) }
package dbtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// adminTimeout bounds a DROP that waits for a transaction that a test left open.
const adminTimeout = time.Minute

// Main runs a package's tests against the server that EnvDSN names, or else a
// private one, and returns the exit code. Without a server, it fails.
func Main(m *testing.M) int {
	stop, err := Setup(context.Background(), nil)
	if err != nil {
		fmt.Fprintln(os.Stderr, "dbtest:", err)
		return 1
	}
	code := m.Run()
	if err := stop(); err != nil {
		fmt.Fprintln(os.Stderr, "dbtest:", err)
		return max(code, 1)
	}
	return code
}

// New returns the DSN of a new, empty database, which is dropped when t ends.
func New(t testing.TB) string {
	t.Helper()
	dsn, drop, err := Create(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, drop()) })
	return dsn
}

// Create is New for examples and programs, which call drop themselves.
func Create(ctx context.Context) (dsn string, drop func() error, err error) {
	server, err := serverConfig()
	if err != nil {
		return "", nil, err
	}
	if onVitess() {
		dsn, giveBack, err := lendKeyspace(ctx, server)
		return dsn, func() error { giveBack(); return nil }, err
	}
	cfg := server.Clone()
	cfg.DBName = "stockshard_test_" + strings.ToLower(rand.Text())
	if err := execute(ctx, server, "CREATE DATABASE "+cfg.DBName); err != nil {
		return "", nil, err
	}
	drop = func() error {
		return execute(context.WithoutCancel(ctx), server, "DROP DATABASE IF EXISTS "+cfg.DBName)
	}
	return cfg.FormatDSN(), drop, nil
}

// Open returns a pool for dsn, which is closed when t ends. It scans DATETIME
// into time.Time.
func Open(t testing.TB, dsn string) *sql.DB {
	t.Helper()
	cfg, err := mysql.ParseDSN(dsn)
	require.NoError(t, err)
	cfg.ParseTime = true
	if onVitess() {
		spanShards(cfg)
	}
	db, err := open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() }) // fails if the test broke a connection on purpose
	require.NoError(t, db.PingContext(t.Context()))
	return db
}

func open(cfg *mysql.Config) (*sql.DB, error) {
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// execute runs one statement. It keeps no pool, for leak checks to find.
func execute(ctx context.Context, cfg *mysql.Config, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	db, err := open(cfg)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, statement); err != nil {
		return fmt.Errorf("%s on %s: %w", statement, cfg.Addr, err)
	}
	return nil
}
