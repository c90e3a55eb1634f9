package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
	"github.com/stockshard/stockshard/shard"
)

// A Routing says how a batch chooses its stock rows.
type Routing uint8

const (
	// Optimistic chooses from the snapshot and locks only the chosen rows.
	Optimistic Routing = iota
	// Locking locks every row of the batch's resources, and then chooses. It costs
	// two more round trips, and fails only if the rows together hold too little.
	Locking
)

// Commit writes a batch that was decided on snapshot, all or nothing. It reports
// whether a take fell back to several rows.
//
// Nothing was locked while the batch was decided, so the database guards each write. If a guard
// trips, the error is an [ErrConflict].
func (s *Store) Commit(
	ctx context.Context, e *event.Event, snapshot *sale.Snapshot, w *sale.Writes, routing Routing,
) (fellBack bool, err error) {
	conn, err := s.write.DB.Conn(ctx)
	if err != nil {
		return false, classify(err)
	}
	committed := false
	defer func() {
		if !committed {
			rollBack(ctx, conn)
		}
		_ = conn.Close() // This fails only if rollBack has closed it.
	}()

	if fellBack, err = write(ctx, conn, e, snapshot, w, routing); err != nil {
		return false, classify(err)
	}
	// COMMIT has a round trip of its own, because the row counts must be checked first.
	done := s.watchCommit()
	_, err = conn.ExecContext(tag.Purchase.Commit().On(ctx), "COMMIT")
	done(err)
	committed = err == nil
	return fellBack, commitError(err)
}

// write begins a transaction and sends all of a batch's writes, normally in one round trip.
func write(
	ctx context.Context, conn *sql.Conn, e *event.Event, snapshot *sale.Snapshot, w *sale.Writes, routing Routing,
) (fellBack bool, err error) {
	sc := batchScript(e.ID, snapshot.Now, w)
	rows := stockRows{byResource: snapshot.Stock}
	if len(w.Stock) > 0 && (routing == Locking || cancelsOut(w.Stock)) {
		// The other writes go first, because stock rows are the last in the lock order.
		if err := run(ctx, conn, sc); err != nil {
			return false, err
		}
		if rows, err = lockStock(ctx, conn, e, w.Stock); err != nil {
			return false, err
		}
	}
	changes, err := rows.choose(e, w.Stock, snapshot.Rand)
	if err != nil {
		return false, err
	}
	sc.addStock(e, changes)
	if err := run(ctx, conn, sc); err != nil {
		return false, err
	}
	return slices.ContainsFunc(changes, rowChange.fellBack), checkFence(ctx, conn, e, w)
}

// cancelsOut reports whether the takes and gives of any resource add up to zero. Such a change
// writes no row, so nothing would check its fence.
func cancelsOut(changes []sale.StockChange) bool {
	return slices.ContainsFunc(changes, func(c sale.StockChange) bool { return c.Units == 0 })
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

// lockStock locks and reads all rows of the changed resources. It leaves out any row whose
// fence is not the event's.
func lockStock(ctx context.Context, conn *sql.Conn, e *event.Event, changes []sale.StockChange) (stockRows, error) {
	locked := stockRows{byResource: make(map[string][]shard.Row, len(changes)), locked: true}
	rows, err := conn.QueryContext(tag.PurchaseLockStock.On(ctx), lockStockSQL(e.ID, changes))
	if err != nil {
		return locked, err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			id    string
			row   shard.Row
			fence int64
		)
		if err := rows.Scan(&id, &row.No, &row.Units, &fence); err != nil {
			return locked, err
		}
		if fence == e.Fence {
			locked.byResource[id] = append(locked.byResource[id], row)
		}
	}
	return locked, rows.Err()
}

// checkFence guards a batch that adds reservations but moves no stock, so that no reservation
// outlives its event. The reservations are written already, so a purge that begins after this check
// waits for them.
func checkFence(ctx context.Context, conn *sql.Conn, e *event.Event, w *sale.Writes) error {
	if len(w.Stock) > 0 || !slices.ContainsFunc(w.Reservations, func(r *sale.Reservation) bool { return r.Version == 1 }) {
		return nil
	}
	var current bool
	const query = "SELECT COUNT(*) FROM events WHERE event_id = ? AND fence = ?"
	err := conn.QueryRowContext(tag.PurchaseCheckFence.On(ctx), query, e.ID, e.Fence).Scan(&current)
	if err == nil && !current {
		return ErrConflict
	}
	return err
}

// rollBack ends any transaction on conn. Most errors leave the transaction open, with its locks
// held.
func rollBack(ctx context.Context, conn *sql.Conn) {
	if _, err := conn.ExecContext(tag.Purchase.Rollback().On(ctx), "ROLLBACK"); err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // This closes the socket.
	}
}
