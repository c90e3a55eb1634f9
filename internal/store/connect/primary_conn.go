package connect

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/stockshard/stockshard/internal/store/tag"
)

// ErrReadOnly means that the DSN leads to a standby, or to a primary that has been demoted.
var ErrReadOnly = errors.New("the server is read-only")

const (
	// toPrimary does nothing. It begins each read's packet, so that a proxy which splits reads from writes
	// doesn't take the packet for a read.
	toPrimary = "DO 0"

	// IsReadOnly is an SQL condition that is true on a read-only server. Aurora marks a reader with
	// innodb_read_only, and newer versions of MariaDB give read_only as a word.
	IsReadOnly = "(CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@global.innodb_read_only)"

	// writableCheck fails with UnsignedOverflow on a read-only server, which then skips the rest of the packet.
	writableCheck = "SELECT CAST(0 AS UNSIGNED) - " + IsReadOnly

	// identityQuery tells servers apart. MariaDB has no server_uuid, so that part is in a comment which
	// only MySQL runs.
	identityQuery = "SELECT CONCAT_WS(' ', @@hostname, @@port, @@server_id /*!80000 , @@server_uuid */)"
)

// A primaryConn reads and commits only while its server takes writes.
//
// The check travels in the same packet as the statement, so no proxy can send the two to different
// servers. The check runs first, because a server that passes it has everything that was committed before
// the call. If it ran last, a standby could give a stale read, be promoted, and then pass.
type primaryConn struct {
	driverConn
	term   *term
	detach func() bool // keeps the end of the term from closing the socket
}

func (c *primaryConn) Close() error {
	c.detach()
	if err := c.driverConn.Close(); !c.termEnded() { // The end of a term closes the socket, so a second close fails.
		return err
	}
	return nil
}

func (c *primaryConn) termEnded() bool { return c.term.ctx.Err() != nil }

func (c *primaryConn) ResetSession(ctx context.Context) error {
	if c.termEnded() {
		return driver.ErrBadConn
	}
	return c.driverConn.ResetSession(ctx)
}

func (c *primaryConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := c.checkedQuery(ctx, query, args)
	if err != nil && (errors.Is(err, ErrReadOnly) || c.termEnded()) {
		// This makes database/sql close the connection and, outside a transaction, repeat the read on a new one.
		return nil, fmt.Errorf("%w: %w", err, driver.ErrBadConn)
	}
	return rows, err
}

func (c *primaryConn) checkedQuery(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	t := tag.From(ctx)
	rows, err := c.driverConn.QueryContext(ctx, t.Prefix(toPrimary+";")+t.Prefix(writableCheck+";")+query, args)
	if err != nil {
		return nil, readOnlyIfChecked(err)
	}
	// The check's row is read rather than skipped, because the driver would go on waiting for
	// the rest of a skipped result that ends in an error.
	if err = rows.Next(make([]driver.Value, 1)); err == nil {
		err = rows.(driver.RowsNextResultSet).NextResultSet()
	}
	if err != nil {
		_ = rows.Close() // err says more.
		return nil, readOnlyIfChecked(err)
	}
	return rows, nil
}

// ExecContext checks the server before each COMMIT. The server refuses most users' writes by
// itself, but read_only doesn't hold for one with administrative privileges.
func (c *primaryConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	t, statement := tag.Cut(query)
	if statement != "COMMIT" {
		return c.driverConn.ExecContext(ctx, query, args)
	}
	result, err := c.driverConn.ExecContext(ctx, t.Prefix(writableCheck+";")+query, args)
	if ErrorNumber(err) == UnsignedOverflow {
		_ = c.driverConn.Close() // This rolls the transaction back, and keeps the connection from being used again.
		return nil, ErrReadOnly
	}
	return result, err
}

// readOnlyIfChecked recognizes the failure of writableCheck. No read of the store's can overflow by itself.
func readOnlyIfChecked(err error) error {
	if ErrorNumber(err) == UnsignedOverflow {
		return ErrReadOnly
	}
	return err
}

// identifyServer fails with [ErrReadOnly] unless the server takes writes.
func (c *primaryConn) identifyServer(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(tag.Session.On(ctx), connectTimeout)
	defer cancel()
	rows, err := c.checkedQuery(ctx, tag.Session.Prefix(identityQuery), nil)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	row := make([]driver.Value, 1)
	if err := rows.Next(row); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s", row[0]), nil
}
