//go:build backup

package backup

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/harness"
)

// A database is a private server. The manual's commands fix the name "stockshard", so tests take turns on it.
type database struct {
	*localdb.Server
	db      *sql.DB
	mariaDB bool
}

func startDatabase(t *testing.T, serverID int) *database {
	t.Helper()
	// Tables are created and dropped many times, which is far cheaper without a file for each.
	flags := []string{fmt.Sprint("--server-id=", serverID), "--innodb-file-per-table=OFF"}
	server, err := localdb.Start(t.Context(), localdb.Options{Dir: t.TempDir(), Log: t.Output(), Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() {
		server.Kill() // This is seconds faster, and the data is about to go.
		assert.NoError(t, server.Stop())
	})
	d := &database{Server: server, db: dbtest.Open(t, server.DSN(""))}
	d.mariaDB = strings.Contains(d.rows(t, "SELECT VERSION()")[0], "MariaDB")
	return d
}

// useGTIDs turns GTIDs on. MariaDB always has them, so there it turns on their strict mode.
func (d *database) useGTIDs(t *testing.T) {
	t.Helper()
	if d.mariaDB {
		d.exec(t, "SET GLOBAL gtid_strict_mode = ON")
		return
	}
	d.exec(t, "SET GLOBAL enforce_gtid_consistency = ON",
		"SET GLOBAL gtid_mode = OFF_PERMISSIVE", "SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = ON")
}

// serve runs a step of a test with two replicas, which are stopped afterwards. The step ends with an audit.
func (d *database) serve(t *testing.T, name string, step func(*testing.T, *harness.Cluster)) {
	t.Helper()
	passed := t.Run(name, func(t *testing.T) {
		c := harness.NewOn(t, d.DSN("stockshard"))
		c.A, c.B = c.Replica(), c.Replica()
		step(t, c)
	})
	if !passed {
		t.FailNow()
	}
}

func (d *database) exec(t *testing.T, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := d.db.ExecContext(t.Context(), statement)
		require.NoError(t, err, statement)
	}
}

// contents returns every row of the service, by table.
func (d *database) contents(t *testing.T) map[string][]string {
	t.Helper()
	tables := make(map[string][]string)
	for _, table := range d.rows(t, "SHOW TABLES FROM stockshard") {
		tables[table] = d.rows(t, "SELECT * FROM stockshard."+table)
	}
	return tables
}

// rows returns a query's rows as text, sorted.
func (d *database) rows(t *testing.T, query string) (all []string) {
	t.Helper()
	rows, err := d.db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	require.NoError(t, err)
	for rows.Next() {
		values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		require.NoError(t, rows.Scan(targets...))
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = "NULL"
			if value.Valid {
				texts[i] = value.String
			}
		}
		all = append(all, strings.Join(texts, "|"))
	}
	require.NoError(t, rows.Err())
	slices.Sort(all)
	return all
}
