package store

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// A clockReading is the database's time, and when this replica learned it.
type clockReading struct{ database, received time.Time }

// A carriedClock keeps the latest reading of the database's clock, from which the present time can be estimated.
type carriedClock struct{ latest atomic.Pointer[clockReading] }

func (c *carriedClock) set(now time.Time) { c.latest.Store(&clockReading{now, time.Now()}) }

// AssumedNow estimates the database's time without a query, as the latest reading plus the time since that
// arrived. The estimate should therefore be slightly behind. It reports false if [Store.WriteFirst] can't be used.
func (s *Store) AssumedNow() (time.Time, bool) {
	reading := s.clock.latest.Load()
	if reading == nil || s.database.Vitess { // On Vitess, each shard has its own clock, and ROW_COUNT() is vtgate's.
		return time.Time{}, false
	}
	return reading.database.Add(time.Since(reading.received)).Truncate(time.Microsecond), true
}

// WriteFirst is [Store.Commit] in one round trip, for batches of new orders whose snapshots were
// assumed instead of read. All the snapshots must have the same time, from [Store.AssumedNow].
//
// COMMIT is sent with the writes, so no row count can be checked here before it. Every guard must
// instead raise an SQL error, which ends the script before its COMMIT. An error doesn't say which
// statement raised it, so only [ErrConflict] and [ErrLocked] mean that nothing was committed.
func (s *Store) WriteFirst(ctx context.Context, parts ...*Part) error {
	return s.withWriter(ctx, parts, func(conn *sql.Conn) error {
		var changes []rowChange
		for _, p := range parts {
			chosen, err := p.choose(stockRows{byResource: p.Snapshot.Stock, known: byAssumption})
			if err != nil {
				return err
			}
			changes = append(changes, chosen...)
		}
		sc := newPurchaseScript(tag.PurchaseWriteFirst, parts)
		if len(parts) == 1 && len(parts[0].Writes.Reservations) > 1 {
			// Counting a row's conflicts costs a statement. That is worth it only for an event whose orders come
			// faster than its commits, which a batch of several orders shows.
			sc.addRowReadings(changes)
		}
		sc.addOrders(parts)
		sc.addGuards(parts, sc.addStock(changes))
		sc.next(expectation{}).sql("COMMIT")

		done := s.watchCommit()
		_, err := conn.ExecContext(sc.tag.On(ctx), sc.String())
		err = writeFirstError(err)
		done(err)
		return err
	})
}

// writeFirstError makes any error an unknown outcome, except a conflict or a lock, after which nothing is committed.
func writeFirstError(err error) error {
	if known := classify(err); errors.Is(known, ErrConflict) || errors.Is(known, ErrLocked) {
		return known
	}
	return commitError(err)
}

// addGuards adds a statement that fails if a chosen stock row is gone, the server is read-only, the assumed time
// is wrong, or a queued order may want the stock. It subtracts chosenRows from the unsigned row count of the
// stock's write, which leaves zero unless a row is gone. It then subtracts each condition, so any that is true
// makes the result negative, which is an error.
//
// It must directly follow the write of the stock, whose row count it reads. The queue can't be checked earlier
// either: a waiter could join and stock could come back between the check and that write.
func (sc *script) addGuards(parts []*Part, chosenRows int) {
	queries := make([]sale.Query, len(parts))
	for i, p := range parts {
		queries[i] = p.Query
	}
	now := parts[0].Snapshot.Now
	sc.next(expectation{}).sql("SELECT CAST(ROW_COUNT() AS UNSIGNED) - ").int(int64(chosenRows)).
		sql(" - " + connect.IsReadOnly).
		sql(" - (UTC_TIMESTAMP(6) NOT BETWEEN ").time(now).sql(" AND ").time(now.Add(sale.ClockSlack)).sql(")").
		sql(" - EXISTS (SELECT 1 FROM queue FORCE INDEX (by_listed) WHERE listed = 0 AND ").ofEvents(queries).sql(")").
		sql(" - EXISTS (SELECT 1 FROM waited_for FORCE INDEX (PRIMARY) WHERE ").ofTickets(queries).sql(")")
}
