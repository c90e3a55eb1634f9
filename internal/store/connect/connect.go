// Package connect opens connections to MySQL, MariaDB or Vitess, set up as the store needs
// them, and keeps a replica's pools on the primary.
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

// A Database is the MySQL database or Vitess keyspace that a [Source] names.
type Database struct {
	source     Source
	name, addr string
	Vitess     bool
	primary    *primary // shared by all pools
}

// Identify finds out what kind of server a source names. The database need not exist yet.
func Identify(ctx context.Context, source Source) (Database, error) {
	cfg, err := source.config()
	if err != nil {
		return Database{}, err
	}
	d := Database{source: source, name: cfg.DBName, addr: cfg.Addr, primary: newPrimary()}
	db := d.Named("").Open(unidentified)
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

// Name returns the database's name. A DSN file that is replaced can't change it.
func (d Database) Name() string { return d.name }

// Addr returns the address that the source gave at first.
func (d Database) Addr() string { return d.addr }

// Named returns another database of the same server. An empty name selects none.
func (d Database) Named(name string) Database {
	d.name = name
	return d
}

// Open returns connections to whichever server the source names, even a read-only one.
// It makes none until they are used.
func (d Database) Open(session Session) *sql.DB {
	return sql.OpenDB(connector(func(ctx context.Context) (driverConn, error) { return d.connect(ctx, session, nil) }))
}

// connect opens one connection, and sets it up. adjust may be nil.
func (d Database) connect(ctx context.Context, session Session, adjust func(*mysql.Config)) (driverConn, error) {
	cfg, err := d.source.config()
	if err != nil {
		return nil, err
	}
	cfg.DBName = d.name
	if adjust != nil {
		adjust(cfg)
	}
	dialer, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, errBadDSN
	}
	// The driver's timeout covers the dial, but a frozen server stalls the handshake.
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	conn, err := dialer.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := conn.(driverConn).ExecContext(ctx, tag.Session.Prefix(session.sql(d.Vitess)), nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if d.Vitess {
		return vitessConn{conn.(driverConn)}, nil
	}
	return conn.(driverConn), nil
}

// A connector opens connections for database/sql, and has them tag their statements.
type connector func(context.Context) (driverConn, error)

func (open connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := open(ctx)
	if err != nil {
		return nil, unreachableError{err}
	}
	return taggedConn{conn}, nil
}

func (connector) Driver() driver.Driver { return mysql.MySQLDriver{} }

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

// Explain turns a failure to reach the database into an error that an operator can act on.
func (d Database) Explain(err error) error {
	if ErrorNumber(err) == BadDatabase {
		return unreachableError{fmt.Errorf("database %q does not exist at %s: run `stockshard migrate` with the same DSN", d.name, d.addr)}
	}
	return fmt.Errorf("connect to the database at %s: %w", d.addr, err)
}
