// Package rig sets up what a benchmark measures: a private, durable MySQL, server
// processes on loopback, and a fresh database for each sale, which ends in an audit.
package rig

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	_ "github.com/go-sql-driver/mysql" // for sql.Open

	"github.com/stockshard/stockshard/internal/cli/localdb"
)

// Options say where a rig finds its programs, and where it keeps its files.
type Options struct {
	Stockshard, Ghz string
	// Rival is the command that serves a rival. The rig appends the rival's name and a
	// number of connections, and sets STOCKSHARD_DSN and STOCKSHARD_REDIS.
	Rival []string
	// Earlier is the commit that some cases compare with. Empty means the first release.
	Earlier string
	// Parent is where the rig makes its folder. That disk sets the speed of commits.
	Parent string
	Log    io.Writer
}

// A Rig runs one sale at a time.
type Rig struct {
	opts  Options
	dir   string
	mysql *localdb.Server
	db    *sql.DB
	sales int
}

// Start starts MySQL. The caller must call Close.
func Start(ctx context.Context, opts Options) (_ *Rig, err error) {
	for _, program := range []string{opts.Stockshard, opts.Ghz} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("%w; `make bench` builds it", err)
		}
	}
	r := &Rig{opts: opts}
	if r.dir, err = os.MkdirTemp(opts.Parent, "stockshard-bench-"); err != nil {
		return nil, err
	}
	r.mysql, err = localdb.Start(ctx, localdb.Options{Dir: r.dir, Log: opts.Log, Flags: []string{"--innodb-buffer-pool-size=2G"}})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.dir))
	}
	if r.db, err = sql.Open("mysql", r.mysql.DSN("")); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Close ends MySQL, and removes the rig's folder.
func (r *Rig) Close() error {
	if r.db != nil {
		r.db.Close()
	}
	select {
	case <-r.mysql.Done(): // it crashed, and Stop says why
	default:
		r.mysql.Kill() // seconds faster, and the data is about to go
	}
	return errors.Join(r.mysql.Stop(), os.RemoveAll(r.dir))
}

// Queries returns how many statements MySQL has run for its clients, by its own count.
func (r *Rig) Queries(ctx context.Context) (int64, error) { return r.status(ctx, "^Questions$") }

// Writes adds up the statements that insert, delete or commit, and the rows that were updated. It counts rows
// for UPDATE, because each health check sends one that matches none.
func (r *Rig) Writes(ctx context.Context) (int64, error) {
	return r.status(ctx, "^(Com_(insert|delete|replace|commit)|Innodb_rows_updated)")
}

// RowsRead returns how many rows MySQL has asked its storage engines for.
func (r *Rig) RowsRead(ctx context.Context) (int64, error) { return r.status(ctx, "^Handler_read_") }

// status adds up MySQL's counters whose names match a pattern.
func (r *Rig) status(ctx context.Context, pattern string) (total int64, err error) {
	rows, err := r.db.QueryContext(ctx, "SHOW GLOBAL STATUS WHERE Variable_name REGEXP '"+pattern+"'")
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() {
		var n int64
		if err := rows.Scan(new(string), &n); err != nil {
			return 0, err
		}
		total += n
	}
	return total, rows.Err()
}
