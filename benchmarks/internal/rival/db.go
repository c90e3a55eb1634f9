package rival

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Error numbers of MySQL and MariaDB.
const (
	erDuplicateKey     = 1062
	erDeadlock         = 1213
	erUnsignedOverflow = 1690
	erCheckMySQL       = 3819
	erCheckMariaDB     = 4025
)

func errorNumber(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return e.Number
	}
	return 0
}

// A DB is a pool of connections at READ COMMITTED.
type DB struct {
	pool *sql.DB
	// turns hands out connections in the order that callers asked. database/sql picks a
	// waiting caller at random, which would make a rival's p99 worse.
	turns chan struct{}
}

func openDB(dsn string, connections int) (*DB, error) {
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	cfg.InterpolateParams, cfg.MultiStatements, cfg.CheckConnLiveness = true, true, false
	cfg.Loc = time.UTC
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(readCommitted{connector})
	pool.SetMaxIdleConns(connections)
	return &DB{pool: pool, turns: make(chan struct{}, connections)}, nil
}

// with lends a connection to fn, and rolls back what a failure leaves open.
func (db *DB) with(ctx context.Context, fn func(context.Context, *sql.Conn) error) error {
	select {
	case db.turns <- struct{}{}:
		defer func() { <-db.turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// With a context that can be cancelled, the MySQL driver wakes a second goroutine for each
	// statement. That would slow the rival.
	ctx = context.WithoutCancel(ctx)
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = fn(ctx, conn); err != nil {
		if _, failure := conn.ExecContext(ctx, "ROLLBACK"); failure != nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // closes the socket
		}
	}
	return err
}

// readCommitted sets the isolation level once per connection, not per transaction.
type readCommitted struct{ driver.Connector }

func (c readCommitted) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
