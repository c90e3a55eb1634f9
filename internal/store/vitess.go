package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"

	"gorm.io/gorm"
)

// Vitess runs the same SQL as MySQL does. It routes a statement that names one event,
// whole, to that event's shard. This file turns off what it would do differently.

// vitessSession refuses a transaction over two shards, which would not be atomic. It has
// results streamed, since a tablet fails any other that exceeds 10,000 rows, and makes DDL
// finish before it returns.
const vitessSession = "SET transaction_mode = 'single', workload = 'olap', ddl_strategy = 'direct'; "

// fromLiveShards follows SELECT in a read that only nominates work, so that a shard that is
// down holds up no other's. To MySQL it is a comment.
const fromLiveShards = "/*vt+ SCATTER_ERRORS_AS_WARNINGS */ "

// namingColumns spells out SELECT *, by which vtgate can't sort the rows of several shards.
func namingColumns(tx *gorm.DB) *gorm.DB { return tx.Session(&gorm.Session{QueryFields: true}) }

// isVitess asks for a variable that only vtgate has. Its version can be set to anything.
func isVitess(ctx context.Context, db *sql.DB) (bool, error) {
	_, err := db.ExecContext(ctx, "SELECT @@transaction_mode")
	if errorNumber(err) == erUnknownVariable {
		return false, nil
	}
	return err == nil, err
}

// A vitessConnector makes connections that never get a stale result.
//
// A tablet answers a read with the result of an equal one that is already running. That
// one may have begun before a commit that the caller has seen, such as the cancel that
// freed the last ticket. Only a comment in each read turns that off.
type vitessConnector struct{ driver.Connector }

func (c vitessConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return vitessConn{conn.(driverConn)}, nil
}

// driverConn is all that database/sql asks of the driver's connections.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type vitessConn struct{ driverConn }

func (c vitessConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.driverConn.QueryContext(ctx, strings.Replace(query, "SELECT ", "SELECT /*vt+ CONSOLIDATOR=disabled */ ", 1), args)
}
