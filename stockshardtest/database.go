package stockshardtest

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
)

// A database is one test's own.
type database struct {
	name, dsn string
	server    *sql.DB // It selects no database.
}

func newDatabase(t testing.TB) *database {
	t.Helper()
	dsn := os.Getenv("STOCKSHARD_TEST_DSN")
	if dsn == "" {
		dsn = private.use(t)
	}
	cfg, err := mysql.ParseDSN(dsn)
	must(t, "read STOCKSHARD_TEST_DSN", err)
	d := new(database)
	d.server, err = sql.Open("mysql", dsn)
	must(t, "connect to MySQL", err)
	t.Cleanup(func() { d.server.Close() })

	d.name = d.create(t)
	cfg.DBName = d.name
	d.dsn = cfg.FormatDSN()
	_, _, err = schema.Migrate(t.Context(), connect.Source{DSN: d.dsn})
	must(t, "migrate", err)
	return d
}

// create makes an empty database that lasts as long as the test, and returns its name.
func (d *database) create(t testing.TB) string {
	t.Helper()
	name := "stockshardtest_" + strings.ToLower(rand.Text())
	_, err := d.server.ExecContext(t.Context(), "CREATE DATABASE "+name)
	must(t, "create a database", err)
	t.Cleanup(func() {
		_, err := d.server.ExecContext(context.Background(), "DROP DATABASE "+name)
		must(t, "drop a database", err)
	})
	return name
}

func (d *database) passDeadline(ctx context.Context, eventID, reservationID string) error {
	update := "UPDATE " + d.name + ".reservations SET deadline = create_time WHERE event_id = ? AND reservation_id = ? AND state = 'HELD'"
	result, err := d.server.ExecContext(ctx, update, eventID, reservationID)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n == 0 {
		return cmp.Or(err, fmt.Errorf("event %q has no hold %q", eventID, reservationID))
	}
	return nil
}

// copyTables replaces the rows of one database with those of another.
func (d *database) copyTables(ctx context.Context, from, to string) error {
	var tables string
	const list = "SELECT GROUP_CONCAT(table_name) FROM information_schema.tables WHERE table_schema = ?"
	if err := d.server.QueryRowContext(ctx, list, from).Scan(&tables); err != nil {
		return err
	}
	for table := range strings.SplitSeq(tables, ",") {
		for _, statement := range []string{
			"CREATE TABLE IF NOT EXISTS %[2]s LIKE %[1]s", "DELETE FROM %[2]s", "INSERT INTO %[2]s SELECT * FROM %[1]s",
		} {
			if _, err := d.server.ExecContext(ctx, fmt.Sprintf(statement, from+"."+table, to+"."+table)); err != nil {
				return err
			}
		}
	}
	return nil
}
