package dbtest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/cli/localdb"
)

// EnvKeyspaces is set if EnvDSN names a vtgate, and lists its keyspaces with
// commas between. A keyspace takes seconds to create, so tests take turns with these, and
// only one process may use them at a time.
const EnvKeyspaces = "STOCKSHARD_TEST_KEYSPACES"

func onVitess() bool { return os.Getenv(EnvKeyspaces) != "" }

var freeKeyspaces = sync.OnceValue(func() chan string {
	names := strings.Split(os.Getenv(EnvKeyspaces), ",")
	free := make(chan string, len(names))
	for _, name := range names {
		free <- name
	}
	return free
})

// lendKeyspace is Create on Vitess. The keyspace has no data, but stays migrated if an
// earlier test has done that, which takes seconds.
func lendKeyspace(ctx context.Context, vtgate *mysql.Config) (dsn string, giveBack func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	cfg := vtgate.Clone()
	select {
	case cfg.DBName = <-freeKeyspaces():
	case <-ctx.Done():
		return "", nil, fmt.Errorf("all of %s stayed in use: %w", EnvKeyspaces, ctx.Err())
	}
	for _, shard := range localdb.VitessShards {
		target := cfg.Clone()
		target.DBName += ":" + shard
		if err := empty(ctx, target); err != nil {
			freeKeyspaces() <- cfg.DBName
			return "", nil, fmt.Errorf("empty %s: %w", target.DBName, err)
		}
	}
	return cfg.FormatDSN(), func() { freeKeyspaces() <- cfg.DBName }, nil
}

// empty deletes every row of a shard, but for the schema's version.
func empty(ctx context.Context, shard *mysql.Config) error {
	db, err := open(shard)
	if err != nil {
		return err
	}
	defer db.Close()
	tables, err := db.QueryContext(ctx, "SHOW TABLES")
	if err != nil {
		return err
	}
	defer tables.Close()
	for tables.Next() {
		var table string
		if err := tables.Scan(&table); err != nil {
			return err
		}
		if table == "schema_versions" {
			continue
		}
		const page = 10_000 // the most that a tablet allows
		for deleted := int64(page); deleted == page; {
			result, err := db.ExecContext(ctx, fmt.Sprintf("DELETE FROM `%s` LIMIT %d", table, page))
			if err != nil {
				return err
			}
			deleted, _ = result.RowsAffected() // this driver's never fails
		}
	}
	return tables.Err()
}

// spanShards lets a test's own statements, which seldom name an event, lock and change
// rows on all shards.
func spanShards(cfg *mysql.Config) {
	cfg.Params = map[string]string{"transaction_mode": "'multi'"}
}

// spellOutClock writes a stopped clock into a query, since vtgate has no SET timestamp.
func spellOutClock(p packet, now time.Time) packet {
	if p.is(comQuery) && !now.IsZero() {
		literal := now.UTC().Format("CAST('2006-01-02 15:04:05.000000' AS DATETIME") + "(6))"
		p.payload = bytes.ReplaceAll(p.payload, []byte("UTC_TIMESTAMP(6)"), []byte(literal))
	}
	return p
}
