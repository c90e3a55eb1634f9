//go:build unix

// Package cluster runs three replicas of the real binary on loopback, with a primary, its
// standby and a Redis.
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
	"github.com/stockshard/stockshard/internal/store/connect"
	"github.com/stockshard/stockshard/internal/store/schema"
	"github.com/stockshard/stockshard/internal/test/dbtest"
	"github.com/stockshard/stockshard/internal/test/standby"
	"github.com/stockshard/stockshard/internal/wait"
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
	MySQL *standby.Pair
	Redis *localdb.Redis
	// Root has every privilege. It keeps no idle connection, so it always reaches the primary.
	Root *sql.DB
	// Proxy stands between the first replica and MySQL. The others meet MySQL's faults
	// with only the pair's address in between.
	Proxy    *dbtest.Proxy
	Replicas []*Replica

	dir string
}

// Start returns once every replica serves. log receives progress.
func Start(ctx context.Context, binary, dir string, log io.Writer) (_ *Cluster, err error) {
	c := &Cluster{dir: dir}
	c.MySQL, err = standby.Start(ctx, dir, log)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	c.Redis, err = localdb.StartRedis(ctx, localdb.RedisOptions{Dir: c.redisDir(), Log: log})
	if err != nil {
		return nil, err
	}
	dsn, err := c.createDatabase(ctx)
	if err != nil {
		return nil, err
	}
	c.Proxy, err = dbtest.StartProxy(dsn)
	if err != nil {
		return nil, err
	}
	for i := range replicas {
		name := fmt.Sprintf("replica-%d", i+1)
		r := NewReplica(name, binary, dsn, filepath.Join(dir, name+".log"), "--redis="+c.Redis.URL())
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
	if _, _, err := schema.Migrate(ctx, connect.Source{DSN: c.MySQL.DSN(database)}); err != nil {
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

func (c *Cluster) redisDir() string { return filepath.Join(c.dir, "redis") }

// RestartRedis starts Redis after a kill. It loads a snapshot only if one was saved since its last start.
func (c *Cluster) RestartRedis(ctx context.Context) error {
	if err := c.Redis.Restart(ctx); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(c.redisDir(), "dump.rdb"))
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

// Close ends every process, which leaves the data as it is. It reports one that had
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
	if c.Redis != nil {
		errs = append(errs, c.Redis.Stop())
	}
	return errors.Join(append(errs, c.MySQL.Close())...)
}

// Await polls until done returns true or an error, or ctx ends.
func Await(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		ok, err := done()
		if err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		if ok {
			return nil
		}
		if !wait.For(ctx, 20*time.Millisecond) {
			return fmt.Errorf("wait for %s: %w", what, context.Cause(ctx))
		}
	}
}
