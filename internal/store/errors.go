package store

import (
	"errors"
	"fmt"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/connect"
)

// After any of these the transaction has been rolled back, and can be tried again.
var (
	// ErrConflict means that another writer got in between the read and the write.
	ErrConflict = errors.New("a concurrent write got there first")
	// ErrStockMoved is a conflict on the stock rows that were chosen. Other rows may have enough.
	ErrStockMoved = fmt.Errorf("stock rows changed: %w", ErrConflict)
	// ErrLocked means that a lock was not granted in time.
	// Unless it is tried again, the caller is told that the database is unavailable.
	ErrLocked = fmt.Errorf("timed out waiting for a lock: %w", errUnavailable)
)

// These mean that a change did nothing, because it rested on a reading of the event that is out of date.
var (
	ErrChanged    = errors.New("the event has changed since it was read")
	ErrReleaseDue = errors.New("a release of the event is due")
)

var (
	errUnavailable = reason.Errorf(reason.DatabaseUnavailable,
		"the database is unavailable, and the outcome is unknown; repeat the call with the same id")
	errDamaged = errors.New("stored data is damaged")
)

// classify wraps an error that came before any COMMIT in the error that says what it means for the
// caller.
func classify(err error) error {
	if err == nil || reason.Of(err) != "" || errors.Is(err, ErrConflict) || errors.Is(err, errDamaged) {
		return err
	}
	var meaning error
	switch n := connect.ErrorNumber(err); {
	case n == connect.DuplicateKey, n == connect.CheckMySQL, n == connect.CheckMariaDB, n == connect.Deadlock:
		meaning = ErrConflict
	case n == connect.UnsignedOverflow:
		meaning = ErrStockMoved
	case n == connect.LockWaitTimeout:
		meaning = ErrLocked
	case connect.Unavailable(err):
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
