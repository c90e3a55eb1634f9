//go:build unix

// Package cluster runs three replicas of the real binary and a private MySQL, on loopback.
package cluster

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/cli/localdb"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
)

const (
	replicas = 3
	database = "stockshard"
	// User is whom the replicas log in as. Unlike root, it is subject to read_only and
	// to the limit on connections.
	User = "stockshard"
)

// A Cluster keeps its data and its logs in one folder.
type Cluster struct {
	MySQL *localdb.Server
	// Root has every privilege, and keeps no idle connection.
	Root *sql.DB
	// Proxy stands between the first replica and MySQL. The others meet MySQL's faults
	// with nothing in between.
	Proxy    *dbtest.Proxy
	Replicas []*Replica

	dir      string
	restarts int
}

// Start returns once every replica serves. log receives progress.
func Start(ctx context.Context, binary, dir string, log io.Writer) (_ *Cluster, err error) {
	c := &Cluster{dir: dir}
	if c.MySQL, err = localdb.Start(ctx, localdb.Options{Dir: dir, Log: log}); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	dsn, err := c.createDatabase(ctx)
	if err != nil {
		return nil, err
	}
	if c.Proxy, err = dbtest.StartProxy(dsn); err != nil {
		return nil, err
	}
	for i := range replicas {
		name := fmt.Sprintf("replica-%d", i+1)
		r := NewReplica(name, binary, dsn, filepath.Join(dir, name+".log"))
		if i == 0 {
			r.dsn = c.Proxy.DSN()
		}
		if err := r.Start(ctx); err != nil {
			return nil, err
		}
		c.Replicas = append(c.Replicas, r)
	}
	return c, nil
}

// createDatabase returns the DSN for the replicas.
func (c *Cluster) createDatabase(ctx context.Context) (string, error) {
	if _, _, err := schema.Migrate(ctx, c.MySQL.DSN(database)); err != nil {
		return "", err
	}
	cfg, err := mysql.ParseDSN(c.MySQL.DSN(database))
	if err != nil {
		return "", err
	}
	cfg.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return "", err
	}
	c.Root = sql.OpenDB(connector)
	c.Root.SetMaxIdleConns(0)

	cfg = cfg.Clone()
	cfg.User, cfg.Passwd = User, rand.Text()
	for _, statement := range []string{
		fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", User, cfg.Passwd),
		fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE ON %s.* TO %s", database, User),
	} {
		if _, err := c.Root.ExecContext(ctx, statement); err != nil {
			return "", fmt.Errorf("create the replicas' user: %w", err)
		}
	}
	return cfg.FormatDSN(), nil
}

// Addrs returns the replicas' addresses, which outlast their restarts.
func (c *Cluster) Addrs() (addrs []string) {
	for _, r := range c.Replicas {
		addrs = append(addrs, r.addr)
	}
	return addrs
}

// RestartMySQL starts MySQL after a kill, and keeps the log that it would overwrite.
func (c *Cluster) RestartMySQL(ctx context.Context) error {
	c.restarts++
	if err := os.Rename(filepath.Join(c.dir, "mysql.log"), filepath.Join(c.dir, fmt.Sprintf("mysql-%d.log", c.restarts))); err != nil {
		return err
	}
	return c.MySQL.Restart(ctx)
}

// AwaitHealth waits until every replica says that it serves, or that it doesn't.
func (c *Cluster) AwaitHealth(ctx context.Context, serving bool) error {
	for _, r := range c.Replicas {
		if err := r.awaitHealth(ctx, serving); err != nil {
			return err
		}
	}
	return nil
}

// Close kills every process, which leaves the data as it is. It reports one that had
// died by itself, and a replica that had recovered from a panic.
func (c *Cluster) Close() error {
	var errs []error
	for _, r := range c.Replicas {
		errs = append(errs, r.Close())
	}
	if c.Proxy != nil {
		c.Proxy.Close()
	}
	if c.Root != nil {
		errs = append(errs, c.Root.Close())
	}
	select {
	case <-c.MySQL.Done(): // Stop says why
	default:
		c.MySQL.Kill()
	}
	return errors.Join(append(errs, c.MySQL.Stop())...)
}

// Await polls until done returns true or an error, or ctx ends.
func Await(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		if ok, err := done(); err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		} else if ok {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, context.Cause(ctx))
		}
	}
}
