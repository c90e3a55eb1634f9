package store

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// ClockSlack is how far the database's clock may be ahead of the time that a batch has assumed.
const ClockSlack = time.Second

// A clockReading is the database's time, and when this replica learned it.
type clockReading struct{ database, received time.Time }

// A carriedClock carries the latest reading of the database's clock forward.
type carriedClock struct{ latest atomic.Pointer[clockReading] }

func (c *carriedClock) set(now time.Time) { c.latest.Store(&clockReading{now, time.Now()}) }

// AssumedNow returns a time that the database's clock should just have passed, without asking it.
// It reports false if [Store.WriteFirst] can't be used.
func (s *Store) AssumedNow() (time.Time, bool) {
	reading := s.clock.latest.Load()
	if reading == nil || s.database.Vitess { // On Vitess, each shard has its own clock, and vtgate its own row counts.
		return time.Time{}, false
	}
	return reading.database.Add(time.Since(reading.received)).Truncate(time.Microsecond), true
}

// WriteFirst is [Store.Commit] in one round trip, for batches of new orders whose snapshots were
// assumed instead of read. All of those must have the same time, from [Store.AssumedNow].
//
// COMMIT is sent with the writes, so every assumption has a guard that raises an error, which ends
// the script. The error doesn't say which statement raised it. So only [ErrConflict] and [ErrLocked]
// mean that nothing was committed.
func (s *Store) WriteFirst(ctx context.Context, parts ...*Part) error {
	return s.withWriter(ctx, parts, func(conn *sql.Conn) error {
		var changes []rowChange
		for _, p := range parts {
			chosen, err := p.choose(stockRows{byResource: p.Snapshot.Stock, knowledge: assumed})
			if err != nil {
				return err
			}
			changes = append(changes, chosen...)
		}
		sc := newPurchaseScript(tag.PurchaseWriteFirst, parts)
		if len(parts) == 1 && len(parts[0].Writes.Reservations) > 1 {
			// Batches only grow if orders come faster than commits, and only then is a row's contention worth a statement.
			sc.addRowReadings(changes)
		}
		sc.addOrders(parts)
		sc.addGuards(parts, sc.addStock(changes))
		sc.next(expectation{}).sql("COMMIT")

		done := s.watchCommit()
		_, err := conn.ExecContext(sc.tag.On(ctx), sc.String())
		err = classify(err)
		done(err)
		return err
	})
}

// addGuards checks what no write has checked. It must directly follow the write of the stock, which
// affects at most stockRows rows. With any earlier check of the queue, a waiter could join and stock come back
// before that write. The sum is unsigned, so any term that is true makes the statement fail.
func (sc *script) addGuards(parts []*Part, stockRows int) {
	queries := make([]sale.Query, len(parts))
	for i, p := range parts {
		queries[i] = p.Query
	}
	now := parts[0].Snapshot.Now
	sc.next(expectation{}).sql("SELECT CAST(ROW_COUNT() AS UNSIGNED) - ").int(int64(stockRows)).
		sql(" - "+connect.IsReadOnly).
		sql(" - (UTC_TIMESTAMP(6) NOT BETWEEN ").time(now).sql(" AND ").time(now.Add(ClockSlack)).sql(")").
		sql(" - EXISTS (SELECT 1 FROM queue FORCE INDEX (by_listed) WHERE listed = 0 AND ").ofEvents(queries).sql(")").
		sql(" - EXISTS (SELECT 1 FROM waited_for FORCE INDEX (PRIMARY) WHERE ").ofKeys(queries, "ticket_id", ticketsOf).sql(")")
}
