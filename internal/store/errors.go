package store

import (
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/sale"
)

// After any of these the transaction has been rolled back, and can be tried again.
var (
	// ErrConflict means that another writer got in between the read and the write.
	ErrConflict = errors.New("a concurrent write got there first")
	// ErrStockMoved is a conflict on the stock rows that were chosen. Others may do.
	ErrStockMoved = fmt.Errorf("stock rows changed: %w", ErrConflict)
	// ErrLocked means that a lock was not granted in time.
	ErrLocked = errors.New("timed out waiting for a lock")
)

var (
	errUnavailable = sale.Errorf(sale.DatabaseUnavailable, "the database is unavailable, and the outcome is unknown; repeat the call with the same id")
	errDamaged     = errors.New("stored data is damaged")
)

// Error numbers of MySQL and MariaDB.
const (
	erBadDB            = 1049
	erDuplicateKey     = 1062
	erTableDenied      = 1142
	erNoSuchTable      = 1146
	erUnknownVariable  = 1193
	erLockWaitTimeout  = 1205
	erDeadlock         = 1213
	erUnsignedOverflow = 1690
	erCheckMySQL       = 3819
	erCheckMariaDB     = 4025
)

// transient holds the errors by which a server says that it can't serve just now.
var transient = map[uint16]bool{
	1040: true, // too many connections
	1045: true, // access denied, as during a change of password
	1053: true, // shutting down
	1105: true, // Vitess has no healthy tablet
	1203: true, // too many connections for this user; Vitess is overloaded
	1226: true, // the user's resource limit
	1290: true, // read-only
	1317: true, // query killed; Vitess aborted the transaction
	1792: true, // read-only transaction
	1836: true, // read-only mode
	1927: true, // connection killed (MariaDB)
	2002: true, // a Vitess tablet can't reach MySQL by its socket
	2003: true, // or over TCP
	2006: true, // or found it gone
	2013: true, // or lost it in mid-query
	3024: true, // statement timeout
	4031: true, // closed for inactivity
}

func errorNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// classify wraps an error from before any COMMIT in what it means for the caller.
func classify(err error) error {
	if err == nil || sale.ReasonOf(err) != "" || errors.Is(err, ErrConflict) || errors.Is(err, errDamaged) {
		return err
	}
	var meaning error
	switch n := errorNumber(err); {
	case n == erDuplicateKey, n == erCheckMySQL, n == erCheckMariaDB, n == erDeadlock:
		meaning = ErrConflict
	case n == erUnsignedOverflow:
		meaning = ErrStockMoved
	case n == erLockWaitTimeout:
		meaning = ErrLocked
	case n == 0, transient[n]:
		meaning = errUnavailable
	default:
		return err
	}
	return fmt.Errorf("%w: %w", meaning, err)
}

// commitError makes any failure of a COMMIT an unknown outcome, never a conflict.
func commitError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: commit: %w", errUnavailable, err)
}
