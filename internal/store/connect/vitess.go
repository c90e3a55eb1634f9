package connect

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
)

// Vitess runs the same SQL as MySQL does. It routes a statement that names one event,
// whole, to that event's shard. This file turns off what it would do differently.

// vitessSession refuses a transaction over two shards, which would not be atomic. It streams
// results, because a tablet fails an unstreamed result of over 10,000 rows. It also makes DDL
// finish before the statement returns.
const vitessSession Session = "SET transaction_mode = 'single', workload = 'olap', ddl_strategy = 'direct'; "

// isVitess asks for a variable that only vtgate has. The server's version proves nothing, because
// vtgate can be set to report any.
func isVitess(ctx context.Context, db *sql.DB) (bool, error) {
	_, err := db.ExecContext(ctx, "SELECT @@transaction_mode")
	if ErrorNumber(err) == UnknownVariable {
		return false, nil
	}
	return err == nil, err
}

// Shards returns each shard of a keyspace, as a database.
func (d Database) Shards(ctx context.Context, db *sql.DB) ([]Database, error) {
	rows, err := Show(ctx, db, "VITESS_SHARDS")
	if err != nil {
		return nil, err
	}
	var shards []Database
	for _, row := range rows {
		if keyspace, shard, _ := strings.Cut(row[0], "/"); keyspace == d.name {
			shards = append(shards, d.Named(keyspace+":"+shard))
		}
	}
	if len(shards) == 0 { // This also refuses KEYSPACE:SHARD, which would put every event on one shard.
		return nil, fmt.Errorf("the Vitess at %s serves no keyspace %q: create it, and end the DSN with its name alone",
			d.addr, d.name)
	}
	return shards, nil
}

// A vitessConn never gets a stale result.
//
// A tablet answers a read with the result of an identical read that is already running. That read
// may have begun before a commit that the caller has seen, such as the cancel that freed the last
// ticket. The only way to turn this off is a comment in each read.
type vitessConn struct{ driverConn }

func (c vitessConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.driverConn.QueryContext(ctx, strings.Replace(query, "SELECT ", "SELECT /*vt+ CONSOLIDATOR=disabled */ ", 1), args)
}
