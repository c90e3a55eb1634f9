package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
)

// A Part is what one batch adds to a transaction.
type Part struct {
	Event    *event.Event
	Query    sale.Query
	Snapshot *sale.Snapshot // what the batch was decided on
	Writes   *sale.Writes
	// LockAllRows chooses the stock rows only once all rows of their resources are locked. That costs
	// two more round trips, and fails only if the rows together hold too little.
	LockAllRows bool

	// FellBack is set by a commit in which a take needed several rows.
	FellBack bool
}

// Commit writes the batches of different events, all or nothing.
//
// Nothing was locked while they were decided, so the database guards each write. If a guard
// trips, the error is an [ErrConflict].
func (s *Store) Commit(ctx context.Context, parts ...*Part) error {
	return s.withWriter(ctx, parts, func(conn *sql.Conn) error {
		if err := write(ctx, conn, parts); err != nil {
			return classify(err)
		}
		// COMMIT has a round trip of its own, because the row counts must be checked first.
		done := s.watchCommit()
		_, err := conn.ExecContext(tag.Purchase.Commit().On(ctx), "COMMIT")
		done(err)
		return commitError(err)
	})
}

// withWriter sorts parts into lock order, and runs transaction on a connection of the write pool. It rolls
// back if transaction fails.
func (s *Store) withWriter(ctx context.Context, parts []*Part, transaction func(*sql.Conn) error) error {
	if tooHeavy(parts) {
		return fmt.Errorf("%w: the group is too large for one transaction", ErrConflict) // Each batch is then tried by itself.
	}
	slices.SortFunc(parts, func(a, b *Part) int { return strings.Compare(a.Event.ID, b.Event.ID) })
	conn, err := s.write.DB.Conn(ctx)
	if err != nil {
		return classify(err)
	}
	committed := false
	defer func() {
		if !committed {
			rollBack(ctx, conn)
		}
		_ = conn.Close() // This fails only if rollBack has closed it.
	}()
	err = transaction(conn)
	committed = err == nil
	return err
}

func tooHeavy(parts []*Part) bool {
	weight := 0
	for _, p := range parts {
		weight += p.Writes.Weight
	}
	return len(parts) > 1 && weight > sale.MaxWeight
}

// write begins a transaction and sends all of its writes, normally in one round trip.
func write(ctx context.Context, conn *sql.Conn, parts []*Part) error {
	sc := newPurchaseScript(tag.PurchaseWrite, parts)
	sc.addOrders(parts)
	var changes []rowChange
	for _, p := range parts {
		rows := p.snapshotRows()
		if p.LockAllRows && len(p.Writes.Stock) > 0 {
			// The other writes go first, because stock rows are the last in the lock order.
			if err := run(ctx, conn, sc); err != nil {
				return err
			}
			var err error
			if rows, err = lockStock(ctx, conn, p); err != nil {
				return err
			}
		}
		chosen, err := p.choose(rows)
		if err != nil {
			return err
		}
		changes = append(changes, chosen...)
	}
	sc.addStock(changes)
	if err := run(ctx, conn, sc); err != nil {
		return err
	}
	return checkFences(ctx, conn, parts)
}

// run sends a script, checks its row counts, and empties it.
func run(ctx context.Context, conn *sql.Conn, sc *script) error {
	if sc.empty() {
		return nil
	}
	defer sc.reset()
	var affected []int64
	// database/sql would show the count of the last statement only.
	err := conn.Raw(func(raw any) error {
		result, err := raw.(driver.ExecerContext).ExecContext(sc.tag.On(ctx), sc.String(), nil)
		if err == nil {
			affected = result.(mysql.Result).AllRowsAffected()
		}
		return err
	})
	if err != nil {
		return err
	}
	return sc.check(affected)
}

// checkFences guards the batches that add reservations but move no stock, so that no reservation
// outlives its event. The reservations are written already, so a purge that begins after this check
// waits for them.
func checkFences(ctx context.Context, conn *sql.Conn, parts []*Part) error {
	var query statement
	query.sql("SELECT COUNT(*) FROM events FORCE INDEX (PRIMARY) WHERE ")
	unguarded := 0
	for _, p := range parts {
		if len(p.Writes.Stock) > 0 || !slices.ContainsFunc(p.Writes.Reservations, (*sale.Reservation).IsNew) {
			continue
		}
		if unguarded > 0 {
			query.sql(" OR ")
		}
		query.sql("event_id = ").str(p.Event.ID).sql(" AND fence = ").int(p.Event.Fence)
		unguarded++
	}
	if unguarded == 0 {
		return nil
	}
	var current int
	err := conn.QueryRowContext(tag.PurchaseCheckFence.On(ctx), query.String()).Scan(&current)
	if err == nil && current != unguarded {
		return ErrConflict
	}
	return err
}

// rollBack ends any transaction on conn. Most errors leave the transaction open, with its locks
// held, and the next BEGIN would commit it.
func rollBack(ctx context.Context, conn *sql.Conn) {
	if _, err := conn.ExecContext(tag.Purchase.Rollback().On(ctx), "ROLLBACK"); err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // This closes the socket.
	}
}
