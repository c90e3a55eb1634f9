package rig

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/stockshard/stockshard/benchmarks/internal/driver"
)

// The functions in this file query MySQL directly, so no proxy or busy server delays them.

// settlePatience bounds the wait for a backlog.
const settlePatience = 2 * time.Minute

// Settle waits until MySQL has a result for every order that was acknowledged, and no
// order is queued. It returns the time when it first saw that.
func (s *Sale) Settle(ctx context.Context) (time.Time, error) {
	owed, table := s.book.owed(), s.database+".reservations"
	for limit := time.Now().Add(settlePatience); ; {
		asked := time.Now()
		var stored, inLine int
		err := s.rig.db.QueryRowContext(ctx, "SELECT COUNT(*), COUNT(IF(state = 'QUEUED', 1, NULL)) FROM "+table).Scan(&stored, &inLine)
		if err != nil {
			return time.Time{}, err
		}
		seen := time.Now()
		missing := len(owed) - stored
		if missing <= 0 && inLine == 0 {
			// The count may include orders whose calls got no answer, so compare the ids too.
			ids, err := column[string](ctx, s.rig.db, "SELECT reservation_id FROM "+table+" WHERE state <> 'QUEUED'")
			if err != nil {
				return time.Time{}, err
			}
			missing = len(owed)
			for _, id := range ids {
				if owed[id] {
					missing--
				}
			}
			if missing == 0 {
				return seen, nil
			}
		}
		if seen.After(limit) {
			return time.Time{}, fmt.Errorf("after %s, %d orders are still queued, and %d tokens are not stored",
				settlePatience, inLine, max(0, missing))
		}
		// Sleep nine times as long as the query took, so that polling uses at most a tenth of a core.
		if err := driver.SleepUntil(ctx, seen.Add(max(10*time.Millisecond, 9*seen.Sub(asked)))); err != nil {
			return time.Time{}, err
		}
	}
}

// Waits returns each order's time from its creation to its last change, by MySQL's clock.
func (s *Sale) Waits(ctx context.Context) ([]time.Duration, error) {
	return column[time.Duration](ctx, s.rig.db,
		"SELECT 1000 * TIMESTAMPDIFF(MICROSECOND, create_time, update_time) FROM "+s.database+".reservations")
}

// FeedRows returns how many rows the change feed has.
func (s *Sale) FeedRows(ctx context.Context) (n int64, err error) {
	err = s.rig.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+s.database+".changes").Scan(&n)
	return n, err
}

func column[T any](ctx context.Context, db *sql.DB, query string) (values []T, err error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var v T
		if err := rows.Scan(&v); err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, rows.Err()
}
