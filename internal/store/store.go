// Package store holds all of the service's SQL.
//
// Transactions run at READ COMMITTED, and lock in one order: the event's row, seats, reservations and the
// rows that belong to them, the allowances of users, holders and codes, then stock rows, each by key. Only a
// transaction of the purchase path may span several events.
package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/flight"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
)

// MinConnections is the smallest total that gives every kind of work a connection.
const MinConnections = 14

// A Store is a migrated database. Each kind of work has connections of its own, so
// that none can starve another.
type Store struct {
	database connect.Database

	write  pool // batches
	read   pool // callers' look-ups
	admin  pool // changes to events
	scan   pool // audits and reports, one at a time
	export pool // exports, one at a time, each as slow as its reader
	feed   pool // numbering changes, and following them for watchers
	watch  pool // loading settings, and finding what is due
	probe  pool // the health check

	readers readerSlots
	long    longSubqueues
	clock   carriedClock

	// commitsInDoubt says that the latest COMMIT of a batch failed, or is slow.
	commitsInDoubt atomic.Bool
	trialCommits   flight.Group[struct{}]
}

type pool struct{ connect.Pool }

// Open connects, and refuses a server or schema that can't keep the guarantees.
func Open(ctx context.Context, source connect.Source, connections int, log *slog.Logger) (*Store, error) {
	if connections < MinConnections {
		return nil, fmt.Errorf("%d database connections are too few; allow at least %d", connections, MinConnections)
	}
	d, err := connect.Identify(ctx, source)
	if err != nil {
		return nil, err
	}
	if err := schema.CheckAtStart(ctx, d, log); err != nil {
		return nil, err
	}
	d.OnFailover(func() { log.Warn("the database has failed over; all connections now go to the new primary") })
	const admins, scanners, exporters, feeders, watchers, probes = 2, 1, 1, 2, 2, 1
	readers := connections / 5
	s := &Store{database: d, readers: readerSlots{running: make(chan struct{}, readers)}}
	for _, p := range []struct {
		pool    *pool
		name    string
		size    int
		session connect.Session
	}{
		{&s.write, "write", connections - readers - admins - scanners - exporters - feeders - watchers - probes, connect.Short},
		{&s.read, "read", readers, connect.Short},
		{&s.admin, "admin", admins, connect.Short},
		{&s.scan, "scan", scanners, connect.Scan},
		{&s.export, "export", exporters, connect.Scan},
		{&s.feed, "feed", feeders, connect.Short},
		{&s.watch, "watch", watchers, connect.Short},
		{&s.probe, "probe", probes, connect.Short},
	} {
		if p.pool.Pool, err = d.OpenPool(p.name, p.size, p.session); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.probe.DB.SetConnMaxLifetime(probeLifetime)
	return s, nil
}

func (s *Store) pools() []pool {
	return []pool{s.write, s.read, s.admin, s.scan, s.export, s.feed, s.watch, s.probe}
}

// Close closes every connection.
func (s *Store) Close() error {
	var errs []error
	for _, p := range s.pools() {
		if p.DB != nil {
			errs = append(errs, p.DB.Close())
		}
	}
	return errors.Join(errs...)
}

// Writers returns how many batches can run at once.
func (s *Store) Writers() int { return s.write.Size() }

// SpansEvents reports whether a transaction may cover several events. On Vitess they may be on different shards.
func (s *Store) SpansEvents() bool { return !s.database.Vitess }

// Diagnose checks the store's own database.
func (s *Store) Diagnose(ctx context.Context) ([]schema.Check, error) {
	connections := 0
	for _, p := range s.pools() {
		connections += p.Size()
	}
	checks, err := schema.DiagnoseFor(ctx, s.database, connections)
	return checks, classify(err)
}

// clock reads the database's clock. On Vitess that is vtgate's clock, so no sale may be decided by
// it.
func clock(tx *gorm.DB) (now time.Time, err error) {
	err = tx.Raw("SELECT UTC_TIMESTAMP(6)").Row().Scan(&now)
	return now, err
}

// eventClock reads the clock that decides an event's deadlines and releases. On Vitess that is the
// clock of the event's shard, even if the event doesn't exist yet.
func eventClock(tx *gorm.DB, eventID string) (now time.Time, err error) {
	err = tx.Raw("SELECT UTC_TIMESTAMP(6), COUNT(*) FROM events WHERE event_id = ?", eventID).Row().Scan(&now, new(int))
	return now, err
}

// PoolStats describe the connections of one kind of work.
type PoolStats struct {
	Name        string
	Size, InUse int
	// Waits counts the times that a caller had to wait for a connection, and Waited is the total
	// time spent waiting.
	Waits  int64
	Waited time.Duration
}

// PoolStats describes each pool. It asks the database nothing.
func (s *Store) PoolStats() []PoolStats {
	var stats []PoolStats
	for _, p := range s.pools() {
		db := p.DB.Stats()
		if p == s.read {
			db.WaitCount += s.readers.waits.Load()
			db.WaitDuration += time.Duration(s.readers.waited.Load())
		}
		stats = append(stats, PoolStats{
			Name: p.Name, Size: db.MaxOpenConnections, InUse: db.InUse, Waits: db.WaitCount, Waited: db.WaitDuration,
		})
	}
	return stats
}
