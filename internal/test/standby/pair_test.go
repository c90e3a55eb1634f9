//go:build unix

package standby_test

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/test/standby"
)

func open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func exec(t *testing.T, dsn, statement string) {
	t.Helper()
	_, err := open(t, dsn).ExecContext(t.Context(), statement)
	require.NoError(t, err)
}

func number(t *testing.T, db *sql.DB, query string) (n int64) {
	t.Helper()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}

const sell = "INSERT INTO shop.sales () VALUES ()"

func sales(t *testing.T, dsn string) int64 {
	t.Helper()
	return number(t, open(t, dsn), "SELECT COUNT(*) FROM shop.sales")
}

// keepSelling returns a function that stops the sellers, and says how many sales were acknowledged.
func keepSelling(t *testing.T, dsn string) (stop func() int64) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	db := open(t, dsn)
	var sellers sync.WaitGroup
	var acknowledged atomic.Int64
	for range 4 {
		sellers.Go(func() {
			for {
				if _, err := db.ExecContext(ctx, sell); err != nil {
					return
				}
				acknowledged.Add(1)
			}
		})
	}
	require.Eventually(t, func() bool { return acknowledged.Load() > 20 }, time.Minute, time.Millisecond)
	return func() int64 {
		cancel()
		sellers.Wait()
		return acknowledged.Load()
	}
}

func TestPair(t *testing.T) {
	pair, err := standby.Start(t.Context(), t.TempDir(), nil, "--innodb-buffer-pool-size=64M")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, pair.Close()) })
	dsn := pair.DSN("")
	exec(t, dsn, "CREATE DATABASE shop")
	exec(t, dsn, "CREATE TABLE shop.sales (id SERIAL)")

	rejoin := func(t *testing.T) {
		t.Helper()
		exec(t, dsn, sell)
		require.NoError(t, pair.Rejoin(t.Context()))
		require.Equal(t, sales(t, dsn), sales(t, pair.Standby().DSN("")))
		assert.EqualValues(t, 2, number(t, open(t, dsn), "SELECT @@sync_binlog + @@innodb_flush_log_at_trx_commit"))
	}

	t.Run("a switchover leaves old connections on a read-only server", func(t *testing.T) {
		old, first := open(t, dsn), pair.Primary()
		assert.Zero(t, number(t, old, "SELECT @@read_only + 0"))
		_, err := pair.Switchover(t.Context())
		require.NoError(t, err)
		assert.Same(t, first, pair.Standby())
		assert.EqualValues(t, 1, number(t, old, "SELECT @@read_only + 0"))
		rejoin(t)
	})

	t.Run("a kill loses no acknowledged commit, even if the standby lags", func(t *testing.T) {
		before := sales(t, dsn)
		require.NoError(t, pair.Lag(t.Context()))
		stop := keepSelling(t, dsn)
		assert.Equal(t, before, sales(t, pair.Standby().DSN("")))
		_, err := pair.KillAndPromote(t.Context())
		require.NoError(t, err)
		acknowledged := stop()
		assert.GreaterOrEqual(t, sales(t, dsn), before+acknowledged)
		rejoin(t)
	})

	t.Run("a vanished primary says nothing, and rejoins without what it alone had logged", func(t *testing.T) {
		old, before, lost := open(t, dsn), sales(t, dsn), pair.Primary()
		exec(t, pair.Standby().DSN(""), "STOP REPLICA IO_THREAD")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		result := make(chan error, 1)
		go func() {
			_, err := old.ExecContext(ctx, sell)
			result <- err
		}()
		watcher := open(t, dsn)
		require.Eventually(t, func() bool {
			return number(t, watcher, "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%semi-sync ACK%'") > 0
		}, time.Minute, 10*time.Millisecond)

		_, err := pair.VanishAndPromote(t.Context())
		require.NoError(t, err)
		assert.Equal(t, before, sales(t, dsn))
		rejoin(t)
		assert.Same(t, lost, pair.Standby(), "it needed no rebuild")
		cancel()
		require.ErrorIs(t, <-result, context.Canceled)
	})

	t.Run("a failover to a disconnected standby loses commits", func(t *testing.T) {
		before := sales(t, dsn)
		require.NoError(t, pair.Disconnect(t.Context()))
		exec(t, dsn, sell)
		exec(t, dsn, sell)
		_, err := pair.KillAndPromote(t.Context())
		require.NoError(t, err)
		assert.Equal(t, before, sales(t, dsn))
		rejoin(t)
	})

	t.Run("a primary that restarts keeps its role", func(t *testing.T) {
		primary := pair.Primary()
		require.NoError(t, pair.CrashAndRestart(t.Context()))
		assert.Same(t, primary, pair.Primary())
		rejoin(t)
	})
}
