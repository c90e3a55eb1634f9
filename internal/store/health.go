package store

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"gorm.io/gorm"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
)

const (
	// probeLifetime makes the health check log in anew every few seconds. It thus notices a
	// changed password, and a new primary behind the same address.
	probeLifetime = 2 * time.Second
	// slowCommit is how long a batch's COMMIT may take before the health check tries one too.
	slowCommit = 2 * time.Second
)

// Ping reports whether an order could be written.
func (s *Store) Ping(ctx context.Context) error {
	if s.database.Vitess {
		// This asks only vtgate, since a replica that is cut off from one shard still serves the others.
		return classify(s.probe.DB.PingContext(ctx))
	}
	// The UPDATE changes nothing, but needs the same grants and table locks as a purchase.
	const query = "UPDATE stock SET remaining = remaining WHERE 1 = 0; SELECT 1"
	err := s.probe.DB.QueryRowContext(tag.Health.On(ctx), query).Scan(new(int))
	if connect.ErrorNumber(err).TooManyConnections() {
		// The replica can go on selling through the connections that it has.
		err = s.write.DB.QueryRowContext(tag.Health.On(ctx), query).Scan(new(int))
	}
	if err == nil && s.commitsInDoubt.Load() {
		// A COMMIT that hangs keeps its thread on the server. So checks share one trial commit, and don't
		// each start another.
		_, err = s.trialCommits.Start("", s.tryCommit).Wait(ctx)
	}
	return classify(err)
}

// watchCommit notes that a batch is committing, until done is called. A server can answer
// every read and still commit nothing, as when its disk is full or it waits for a standby.
func (s *Store) watchCommit() (done func(error)) {
	timer := time.AfterFunc(slowCommit, func() { s.commitsInDoubt.Store(true) })
	return func(err error) {
		timer.Stop()
		if !errors.Is(err, ErrConflict) && !errors.Is(err, ErrLocked) { // After those, the COMMIT never ran.
			s.commitsInDoubt.Store(err != nil)
		}
	}
}

// tryCommit commits a transaction that must reach the disk and the standbys, and that leaves no row behind.
func (s *Store) tryCommit() (struct{}, error) {
	id := "~" + rand.Text() // No event's id has a tilde.
	err := s.write.transact(context.Background(), tag.Health, func(tx *gorm.DB) error {
		return tx.Exec("INSERT INTO feeds (event_id, epoch, last_seq, trimmed_seq) VALUES (?, 0, 0, 0); "+
			"DELETE FROM feeds WHERE event_id = ?", id, id).Error
	})
	if err == nil {
		s.commitsInDoubt.Store(false)
	}
	return struct{}{}, err
}

// Failovers returns how often the store has moved to another server. Whatever was read before
// a failover may have been lost in it.
func (s *Store) Failovers() int64 { return s.database.Failovers() }
