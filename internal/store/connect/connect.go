// Package connect opens connections to MySQL, MariaDB or Vitess, set up as the store needs them.
package connect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/store/tag"
)

// A Session is the SQL that sets up a connection. It runs once for each connection, which
// saves a round trip in every transaction.
type Session string

const (
	// Basic is for migrations and checks, and the other sessions build on it.
	Basic Session = "SET NAMES utf8mb4; SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'; "

	// Short is for short transactions. A writer that meets a lock gives its connection back within
	// seconds. If a replica vanishes in mid-transaction, its locks are released after wait_timeout.
	Short = Basic + "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; " +
		"SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, wait_timeout = 30"

	// Scan is for a long job that reads one snapshot, locks nothing, and may wait for a slow reader.
	Scan = Basic + "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET wait_timeout = 600"
)

// A Database is what a DSN names.
type Database struct {
	cfg    *mysql.Config
	Vitess bool
}

// Identify finds out what kind of server a DSN names. The database need not exist yet.
func Identify(ctx context.Context, dsn string) (d Database, err error) {
	if d.cfg, err = parseDSN(dsn); err != nil {
		return d, err
	}
	db, err := d.Named("").Open(Basic)
	if err != nil {
		return d, err
	}
	defer db.Close()
	ctx = tag.Session.On(ctx)
	if d.Vitess, err = isVitess(ctx, db); err != nil {
		return d, d.Explain(err)
	}
	if d.Vitess {
		_, err = d.Shards(ctx, db) // The keyspace must exist, as only an operator can create one.
	}
	return d, err
}

// Name returns the database's name.
func (d Database) Name() string { return d.cfg.DBName }

// Addr returns the server's address.
func (d Database) Addr() string { return d.cfg.Addr }

// Named returns another database of the same server. An empty name selects none.
func (d Database) Named(name string) Database {
	d.cfg = d.cfg.Clone()
	d.cfg.DBName = name
	return d
}

// Open returns connections that are set up by session. It makes none until they are used.
func (d Database) Open(session Session) (*sql.DB, error) {
	connector, err := mysql.NewConnector(d.cfg)
	if err != nil {
		return nil, errBadDSN
	}
	if d.Vitess {
		session = vitessSession + session
	}
	return sql.OpenDB(sessionConnector{Connector: connector, database: d, session: session}), nil
}

// A sessionConnector sets up each new connection.
type sessionConnector struct {
	driver.Connector
	database Database
	session  Session
}

func (c sessionConnector) Connect(ctx context.Context) (driver.Conn, error) {
	// The driver's timeout covers the dial, but a frozen server stalls the handshake.
	ctx, cancel := context.WithTimeout(ctx, c.database.cfg.Timeout)
	defer cancel()
	raw, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := raw.(driverConn)
	if c.database.Vitess {
		conn = vitessConn{conn}
	}
	conn = taggedConn{conn}
	if _, err := conn.ExecContext(tag.Session.On(ctx), string(c.session), nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// driverConn is all that database/sql asks of the driver's connections.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// Explain turns a failure to reach the database into a message for an operator.
func (d Database) Explain(err error) error {
	if ErrorNumber(err) == BadDatabase {
		return fmt.Errorf("database %q does not exist at %s: run `stockshard migrate` with the same DSN", d.Name(), d.Addr())
	}
	return fmt.Errorf("connect to the database at %s: %w", d.Addr(), err)
}
