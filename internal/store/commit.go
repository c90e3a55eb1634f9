package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/event"
	"github.com/stockshard/stockshard/internal/sale"
	"github.com/stockshard/stockshard/internal/store/tag"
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
// Nothing was locked while deciding, so the database guards each write, and a
// guard that trips is an [ErrConflict].
func (s *Store) Commit(ctx context.Context, e *event.Event, snapshot *sale.Snapshot, w *sale.Writes, routing Routing) (fellBack bool, err error) {
	conn, err := s.write.DB.Conn(ctx)
	if err != nil {
		return false, classify(err)
	}
	committed := false
	defer func() {
		if !committed {
			rollBack(ctx, conn)
		}
		_ = conn.Close() // fails only if rollBack has closed it
	}()

	sc := &script{tag: tag.PurchaseWrite, statement: statement{text: make([]byte, 0, 1024+600*len(w.Reservations))}}
	sc.begin()
	sc.writeReservations(e.ID, w.Reservations)
	sc.writeReturns(e.ID, w.Returns)
	sc.writeLine(e.ID, w.Joined, w.Left)
	sc.writeChanges(e.ID, w.Stamp, w.Reservations)
	sc.writeAllowances(e.ID, w.Allowances)
	sc.writeLedger(e.ID, snapshot.Now, w.Ledger)

	router := router{event: e, seen: snapshot.Stock, rng: snapshot.Rand}
	if len(w.Stock) > 0 && (routing == Locking || cancelsOut(w.Stock)) {
		if err := sc.run(ctx, conn); err != nil {
			return false, classify(err)
		}
		if err := router.lock(ctx, conn, w.Stock); err != nil {
			return false, classify(err)
		}
	}
	if err := router.write(sc, w.Stock); err != nil {
		return false, err
	}
	if err := sc.run(ctx, conn); err != nil {
		return false, classify(err)
	}
	if err := checkFence(ctx, conn, e, w); err != nil {
		return false, err
	}
	// COMMIT goes alone, because it must wait for the row counts to be checked.
	_, err = conn.ExecContext(tag.Purchase.Commit().On(ctx), "COMMIT")
	committed = err == nil
	return router.fellBack, commitError(err)
}

// rollBack ends any transaction on conn. Most errors leave one open, with its locks.
func rollBack(ctx context.Context, conn *sql.Conn) {
	if _, err := conn.ExecContext(tag.Purchase.Rollback().On(ctx), "ROLLBACK"); err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // closes the socket
	}
}

// A script is several statements sent in one round trip. The server stops at the
// first that fails.
type script struct {
	statement
	tag      tag.Tag
	expected []expectation
}

// An expectation is how many rows a statement must affect, and what it means if
// it doesn't.
type expectation struct {
	rows      int
	otherwise error // nil accepts any count
}

func (sc *script) next(e expectation) *statement {
	if len(sc.expected) > 0 {
		sc.sql(";").sql(fragment(sc.tag.Prefix(""))) // The connection tags only the first.
	}
	sc.expected = append(sc.expected, e)
	return &sc.statement
}

func (sc *script) begin() { sc.next(expectation{}).sql("BEGIN") }

// run sends the script and empties it.
func (sc *script) run(ctx context.Context, conn *sql.Conn) error {
	if len(sc.expected) == 0 {
		return nil
	}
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
	if len(affected) != len(sc.expected) {
		return fmt.Errorf("%d results came back for %d statements", len(affected), len(sc.expected))
	}
	for i, e := range sc.expected {
		if e.otherwise != nil && affected[i] != int64(e.rows) {
			return e.otherwise
		}
	}
	sc.text, sc.expected = sc.text[:0], sc.expected[:0]
	return nil
}
