//go:build unix

package standby

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/cli/localdb"
)

// commonFlags start a server as neither primary nor standby. MySQL and MariaDB each ignore a --loose flag
// that only the other knows.
var commonFlags = []string{
	"--read-only", "--relay-log=relay", "--loose-skip-replica-start", "--loose-skip-slave-start",
	"--loose-gtid-mode=ON", "--loose-enforce-gtid-consistency=ON", // MySQL
	"--loose-replica-parallel-workers=0",                    // MySQL: one thread costs least
	"--loose-gtid-strict-mode", "--loose-log-slave-updates", // MariaDB
}

// A node is one of the two servers, in either role.
type node struct {
	options  localdb.Options
	server   *localdb.Server // nil until it is launched
	restarts int
}

func newNode(dir string, id int, log io.Writer, flags []string) *node {
	return &node{options: localdb.Options{
		Dir:   filepath.Join(dir, fmt.Sprint("mysql-", id)),
		Log:   log,
		Flags: slices.Concat(commonFlags, []string{fmt.Sprint("--server-id=", id)}, flags),
	}}
}

func (n *node) dataDir() string { return filepath.Join(n.options.Dir, "mysql.data") }

// close reports a server that had died by itself.
func (n *node) close() error {
	if n.server == nil {
		return nil
	}
	select {
	case <-n.server.Done(): // Stop says why
	default:
		n.server.Kill()
	}
	return n.server.Stop()
}

// restart starts a killed server. It does so a second time if need be, as a supervisor would:
// MySQL 8.4.2 now and then fails an assertion of InnoDB's a second after its crash recovery.
func (n *node) restart(ctx context.Context) error {
	const probation = 2 * time.Second
	if err := n.restartOnce(ctx); err != nil {
		return err
	}
	select {
	case <-n.server.Done():
		return n.restartOnce(ctx)
	case <-time.After(probation):
		return nil
	}
}

// restartOnce first saves the server's log, which the new process would overwrite.
func (n *node) restartOnce(ctx context.Context) error {
	n.restarts++
	if err := os.Rename(filepath.Join(n.options.Dir, "mysql.log"), fmt.Sprintf("%s.%d.log", n.options.Dir, n.restarts)); err != nil {
		return err
	}
	return n.server.Restart(ctx)
}

func configOf(server *localdb.Server) *mysql.Config {
	cfg, _ := mysql.ParseDSN(server.DSN("")) // the driver wrote it
	return cfg
}

// connect returns a pool for one use, so that no connection outlives the server's process.
func (n *node) connect() *sql.DB {
	cfg := configOf(n.server)
	cfg.InterpolateParams, cfg.Logger = true, &mysql.NopLogger{}
	connector, _ := mysql.NewConnector(cfg) // ParseDSN has made the same checks
	return sql.OpenDB(connector)
}

func (n *node) exec(ctx context.Context, statements ...string) error {
	db := n.connect()
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %.40s: %w", filepath.Base(n.options.Dir), statement, err)
		}
	}
	return nil
}

func (n *node) value(ctx context.Context, query string, args ...any) (value string, err error) {
	db := n.connect()
	defer db.Close()
	err = db.QueryRowContext(ctx, query, args...).Scan(&value)
	return value, err
}

// row returns the first row of a result by column name, with NULL as the empty string.
func (n *node) row(ctx context.Context, query string) (map[string]string, error) {
	db := n.connect()
	defer db.Close()
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	if !rows.Next() {
		return nil, cmp.Or(rows.Err(), sql.ErrNoRows)
	}
	values := make([]any, len(names))
	for i := range values {
		values[i] = new(sql.NullString)
	}
	if err := rows.Scan(values...); err != nil {
		return nil, err
	}
	row := make(map[string]string)
	for i, name := range names {
		row[name] = values[i].(*sql.NullString).String
	}
	return row, nil
}
