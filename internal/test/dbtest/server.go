package dbtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/stockshard/stockshard/internal/cli/localdb"
)

// EnvDSN is the variable that names the server for tests, in go-sql-driver's
// form. Its user must be able to create databases. Any database that it names
// is left alone.
const EnvDSN = "STOCKSHARD_TEST_DSN"

const tempPrefix = "stockshard-dbtest-"

// Setup makes sure that EnvDSN names a server that answers. If the variable is
// empty, it starts a private one and sets it, for child processes too. stop
// undoes all that. log, which may be nil, receives progress.
func Setup(ctx context.Context, log io.Writer) (stop func() error, err error) {
	if os.Getenv(EnvDSN) != "" {
		return func() error { return nil }, checkServer(ctx)
	}
	removeAbandoned(ctx)
	dir, err := os.MkdirTemp("", tempPrefix)
	if err != nil {
		return nil, err
	}
	// Each test creates and drops a dozen tables, which is far cheaper without a file for each.
	server, err := localdb.Start(ctx, localdb.Options{Dir: dir, Log: log, Flags: []string{"--innodb-file-per-table=OFF"}})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	stop = func() error {
		select {
		case <-server.Done(): // it crashed, and Stop says why
		default:
			server.Kill() // seconds faster, and the data is about to go
		}
		return errors.Join(server.Stop(), os.RemoveAll(dir), os.Unsetenv(EnvDSN))
	}
	if err := os.Setenv(EnvDSN, server.DSN("")); err != nil {
		return nil, errors.Join(err, stop())
	}
	return stop, nil
}

func checkServer(ctx context.Context) error {
	cfg, err := serverConfig()
	if err != nil {
		return err
	}
	if err := execute(ctx, cfg, "SELECT 1"); err != nil {
		return fmt.Errorf("the server that %s names does not answer: %w", EnvDSN, err)
	}
	return nil
}

func serverConfig() (*mysql.Config, error) {
	dsn := os.Getenv(EnvDSN)
	if dsn == "" {
		return nil, fmt.Errorf("no database: call dbtest.Main from TestMain, or set %s", EnvDSN)
	}
	cfg, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, fmt.Errorf("%s must look like user:password@tcp(host:port)/: %w", EnvDSN, err)
	}
	cfg.DBName = ""
	return cfg, nil
}

// removeAbandoned deletes the 200 MB that each run leaves behind if it panics
// or is killed.
func removeAbandoned(ctx context.Context) {
	entries, _ := os.ReadDir(os.TempDir()) // MkdirTemp is about to report any trouble
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), tempPrefix) {
			continue
		}
		// A young folder may be one whose server has yet to lock it.
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 10*time.Minute {
			ctx, cancel := context.WithTimeout(ctx, 0) // do not wait for one in use
			_ = localdb.Remove(ctx, filepath.Join(os.TempDir(), entry.Name()))
			cancel()
		}
	}
}
