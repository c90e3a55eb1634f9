package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"

	"github.com/stockshard/stockshard/internal/reason"
	"github.com/stockshard/stockshard/internal/store/connect"
)

func TestOnlyTheDatabasesFailuresAreCalledUnavailable(t *testing.T) {
	t.Parallel()
	for _, err := range []error{
		mysql.ErrInvalidConn, driver.ErrBadConn, context.DeadlineExceeded, connect.ErrReadOnly,
		&net.OpError{Op: "write", Err: net.ErrClosed}, &mysql.MySQLError{Number: 1053},
	} {
		assert.Equal(t, reason.DatabaseUnavailable, reason.Of(classify(fmt.Errorf("read: %w", err))), err)
	}
	// An error without a reason reaches the caller as INTERNAL.
	for _, err := range []error{errors.New("a bug of ours"), sql.ErrNoRows, &mysql.MySQLError{Number: 1064}} {
		assert.Empty(t, reason.Of(classify(err)), err)
	}
}

func TestOnlyAConflictOrALockSaysThatWritingFirstCommittedNothing(t *testing.T) {
	t.Parallel()
	const duringCommit = 1180
	for number, want := range map[connect.Number]error{
		connect.DuplicateKey: ErrConflict, connect.LockWaitTimeout: ErrLocked, duringCommit: errUnavailable,
	} {
		assert.ErrorIs(t, writeFirstError(&mysql.MySQLError{Number: uint16(number)}), want)
	}
}
