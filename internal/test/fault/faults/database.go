//go:build unix

package faults

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/fault/cluster"
)

// Error numbers of MySQL and MariaDB.
const (
	erNoSuchThread = 1094
	erDeadlock     = 1213
)

func unless(number uint16, err error) error {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == number {
		return nil
	}
	return err
}

// loseCommits lets COMMITs through and drops their replies. Some are held up first, so
// that a caller's repeat can overtake them.
func (in *Injector) loseCommits(ctx context.Context) (string, error) {
	const atLeast, lateEvery = 20, 7
	delay := time.Duration(in.rand.Int64N(int64(1500 * time.Millisecond)))
	var lost atomic.Int64
	in.cluster.Proxy.Intercept(func(statement dbtest.Statement) dbtest.Action {
		if !statement.Commits() {
			return dbtest.Forward
		}
		if lost.Add(1)%lateEvery == 0 && lost.Load() < atLeast {
			time.Sleep(delay)
		}
		return dbtest.DropReply
	})
	defer in.cluster.Proxy.Intercept(nil)
	err := errors.Join(
		in.untilFelt(ctx, nil),
		cluster.Await(ctx, "commits to lose", func() (bool, error) { return lost.Load() >= atLeast, nil }),
	)
	return fmt.Sprintf("%d replies", lost.Load()), err
}

func (in *Injector) killConnections(ctx context.Context) (string, error) {
	conn, err := in.cluster.Root.Conn(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	total := 0
	err = in.untilFelt(ctx, func() error {
		n, err := killAll(ctx, conn)
		total += n
		return err
	})
	return fmt.Sprintf("%d connections", total), err
}

// killAll kills the replicas' connections, and returns how many there were.
func killAll(ctx context.Context, conn *sql.Conn) (int, error) {
	rows, err := conn.QueryContext(ctx, "SELECT id FROM information_schema.processlist WHERE user = '"+cluster.User+"'")
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var ids []int64
	for rows.Next() {
		var id int64
		if err := rows.Scan(&id); err != nil {
			return 0, err
		}
		ids = append(ids, id)
	}
	if err := rows.Err(); err != nil {
		return 0, err
	}
	for _, id := range ids {
		if _, err := conn.ExecContext(ctx, fmt.Sprintf("KILL %d", id)); unless(erNoSuchThread, err) != nil {
			return 0, err
		}
	}
	return len(ids), nil
}

// lockable are the rows that an outsider locks, with no regard for the lock order.
var lockable = []string{
	"stock",
	"stock WHERE row_no = 0",
	"events",
	"feeds",
	"reservations FORCE INDEX (by_deadline) WHERE state = 'HELD'",
}

// holdLock lasts until a replica has waited for a lock in vain.
func (in *Injector) holdLock(ctx context.Context) (string, error) {
	rows := lockable[in.rand.IntN(len(lockable))]
	tx, err := in.cluster.Root.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return rows, err
	}
	defer func() { _ = tx.Rollback() }() // it wrote nothing
	timeouts := func() (n int64, err error) {
		err = tx.QueryRowContext(ctx, "SELECT count FROM information_schema.innodb_metrics WHERE name = 'lock_timeouts'").Scan(&n)
		return n, err
	}
	before, err := timeouts()
	if err != nil {
		return rows, err
	}
	var locked time.Time
	err = cluster.Await(ctx, "a lock wait to time out", func() (bool, error) {
		// Locking again covers new rows, and gets the locks back if the outsider has lost a deadlock.
		if time.Since(locked) > 250*time.Millisecond {
			_, err := tx.ExecContext(ctx, "SELECT event_id FROM "+rows+" FOR UPDATE")
			if err != nil {
				_, beginErr := tx.ExecContext(ctx, "BEGIN")
				return false, errors.Join(unless(erDeadlock, err), beginErr)
			}
			locked = time.Now()
		}
		n, err := timeouts()
		return n > before, err
	})
	in.linger(ctx, 500*time.Millisecond)
	return rows, err
}

// setReadOnly lasts until every replica reports that it isn't serving.
func (in *Injector) setReadOnly(ctx context.Context) (string, error) {
	before := in.meter.Unavailable()
	if _, err := in.cluster.Root.ExecContext(ctx, "SET GLOBAL read_only = ON"); err != nil {
		return "", err
	}
	err := in.cluster.AwaitHealth(ctx, false)
	in.linger(ctx, 300*time.Millisecond)
	_, undoErr := in.cluster.Root.ExecContext(ctx, "SET GLOBAL read_only = OFF")
	return fmt.Sprintf("%d calls failed", in.meter.Unavailable()-before), errors.Join(err, undoErr)
}

// fillConnections leaves the replicas a handful of connections to fight over.
func (in *Injector) fillConnections(ctx context.Context) (string, error) {
	const limit = 10 // the least that MariaDB takes
	conn, err := in.cluster.Root.Conn(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	turnedAway := func() (n int64, err error) {
		err = conn.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Connection_errors_max_connections'").Scan(new(string), &n)
		return n, err
	}
	before, err := turnedAway()
	if err != nil {
		return "", err
	}
	var usual int
	if err := conn.QueryRowContext(ctx, "SELECT @@global.max_connections").Scan(&usual); err != nil {
		return "", err
	}
	setLimit := func(n int) error {
		_, err := conn.ExecContext(ctx, fmt.Sprintf("SET GLOBAL max_connections = %d", n))
		return err
	}
	if err := setLimit(limit); err != nil {
		return "", err
	}
	after := before
	_, err = killAll(ctx, conn)
	if err == nil {
		err = cluster.Await(ctx, "a connection to be turned away", func() (_ bool, err error) {
			after, err = turnedAway()
			return after > before, err
		})
	}
	in.linger(ctx, time.Second)
	return fmt.Sprintf("%d connections turned away", after-before), errors.Join(err, setLimit(usual))
}
