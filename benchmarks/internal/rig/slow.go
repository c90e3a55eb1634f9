package rig

import (
	"sync"
	"time"

	"github.com/stockshard/stockshard/internal/test/dbtest"
)

// A purchase is about 300 bytes of SQL, so these prices allow about 3,000 a second.
// Bytes cost far more than a batch's few queries, so larger batches gain little.
const (
	perByte     = time.Microsecond
	perQuery    = 200 * time.Microsecond
	commitDelay = 2 * time.Millisecond // commits overlap, as they do on a real disk
	// A long query is served in slices, so that short ones pass it.
	slice = 2 * time.Millisecond
)

// A SlowDatabase is one imaginary core, which all queries share. Waiting for it
// costs no CPU, so the load generator can have the real ones.
type SlowDatabase struct {
	mu   sync.Mutex
	free time.Time // when all that is booked has been served
	busy time.Duration
}

// SlowDown puts a slow database behind the sale's proxy.
func (s *Sale) SlowDown() *SlowDatabase {
	db := new(SlowDatabase)
	s.Proxy.Intercept(db.serve)
	return db
}

// DelayCommits makes each commit behind the sale's proxy hold its locks for longer, as
// waiting for a distant replica would.
func (s *Sale) DelayCommits(delay time.Duration) {
	s.Proxy.Intercept(func(statement dbtest.Statement) dbtest.Action {
		if statement.Commits() {
			time.Sleep(delay)
		}
		return dbtest.Forward
	})
}

func (db *SlowDatabase) serve(statement dbtest.Statement) dbtest.Action {
	at := time.Now()
	for left := perQuery + time.Duration(len(statement.SQL))*perByte; left > 0; left -= slice {
		// Each slice follows the last, not the waking, so oversleeping loses no capacity.
		at = db.book(at, min(left, slice))
		time.Sleep(time.Until(at))
	}
	if statement.Commits() {
		time.Sleep(commitDelay)
	}
	return dbtest.Forward
}

// book takes the first free stretch at or after earliest, and returns its end.
func (db *SlowDatabase) book(earliest time.Time, cost time.Duration) time.Time {
	db.mu.Lock()
	defer db.mu.Unlock()
	if earliest.After(db.free) {
		db.free = earliest
	}
	db.free = db.free.Add(cost)
	db.busy += cost
	return db.free
}

// Busy returns the time that has been spent on queries.
func (db *SlowDatabase) Busy() time.Duration {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.busy
}
